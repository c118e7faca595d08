//! The loss of host scores against graphs on a GPU, in a workspace from our own pool of memory.

use super::CudaStep;
use crate::cuda::Buffer;
use crate::score::trellis::cuda::UploadedScores;
use crate::{Criterion, Emissions, Float, Layout, Reduction, Result};

pub(in crate::score::ctc) struct Uploaded<F> {
    scores: UploadedScores<F>,
    step: CudaStep<F>,
    workspace: Buffer<u8>,
}

impl<F: Float> Uploaded<F> {
    /// Gives the loss of each utterance in `f64`, and leaves any reduction to the caller.
    pub(in crate::score::ctc) fn run(
        ordinal: usize,
        criterion: Criterion<'_>,
        emissions: &Emissions<'_, F>,
    ) -> Result<(Vec<f64>, Self)> {
        let scores = UploadedScores::new(ordinal, emissions)?;
        let step = criterion.reduction(Reduction::None).cuda_step(&scores.view)?;
        // SAFETY: the workspace has the size that is asked for. A null address tells the kernel not to
        // write the losses, but it writes every total.
        unsafe {
            let workspace = Buffer::uninit(&scores.view.gpu, step.workspace_bytes())?;
            step.forward(&scores.view, workspace.address().get(), 0)?;
            let totals = step.parts.totals.within(workspace.address());
            let totals = scores.view.gpu.download(totals, emissions.lengths().len())?;
            let losses = totals.into_iter().map(|total| 0.0 - total).collect();
            Ok((losses, Self { scores, step, workspace }))
        }
    }

    /// There must be a weight for each utterance.
    pub(in crate::score::ctc) fn gradient(&self, weights: &[F], layout: Layout) -> Result<Vec<F>> {
        let (view, workspace) = (&self.scores.view, self.workspace.address().get());
        let weights = Buffer::upload(&view.gpu, weights)?;
        // SAFETY: both buffers have the sizes that are asked for, and the kernel fills the gradient.
        unsafe {
            let gradient = Buffer::uninit(&view.gpu, view.shape.size())?;
            let (weights, address) = ((weights.address().get(), 1), gradient.address().get());
            self.step.backward(view, workspace, weights, layout, address)?;
            Ok(gradient.download(0..gradient.len())?)
        }
    }
}
