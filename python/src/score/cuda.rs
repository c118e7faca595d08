//! An acoustic model's output in GPU memory that the caller owns.
//!
//! Addresses and streams are not validated. Only `ctcgraph.torch` passes them, from live tensors.

use ctcgraph::{AlignOptions, CudaAligner, CudaEmissions, Device, Float, HalfPrecision, Label};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;

use super::alignment::Alignment;
use super::criterion::Criterion;
use super::scores::{Precision, either, layout, map, other_precision};
use crate::convert::{integers, whole};
use crate::fsa::batch::FsaVec;
use crate::work::{brief, work};

/// An array of utterances, frames and classes on a GPU, and the stream on which it is used.
#[pyclass(module = "ctcgraph._native", frozen)]
pub(crate) struct CudaScores(Precision<CudaEmissions<f32>, CudaEmissions<f64>>);

/// The plan of a forward and a backward pass, for which the caller supplies the workspace.
#[pyclass(module = "ctcgraph._native", frozen)]
pub(crate) struct CudaStep(Precision<ctcgraph::CudaStep<f32>, ctcgraph::CudaStep<f64>>);

struct View {
    ordinal: usize,
    stream: usize,
    address: u64,
    shape: [usize; 3],
    strides: [usize; 3],
    lengths: Option<Vec<usize>>,
}

impl View {
    fn emissions<F: Float>(self, py: Python<'_>) -> PyResult<CudaEmissions<F>> {
        let Self { ordinal, stream, address, shape, strides, lengths } = self;
        brief(py, || {
            let device = Device::Cuda(ordinal);
            // SAFETY: the caller keeps the tensor alive, and PyTorch never destroys its streams.
            let emissions = unsafe { CudaEmissions::new(device, stream, address, shape, strides) }?;
            match lengths {
                Some(lengths) => emissions.with_lengths(&lengths),
                None => Ok(emissions),
            }
        })
    }
}

/// Evaluates an expression on scores and a step, if they have the same precision.
macro_rules! both {
    ($scores:expr, $step:expr, |$left:ident, $right:ident| $body:expr) => {
        match ($scores, $step) {
            (Precision::Single($left), Precision::Single($right)) => $body,
            (Precision::Double($left), Precision::Double($right)) => $body,
            _ => Err(other_precision()),
        }
    };
}

#[pymethods]
impl CudaScores {
    #[new]
    fn new(
        py: Python<'_>,
        ordinal: usize,
        stream: usize,
        address: u64,
        shape: [usize; 3],
        strides: [usize; 3],
        dtype: &str,
        lengths: Option<&Bound<'_, PyAny>>,
    ) -> PyResult<Self> {
        let lengths = lengths.map(|lengths| integers("lengths", lengths)).transpose()?;
        let view = View { ordinal, stream, address, shape, strides, lengths };
        Ok(Self(match dtype {
            "float16" => Precision::Single(view.emissions(py)?.stored_as(HalfPrecision::Float16)),
            "bfloat16" => Precision::Single(view.emissions(py)?.stored_as(HalfPrecision::BFloat16)),
            "float32" => Precision::Single(view.emissions(py)?),
            "float64" => Precision::Double(view.emissions(py)?),
            _ => return Err(PyTypeError::new_err(format!("the scores cannot be {dtype}"))),
        }))
    }

    fn plan(&self, py: Python<'_>, criterion: &Criterion) -> PyResult<CudaStep> {
        Ok(CudaStep(map!(&self.0, |scores| {
            let plan = || criterion.inner().cuda_step(scores);
            if criterion.has_general_graphs() { work(py, plan) } else { brief(py, plan) }?
        })))
    }

    /// Queues the losses.
    fn forward(
        &self,
        py: Python<'_>,
        step: &CudaStep,
        workspace: u64,
        losses: u64,
    ) -> PyResult<()> {
        both!(&self.0, &step.0, |scores, step| {
            // SAFETY: the caller has allocated the workspace and the losses.
            brief(py, || unsafe { step.forward(scores, workspace, losses) })
        })
    }

    /// Queues the gradient of the weighted sum of the losses. `weights` is an address and a stride.
    fn backward(
        &self,
        py: Python<'_>,
        step: &CudaStep,
        workspace: u64,
        weights: (u64, usize),
        time_first: bool,
        gradient: u64,
    ) -> PyResult<()> {
        let layout = layout(time_first);
        both!(&self.0, &step.0, |scores, step| {
            // SAFETY: the caller has kept the workspace and allocated a dense gradient, and autograd
            // runs the backward pass on the stream of the forward one.
            brief(py, || unsafe { step.backward(scores, workspace, weights, layout, gradient) })
        })
    }

    /// `allocate` takes a number of bytes, and returns a tensor of that size.
    fn align(
        &self,
        graphs: &FsaVec,
        logits: bool,
        open_ends: bool,
        #[pyo3(from_py_with = whole)] blank: Label,
        frame_shift: Option<f64>,
        allocate: &Bound<'_, PyAny>,
    ) -> PyResult<Vec<Alignment>> {
        let py = allocate.py();
        let options = AlignOptions::default().logits(logits).open_ends(open_ends).blank(blank);
        let found = either!(&self.0, |scores| {
            let aligner = work(py, || CudaAligner::new(&graphs.inner, scores, options))?;
            let workspace = allocate.call1((aligner.workspace_bytes(),))?;
            let address = workspace.call_method0("data_ptr")?.extract()?;
            // SAFETY: the tensor has that size, and outlives the search.
            work(py, || unsafe { aligner.align(address) })?
        });
        Alignment::all(py, found, graphs, frame_shift)
    }
}

#[pymethods]
impl CudaStep {
    #[getter]
    fn workspace_bytes(&self) -> usize {
        either!(&self.0, |step| step.workspace_bytes())
    }
}
