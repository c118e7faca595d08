//! `MmiCompiler`.

use pyo3::prelude::*;

use crate::fsa::batch::FsaVec;
use crate::fsa::single::Fsa;
use crate::graph::{self, ids, names};
use crate::lm::NgramLm;
use crate::pickle::{Reduced, made_from};
use crate::work::work;

/// Builds the numerators and the denominator of LF-MMI.
///
/// `compiler` gives the units, the topology and the device. `model` is a token-level language
/// model, usually a bigram: an `NgramLm`, or an `Fsa` in which the blank and the `#k` symbols count as ε.
#[pyclass(module = "ctcgraph", frozen)]
pub(crate) struct MmiCompiler {
    inner: ctcgraph::MmiCompiler,
    denominator: ctcgraph::FsaVec,
    /// For pickling.
    arguments: (Py<PyAny>, Py<PyAny>),
}

#[pymethods]
impl MmiCompiler {
    #[new]
    fn new(py: Python<'_>, compiler: Bound<'_, PyAny>, model: Bound<'_, PyAny>) -> PyResult<Self> {
        let units = graph::compiler(&compiler)?;
        let inner = if let Ok(lm) = model.cast::<NgramLm>().map(Bound::get) {
            work(py, || ctcgraph::MmiCompiler::with_lm(units, &lm.inner))?
        } else {
            let acceptor = model.cast::<Fsa>()?.get();
            work(py, || ctcgraph::MmiCompiler::new(units, &acceptor.inner))?
        };
        let denominator = work(py, || inner.denominator())?;
        Ok(Self { inner, denominator, arguments: (compiler.unbind(), model.unbind()) })
    }

    /// For each target, the paths of the denominator that match it. Targets are texts, `TokenIds`
    /// or lists of ids.
    fn numerators(&self, py: Python<'_>, targets: &Bound<'_, PyAny>) -> PyResult<FsaVec> {
        let ids = ids(self.inner.compiler(), targets)?;
        let names = names(self.inner.compiler());
        Ok(FsaVec { inner: work(py, || self.inner.numerators(&ids))?, names })
    }

    /// A batch of one graph, shared by all utterances: the topology composed with the model.
    fn denominator(&self) -> FsaVec {
        self.denominator.clone().into()
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> Reduced<'py> {
        made_from::<Self>(py, &self.arguments)
    }
}
