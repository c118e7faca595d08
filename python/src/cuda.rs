//! A network's output in memory that the caller holds on a GPU.
//!
//! Addresses and streams are taken on trust. Only `ctcgraph.torch` passes them, from live tensors.

use ctcgraph::{AlignOptions, CudaEmissions, Device, Float, Label, LossOptions};
use pyo3::prelude::*;

use crate::alignment::Alignment;
use crate::batch::FsaVec;
use crate::convert::integers;
use crate::scores::{Precision, either, layout, map, other_precision};
use crate::work::work;

/// An array of utterances, frames and classes on a GPU, and the stream on which it is used.
#[pyclass(module = "ctcgraph._native", frozen)]
pub(crate) struct CudaScores(Precision<CudaEmissions<f32>, CudaEmissions<f64>>);

/// What the gradient of a loss needs. It lies on the GPU.
#[pyclass(module = "ctcgraph._native", frozen)]
pub(crate) struct CudaLoss(Precision<ctcgraph::CudaLoss<f32>, ctcgraph::CudaLoss<f64>>);

struct View {
    ordinal: usize,
    stream: usize,
    address: u64,
    shape: [usize; 3],
    strides: [usize; 3],
    lengths: Option<Vec<usize>>,
}

impl View {
    fn emissions<F: Float>(self) -> ctcgraph::Result<CudaEmissions<F>> {
        let Self { ordinal, stream, address, shape, strides, lengths } = self;
        // SAFETY: the caller keeps the tensor alive, and PyTorch never destroys its streams.
        let emissions =
            unsafe { CudaEmissions::new(Device::Cuda(ordinal), stream, address, shape, strides) }?;
        match lengths {
            Some(lengths) => emissions.with_lengths(&lengths),
            None => Ok(emissions),
        }
    }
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
        double: bool,
        lengths: Option<&Bound<'_, PyAny>>,
    ) -> PyResult<Self> {
        let lengths = lengths.map(|lengths| integers("lengths", lengths)).transpose()?;
        let view = View { ordinal, stream, address, shape, strides, lengths };
        work(py, || match double {
            false => Ok(Self(Precision::Single(view.emissions()?))),
            true => Ok(Self(Precision::Double(view.emissions()?))),
        })
    }

    /// Queues the losses, which are written to `values`.
    fn loss(
        &self,
        py: Python<'_>,
        graphs: &FsaVec,
        logits: bool,
        gradient: bool,
        values: u64,
    ) -> PyResult<CudaLoss> {
        let options = LossOptions::default().logits(logits).gradient(gradient);
        Ok(CudaLoss(map!(&self.0, |scores| {
            // SAFETY: the caller has allocated a value for each utterance.
            work(py, || unsafe { scores.loss(&graphs.inner, options, values) })?
        })))
    }

    /// Queues the gradient of the weighted sum of the losses.
    fn write_gradient(
        &self,
        py: Python<'_>,
        loss: &CudaLoss,
        weights: u64,
        time_first: bool,
        gradient: u64,
    ) -> PyResult<()> {
        let layout = layout(time_first);
        // SAFETY: the caller has allocated a weight for each utterance and a dense gradient, and
        // autograd runs the backward pass on the stream of the forward one.
        unsafe {
            match (&self.0, &loss.0) {
                (Precision::Single(scores), Precision::Single(loss)) => {
                    work(py, || loss.write_gradient(scores, weights, layout, gradient))
                }
                (Precision::Double(scores), Precision::Double(loss)) => {
                    work(py, || loss.write_gradient(scores, weights, layout, gradient))
                }
                _ => Err(other_precision()),
            }
        }
    }

    fn align(
        &self,
        py: Python<'_>,
        graphs: &FsaVec,
        logits: bool,
        open_ends: bool,
        blank: Label,
        frame_shift: Option<f64>,
    ) -> PyResult<Vec<Alignment>> {
        let options = AlignOptions::default().logits(logits).open_ends(open_ends).blank(blank);
        let found = either!(&self.0, |scores| work(py, || scores.align(&graphs.inner, options))?);
        Alignment::all(py, found, graphs, frame_shift)
    }
}
