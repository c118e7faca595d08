//! `FsaVec`.

use ctcgraph::Arc;
use numpy::PyArray1;
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyIterator, PyList, PySlice};

use super::arcs::arcs;
use super::single::Fsa;
use crate::convert::{device, floats, int32s, int64s, integers, name_of, position, positions};
use crate::lexicon::ids::TokenIds;
use crate::lexicon::names::Names;
use crate::pickle::{Reduced, dump, load, restored_from};
use crate::work::{brief, work};

/// An immutable batch of WFSTs in a few flat arrays, on the CPU or on a GPU.
///
/// An index gives an `Fsa`, and a slice a batch. A pickled batch is loaded on the CPU.
#[pyclass(module = "ctcgraph", frozen)]
pub(crate) struct FsaVec {
    pub(crate) inner: ctcgraph::FsaVec,
    pub(crate) names: Names,
}

impl From<ctcgraph::FsaVec> for FsaVec {
    fn from(inner: ctcgraph::FsaVec) -> Self {
        Self { inner, names: Names::default() }
    }
}

#[pymethods]
impl FsaVec {
    #[new]
    fn new(fsas: &Bound<'_, PyAny>) -> PyResult<Self> {
        let (mut listed, mut names) = (Vec::new(), Vec::new());
        for fsa in fsas.try_iter()? {
            let fsa = fsa?.cast_into::<Fsa>()?;
            listed.push(fsa.get().inner.clone());
            names.push(fsa.get().names.clone());
        }
        let inner = work(fsas.py(), || ctcgraph::FsaVec::from_fsas(&listed))?;
        Ok(Self { inner, names: Names::shared(names) })
    }

