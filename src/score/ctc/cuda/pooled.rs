//! Losses whose workspace comes from our own pool of memory.

use std::fmt;

use super::CudaStep;
use crate::cuda::Buffer;
use crate::score::trellis::cuda::UploadedScores;
use crate::score::trellis::emissions::Shape;
use crate::score::{Criterion, CudaEmissions, Emissions, Layout, Reduction, ScoreError};
use crate::{Float, Result};

/// The GPU state that the backward pass of [`CudaEmissions::loss`] needs.
pub struct CudaLoss<F> {
    step: CudaStep<F>,
    workspace: Buffer<u8>,
    shape: Shape,
}

impl<F> fmt::Debug for CudaLoss<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CudaLoss").field("step", &self.step).finish_non_exhaustive()
    }
}

impl<F: Float> CudaLoss<F> {
    /// # Safety
    /// `losses` must be as [`CudaStep::forward`] takes it.
    pub(in crate::score) unsafe fn queue(
        criterion: &Criterion<'_>,
        emissions: &CudaEmissions<F>,
        losses: u64,
    ) -> Result<Self> {
        let step = criterion.cuda_step(emissions)?;
        // SAFETY: the workspace has the size that is asked for, and is written before it is read.
        unsafe {
            let workspace = Buffer::uninit(&emissions.gpu, step.workspace_bytes())?;
            step.forward(emissions, workspace.address().get(), losses)?;
            Ok(Self { step, workspace, shape: emissions.shape.clone() })
        }
    }

    /// Queues the gradient of the sum of each loss times its weight, and does not wait for it.
    ///
    /// # Safety
    /// `emissions` must be those that were scored, on the same stream. On their GPU, `weights` must
    /// be the address of an `F` for each utterance, and `gradient` that of a buffer for a dense
    /// array of as many values as they have, padding included.
    ///
    /// # Errors
    /// Fails if the loss was computed without a gradient, if `emissions` differ in shape, lengths
    /// or type from those that were scored, or if the launch fails.
    pub unsafe fn write_gradient(
        &self,
        emissions: &CudaEmissions<F>,
        weights: u64,
        layout: Layout,
        gradient: u64,
    ) -> Result<()> {
        if emissions.shape != self.shape {
            return Err(ScoreError::OtherScores.into());
        }
        let workspace = self.workspace.address().get();
        // SAFETY: the caller guarantees that the addresses are valid.
        unsafe { self.step.backward(emissions, workspace, (weights, 1), layout, gradient) }
    }
}

/// The loss of host scores against graphs on a GPU.
pub(in crate::score::ctc) struct Uploaded<F> {
    scores: UploadedScores<F>,
    loss: CudaLoss<F>,
}

impl<F: Float> Uploaded<F> {
    /// Gives the loss of each utterance in `f64`, and leaves any reduction to the caller.
    pub(in crate::score::ctc) fn run(
        ordinal: usize,
        criterion: Criterion<'_>,
        emissions: &Emissions<'_, F>,
    ) -> Result<(Vec<f64>, Self)> {
        let scores = UploadedScores::new(ordinal, emissions)?;
        // SAFETY: a null address tells the kernel not to write the losses. It writes every total.
        unsafe {
            let loss = CudaLoss::queue(&criterion.reduction(Reduction::None), &scores.view, 0)?;
            let totals = loss.step.parts.totals.within(loss.workspace.address());
            let totals = scores.view.gpu.download(totals, emissions.lengths().len())?;
            Ok((totals.into_iter().map(|total| 0.0 - total).collect(), Self { scores, loss }))
        }
    }

    /// There must be a weight for each utterance.
    pub(in crate::score::ctc) fn gradient(&self, weights: &[F], layout: Layout) -> Result<Vec<F>> {
        let view = &self.scores.view;
        let weights = Buffer::upload(&view.gpu, weights)?;
        // SAFETY: both buffers have the sizes that are asked for, and the kernel fills the gradient.
        unsafe {
            let gradient = Buffer::uninit(&view.gpu, view.shape.size())?;
            let (weights, address) = (weights.address().get(), gradient.address().get());
            self.loss.write_gradient(view, weights, layout, address)?;
            Ok(gradient.download(0..gradient.len())?)
        }
    }
}
