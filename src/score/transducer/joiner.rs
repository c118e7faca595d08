//! From a joiner's logits to the scores of a grid's arcs, and back from their gradients.

use super::batch::{ArcGradients, Batch};
use super::cpu::arcs::Gradients;
use super::grids::Arcs;
use super::joiners::Joiner;
use crate::Result;
use crate::cuda::{DeviceRepr, Module, module};
use crate::score::queue::{
    Queue, input, kernel, output, thread_for_each, warp_for_each, with_types,
};
use crate::score::score_type::{Constant, ScoreType};
use crate::simd::float::Real;
use crate::simd::stored::Stored;

static MODULE: Module = module!("score_transducer_joiner");

/// Both ways between logits and arcs.
#[derive(Debug)]
#[repr(C)]
#[allow(missing_docs, reason = "the names say it")]
pub struct JoinerJob {
    pub batch: Batch,
    pub joiner: Joiner,
    pub logits: u64,
    /// Four reals for each row, which go from the way there to the way back.
    pub summaries: u64,
    /// Reals, which the way there writes.
    pub scores: Arcs<u64>,
    pub of_arcs: ArcGradients,
    /// What the way back writes, in the type of the logits.
    pub gradient: u64,
    /// If it is above 0, it limits each element of the gradient before that is weighted.
    pub clamp: Constant,
}

// SAFETY: it has the layout of the struct of its name in joiner.cu.
unsafe impl DeviceRepr for JoinerJob {}

impl JoinerJob {
    /// Writes the scores and the summaries.
    ///
    /// # Safety
    /// See [the module](crate::kernels).
    ///
    /// # Errors
    /// Fails on a CUDA error, or if there are too many rows or nodes for a GPU.
    pub unsafe fn write_scores(&self, queue: Queue, stored: ScoreType) -> Result<()> {
        // SAFETY: the caller guarantees what each of these needs.
        unsafe {
            let Some(gpu) = queue.0 else { return with_types!(stored, self.scores_on_cpu()) };
            gpu.launch(kernel!(MODULE, "joiner_rows", stored), warp_for_each(self.rows())?, self)?;
            let nodes = thread_for_each(self.batch.grids.nodes())?;
            Ok(gpu.launch(kernel!(MODULE, "joiner_scores", stored.real()), nodes, self)?)
        }
    }

    /// Writes the whole gradient of the logits.
    ///
    /// # Safety
    /// See [the module](crate::kernels).
    ///
    /// # Errors
    /// As for [`write_scores`](Self::write_scores).
    pub unsafe fn write_gradient(&self, queue: Queue, stored: ScoreType) -> Result<()> {
        // SAFETY: the caller guarantees what each of these needs.
        unsafe {
            let Some(gpu) = queue.0 else { return with_types!(stored, self.gradient_on_cpu()) };
            let rows = warp_for_each(self.rows())?;
            Ok(gpu.launch(kernel!(MODULE, "joiner_gradient", stored), rows, self)?)
        }
    }

    fn rows(&self) -> usize {
        self.batch.grids.utterances * self.batch.grids.frames * self.joiner.width
    }

    unsafe fn scores_on_cpu<F: Real, T: Stored<F>>(&self) -> Result<()> {
        // SAFETY: as for `write_scores`.
        unsafe {
            self.joiner.score::<F, T>(
                self.batch.targets(),
                input(self.logits, self.rows() * self.joiner.classes),
                output(self.summaries, self.rows()),
                self.batch.grids.outputs(self.scores),
            )
        }
    }

    unsafe fn gradient_on_cpu<F: Real, T: Stored<F>>(&self) -> Result<()> {
        let (grids, len) = (self.batch.grids, self.rows() * self.joiner.classes);
        // SAFETY: as for `write_gradient`.
        unsafe {
            let (arcs, weights) =
                (grids.inputs(self.of_arcs.arcs), self.of_arcs.weights::<F>(grids.utterances));
            self.joiner.write_gradient::<F, T>(
                input(self.logits, len),
                input(self.summaries, self.rows()),
                Gradients { targets: self.batch.targets(), arcs, weights: &weights },
                self.clamp.get(),
                output(self.gradient, len),
            )
        }
    }
}