    /// Makes a batch from the arrays of `Fsa`, with one graph after another.
    ///
    /// `state_starts` and `arc_starts` say where each graph starts, and then where the last one
    /// ends. States are numbered within their graph.
    #[staticmethod]
    #[pyo3(signature = (
        state_starts, arc_starts, final_scores, sources, destinations, inputs,
        outputs = None, scores = None
    ))]
    fn from_arrays(
        py: Python<'_>,
        state_starts: &Bound<'_, PyAny>,
        arc_starts: &Bound<'_, PyAny>,
        final_scores: &Bound<'_, PyAny>,
        sources: &Bound<'_, PyAny>,
        destinations: &Bound<'_, PyAny>,
        inputs: &Bound<'_, PyAny>,
        outputs: Option<&Bound<'_, PyAny>>,
        scores: Option<&Bound<'_, PyAny>>,
    ) -> PyResult<Self> {
        let final_scores: Vec<f32> = floats("final_scores", final_scores)?;
        let arcs = arcs(sources, destinations, inputs, outputs, scores)?;
        let final_scores = cut("state_starts", state_starts, &final_scores)?;
        let arcs = cut("arc_starts", arc_starts, &arcs)?;
        if final_scores.len() != arcs.len() {
            return Err(PyValueError::new_err("state_starts and arc_starts differ in length"));
        }
        work(py, || {
            let graphs = final_scores.into_iter().zip(arcs);
            let fsas =
                graphs.map(|(ends, arcs)| ctcgraph::Fsa::new(ends.into(), arcs.iter().copied()));
            ctcgraph::FsaVec::from_fsas(&fsas.collect::<Result<Vec<_>, _>>()?).map(Self::from)
        })
    }

    /// The arguments of `from_arrays`, by name. They are copies, in host memory.
    fn to_arrays<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let fsas = work(py, || self.inner.to_fsas())?;
        let starts = |size: fn(&ctcgraph::Fsa) -> usize| {
            let ends = fsas.iter().scan(0, |end, fsa| {
                *end += size(fsa);
                Some(*end)
            });
            int64s(py, [0].into_iter().chain(ends))
        };
        let arcs = || fsas.iter().flat_map(ctcgraph::Fsa::arcs);
        let field = |field: fn(&Arc) -> u32| int32s(py, arcs().map(field));
        let final_scores = fsas.iter().flat_map(ctcgraph::Fsa::final_scores).copied();
        let sources = fsas.iter().flat_map(ctcgraph::Fsa::arcs_with_sources);

        let arrays = PyDict::new(py);
        arrays.set_item("state_starts", starts(ctcgraph::Fsa::num_states))?;
        arrays.set_item("arc_starts", starts(ctcgraph::Fsa::num_arcs))?;
        arrays.set_item("final_scores", PyArray1::from_iter(py, final_scores))?;
        arrays.set_item("sources", int32s(py, sources.map(|(source, _)| source)))?;
        arrays.set_item("destinations", field(|arc| arc.next))?;
        arrays.set_item("inputs", field(|arc| arc.input))?;
        arrays.set_item("outputs", field(|arc| arc.output))?;
        arrays.set_item("scores", PyArray1::from_iter(py, arcs().map(|arc| arc.score)))?;
        Ok(arrays)
    }

    /// Concatenates batches that are on the same device.
    #[staticmethod]
    fn concat(py: Python<'_>, batches: Vec<Py<Self>>) -> PyResult<Self> {
        let names = Names::shared(batches.iter().map(|batch| batch.get().names.clone()).collect());
        let batches: Vec<_> = batches.iter().map(|batch| batch.get().inner.clone()).collect();
        Ok(Self { inner: work(py, || ctcgraph::FsaVec::concat(&batches))?, names })
    }

    /// The graphs at `indices`, in that order.
    fn select(&self, py: Python<'_>, indices: &Bound<'_, PyAny>) -> PyResult<Self> {
        let positions = positions(indices, self.inner.len())?;
        self.derive(py, |graphs| graphs.select(&positions))
    }

    /// This batch on `device`: `cpu`, `cuda`, `cuda:N` or a `torch.device`.
    fn to(&self, py: Python<'_>, device: &Bound<'_, PyAny>) -> PyResult<Self> {
        let device = self::device(Some(device))?;
        self.derive(py, |graphs| graphs.to(device))
    }

    /// The number of states in all graphs.
    #[getter]
    fn num_states(&self) -> usize {
        self.inner.num_states()
    }

    /// The number of arcs in all graphs.
    #[getter]
    fn num_arcs(&self) -> usize {
        self.inner.num_arcs()
    }

    /// The device that stores the batch.
    #[getter(device)]
    fn device_name(&self) -> String {
        self.inner.device().to_string()
    }

    /// The targets, if the graphs are the unchanged output of `ctc_graphs`.
    #[getter]
    fn targets(&self) -> Option<TokenIds> {
        self.inner.token_chains().map(|(_, targets)| targets.clone().into())
    }

    /// The topology, if the graphs are the unchanged output of `ctc_graphs`.
    #[getter]
    fn topology(&self) -> Option<String> {
        self.inner.token_chains().map(|(topology, _)| name_of(&topology))
    }

    /// An array handle for this batch. It is an attribute, which `torch.compile` treats as an
    /// input.
    #[getter]
    fn _handle<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        this.py().import("ctcgraph._handles")?.call_method1("handle_of", (this,))
    }

    fn __getitem__(&self, py: Python<'_>, index: &Bound<'_, PyAny>) -> PyResult<Py<PyAny>> {
        if let Ok(slice) = index.cast::<PySlice>() {
            let slice = slice.indices(self.inner.len().cast_signed())?;
            let at = |i: usize| (slice.start + i.cast_signed() * slice.step).cast_unsigned();
            let positions: Vec<_> = (0..slice.slicelength).map(at).collect();
            return self.derive(py, |graphs| graphs.select(&positions))?.into_py_any(py);
        }
        let position = position(index.extract()?, self.inner.len())?;
        let inner = brief(py, || self.inner.get(position))?;
        Fsa::named(inner, self.names.clone()).into_py_any(py)
    }

    fn __iter__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyIterator>> {
        let fsas = work(py, || self.inner.to_fsas())?.into_iter();
        PyList::new(py, fsas.map(|inner| Fsa::named(inner, self.names.clone())))?.try_iter()
    }

    fn _repr_svg_(&self, py: Python<'_>) -> PyResult<Option<String>> {
        if self.inner.len() != 1 {
            return Ok(None);
        }
        Fsa::named(work(py, || self.inner.get(0))?, self.names.clone())._repr_svg_(py)
    }

    fn __len__(&self) -> usize {
        self.inner.len()
    }

    fn __eq__(&self, py: Python<'_>, other: &Self) -> PyResult<bool> {
        work(py, || Ok(self.inner.to_fsas()? == other.inner.to_fsas()?))
    }

    fn __repr__(&self) -> String {
        let (graphs, arcs) = (self.inner.len(), self.num_arcs());
        format!("<FsaVec of {graphs} graphs, {arcs} arcs, on {}>", self.inner.device())
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> Reduced<'py> {
        restored_from::<Self>(py, (dump(py, &self.inner)?,))
    }

    #[staticmethod]
    fn _restore(py: Python<'_>, stored: &[u8]) -> PyResult<Self> {
        load::<ctcgraph::FsaVec>(py, stored).map(Self::from)
    }
}

impl FsaVec {
    /// Applies `operation`, and keeps this batch's symbol tables.
    fn derive(
        &self,
        py: Python<'_>,
        operation: impl FnOnce(&ctcgraph::FsaVec) -> ctcgraph::Result<ctcgraph::FsaVec> + Send,
    ) -> PyResult<Self> {
        Ok(Self { inner: work(py, || operation(&self.inner))?, names: self.names.clone() })
    }
}

fn cut<'a, T>(what: &str, starts: &Bound<'_, PyAny>, items: &'a [T]) -> PyResult<Vec<&'a [T]>> {
    let starts: Vec<usize> = integers(what, starts)?;
    if starts.first() != Some(&0) || starts.last() != Some(&items.len()) || !starts.is_sorted() {
        return Err(PyValueError::new_err(format!("{what} must rise from 0 to {}", items.len())));
    }
    Ok(starts.windows(2).map(|ends| &items[ends[0]..ends[1]]).collect())
}

#[pymethods]
impl Fsa {
    /// A batch of this graph alone. It is cached, so that a GPU plans the graph once.
    #[getter]
    fn _batch(&self, py: Python<'_>) -> PyResult<&Py<PyAny>> {
        self.batch.get_or_try_init(py, || {
            let batch =
                work(py, || ctcgraph::FsaVec::from_fsas(std::slice::from_ref(&self.inner)))?;
            Py::new(py, FsaVec { inner: batch, names: self.names.clone() }).map(Py::into_any)
        })
    }
}
