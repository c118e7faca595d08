//! The supervision and the options of a loss.

use ctcgraph::{Integers, Label, LossOptions, Reduction};
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use super::tensor::{self, Dense};
use crate::convert::{choice, integers};
use crate::fsa::batch::FsaVec;
use crate::lexicon::ids::TokenIds;

/// Graphs or targets, with the options of the loss.
#[pyclass(module = "ctcgraph._native", frozen)]
pub(crate) struct Criterion {
    supervision: Supervision,
    unchecked_lengths: Option<Unchecked>,
    options: LossOptions,
    validate: bool,
    reduction: Reduction,
    zero_infinity: bool,
}

enum Supervision {
    Graphs(Py<FsaVec>),
    Targets(Py<TokenIds>),
    /// The ids, the width of a padded row, the lengths and the blank.
    Unchecked(Unchecked, Option<usize>, Unchecked, Label),
}

/// An array, or a tensor on a GPU with its length and whether its integers have 64 bits.
enum Unchecked {
    Host(Vec<i64>),
    Cuda(Dense, usize, bool),
}

#[pymethods]
impl Criterion {
    #[new]
    #[pyo3(signature = (
        supervision, logits, gradient, validate = true, unchecked_lengths = None,
        reduction = "none", zero_infinity = false
    ))]
    fn new(
        supervision: &Bound<'_, PyAny>,
        logits: bool,
        gradient: bool,
        validate: bool,
        unchecked_lengths: Option<&Bound<'_, PyAny>>,
        reduction: &str,
        zero_infinity: bool,
    ) -> PyResult<Self> {
        let lengths = unchecked_lengths.map(|lengths| Unchecked::new("lengths", lengths));
        Ok(Self {
            supervision: Supervision::new(supervision)?,
            unchecked_lengths: lengths.transpose()?,
            options: LossOptions::default().logits(logits).gradient(gradient),
            validate,
            reduction: choice("reduction", reduction)?,
            zero_infinity,
        })
    }
}

impl Criterion {
    pub(crate) fn has_general_graphs(&self) -> bool {
        matches!(&self.supervision, Supervision::Graphs(graphs) if graphs.get().inner.token_chains().is_none())
    }

    pub(crate) fn inner(&self) -> ctcgraph::Criterion<'_> {
        let criterion = match &self.supervision {
            Supervision::Graphs(graphs) => ctcgraph::Criterion::of_graphs(&graphs.get().inner),
            Supervision::Targets(targets) => ctcgraph::Criterion::of_targets(&targets.get().inner),
            Supervision::Unchecked(ids, width, lengths, blank) => {
                ctcgraph::Criterion::of_unchecked_targets(
                    ids.view(),
                    *width,
                    lengths.view(),
                    *blank,
                )
            }
        };
        let criterion = match &self.unchecked_lengths {
            Some(lengths) => criterion.unchecked_lengths(lengths.view()),
            None => criterion,
        };
        let criterion = criterion.options(self.options).validate(self.validate);
        criterion.reduction(self.reduction).zero_infinity(self.zero_infinity)
    }
}

impl Supervision {
    fn new(value: &Bound<'_, PyAny>) -> PyResult<Self> {
        if let Ok(targets) = value.cast::<TokenIds>() {
            Ok(Self::Targets(targets.clone().unbind()))
        } else if value.is_instance_of::<PyTuple>() {
            let (ids, width, lengths, blank) = value.extract()?;
            let ids = Unchecked::new("targets", &ids)?;
            Ok(Self::Unchecked(ids, width, Unchecked::new("target_lengths", &lengths)?, blank))
        } else {
            Ok(Self::Graphs(value.cast::<FsaVec>()?.clone().unbind()))
        }
    }
}

impl Unchecked {
    fn new(what: &str, values: &Bound<'_, PyAny>) -> PyResult<Self> {
        if !values.is_instance_of::<numpy::PyUntypedArray>() {
            let is_wide = tensor::integers(Some(values))?.is_wide != 0;
            Ok(Self::Cuda(values.extract()?, values.call_method0("numel")?.extract()?, is_wide))
        } else {
            integers(what, values).map(Self::Host)
        }
    }

    fn view(&self) -> Integers<'_> {
        match *self {
            Self::Host(ref values) => values[..].into(),
            // SAFETY: only `ctcgraph.torch` passes tensors, which are on the GPU of the scores.
            Self::Cuda(ref tensor, len, is_wide) => unsafe {
                Integers::on_gpu(tensor.address, len, is_wide)
            },
        }
    }
}
