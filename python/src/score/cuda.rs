//! An acoustic model's output in GPU memory that the caller owns.
//!
//! Tensors are not validated. Only `ctcgraph.torch` passes them, with the right sizes and types.

use ctcgraph::kernels::ScoreType;
use ctcgraph::{AlignOptions, CudaAligner, CudaEmissions, Device, Float, HalfPrecision, Label};
use pyo3::intern;
use pyo3::prelude::*;

use super::alignment::Alignment;
use super::criterion::Criterion;
use super::precision::Precision;
use super::precision::{either, map};
use super::scores::{layout, other_precision};
use super::tensor::{Dense, Stored, address, gpu_and_stream, strides};
use crate::convert::{integers, whole};
use crate::fsa::batch::FsaVec;
use crate::work::{brief, work};

/// An array of utterances, frames and classes on a GPU, and the stream on which it is used.
#[pyclass(module = "ctcgraph._native", frozen)]
pub(crate) struct CudaScores(Precision<CudaEmissions<f32>, CudaEmissions<f64>>);

/// The plan of a forward and a backward pass, for which the caller supplies the workspace.
#[pyclass(module = "ctcgraph._native", frozen)]
pub(crate) struct CudaStep(Precision<ctcgraph::CudaStep<f32>, ctcgraph::CudaStep<f64>>);

fn view<F: Float>(
    tensor: &Bound<'_, PyAny>,
    lengths: Option<&[usize]>,
) -> PyResult<CudaEmissions<F>> {
    let (py, address, strides) = (tensor.py(), address(tensor)?, strides(tensor)?);
    let shape = tensor.getattr(intern!(py, "shape"))?.extract()?;
    let (device, stream) = gpu_and_stream(tensor)?
        .map_or((Device::Cpu, 0), |(gpu, stream)| (Device::Cuda(gpu), stream));
    brief(py, || {
        // SAFETY: the caller keeps the tensor alive, and PyTorch never destroys its streams.
        let emissions = unsafe { CudaEmissions::new(device, stream, address, shape, strides) }?;
        lengths.into_iter().try_fold(emissions, CudaEmissions::with_lengths)
    })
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
    fn new(tensor: &Bound<'_, PyAny>, lengths: Option<&Bound<'_, PyAny>>) -> PyResult<Self> {
        let lengths = lengths.map(|lengths| integers("lengths", lengths)).transpose()?;
        let single = || view(tensor, lengths.as_deref());
        let Stored(stored) = tensor.getattr(intern!(tensor.py(), "dtype"))?.extract()?;
        Ok(Self(match stored {
            ScoreType::F16 => Precision::Single(single()?.stored_as(HalfPrecision::Float16)),
            ScoreType::BF16 => Precision::Single(single()?.stored_as(HalfPrecision::BFloat16)),
            ScoreType::F32 => Precision::Single(single()?),
            ScoreType::F64 => Precision::Double(view(tensor, lengths.as_deref())?),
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
        workspace: Dense,
        losses: Dense,
    ) -> PyResult<()> {
        let (workspace, losses) = (workspace.address, losses.address);
        both!(&self.0, &step.0, |scores, step| {
            // SAFETY: the caller has allocated the workspace and the losses.
            brief(py, || unsafe { step.forward(scores, workspace, losses) })
        })
    }

    /// Queues the gradient of the weighted sum of the losses.
    fn backward(
        &self,
        py: Python<'_>,
        step: &CudaStep,
        workspace: Dense,
        weights: &Bound<'_, PyAny>,
        time_first: bool,
        gradient: Dense,
    ) -> PyResult<()> {
        let (workspace, gradient) = (workspace.address, gradient.address);
        let weights = (address(weights)?, strides(weights)?[0]);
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
            let address = address(&workspace)?;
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
