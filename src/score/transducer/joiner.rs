//! From a joiner's logits to the scores of a grid's arcs, and back from their gradients.

use super::batch::{ArcGradients, Batch};
use super::cpu::arcs::Gradients;
use super::grids::Arcs;
use super::joiners::{Joiner, Rows};
use crate::Result;
use crate::cuda::{DeviceRepr, Module, module};
use crate::score::queue::{
    Queue, count, input, kernel, output, thread_for_each, warp_for_each, with_real, with_types,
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
    pub rows: Rows,
    pub logits: u64,
    /// Four reals for each row of the batch, which go from the way there to the way back.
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

#[allow(
    clippy::missing_errors_doc,
    reason = "each fails on a CUDA error, or on a size past a GPU's"
)]
#[allow(clippy::missing_safety_doc, reason = "the module `kernels` says it for all")]
#[allow(clippy::undocumented_unsafe_blocks, reason = "as above")]
impl JoinerJob {
    /// Writes the summaries of the rows.
    pub unsafe fn summarize(&self, queue: Queue, stored: ScoreType) -> Result<()> {
        let Some(gpu) = queue.0 else {
            return unsafe { with_types!(stored, self.summarize_on_cpu()) };
        };
        count(self.all_rows())?;
        Ok(unsafe {
            gpu.launch(kernel!(MODULE, "joiner_rows", stored), warp_for_each(self.rows.len)?, self)
        }?)
    }

    /// Writes the scores, once every row inside a boundary has its summary.
    pub unsafe fn write_scores(&self, queue: Queue, stored: ScoreType) -> Result<()> {
        let Some(gpu) = queue.0 else { return unsafe { with_real!(stored, self.scores_on_cpu()) } };
        let nodes = thread_for_each(self.batch.grids.nodes())?;
        Ok(unsafe { gpu.launch(kernel!(MODULE, "joiner_scores", stored.real()), nodes, self) }?)
    }

    /// Writes the gradient of every class of the rows.
    pub unsafe fn write_gradient(&self, queue: Queue, stored: ScoreType) -> Result<()> {
        let Some(gpu) = queue.0 else {
            return unsafe { with_types!(stored, self.gradient_on_cpu()) };
        };
        Ok(unsafe {
            gpu.launch(
                kernel!(MODULE, "joiner_gradient", stored),
                warp_for_each(self.rows.len)?,
                self,
            )
        }?)
    }

    fn all_rows(&self) -> usize {
        self.batch.grids.utterances * self.batch.grids.frames * self.joiner.width
    }

    /// The values from the first of the rows to the end of the last.
    fn extent(&self, stride: usize) -> usize {
        self.rows.len.checked_sub(1).map_or(0, |last| last * stride + self.joiner.classes)
    }

    unsafe fn on_cpu<'a, T>(&self) -> (Rows<&'a [i64]>, &'a [T]) {
        let Rows { len, stride, gradient_stride, nodes } = self.rows;
        let rows = Rows { len, stride, gradient_stride, nodes: unsafe { input(nodes, len) } };
        (rows, unsafe { input(self.logits, self.extent(stride)) })
    }

    unsafe fn summarize_on_cpu<F: Real, T: Stored<F>>(&self) -> Result<()> {
        unsafe {
            let summaries = output(self.summaries, self.all_rows());
            self.joiner.summarize::<F, T>(self.batch.targets(), self.on_cpu(), summaries)
        }
    }

    unsafe fn scores_on_cpu<F: Real>(&self) -> Result<()> {
        unsafe {
            let (summaries, scores) =
                (input(self.summaries, self.all_rows()), self.batch.grids.outputs(self.scores));
            self.joiner.write_scores::<F>(self.batch.targets(), summaries, scores);
        }
        Ok(())
    }

    unsafe fn gradient_on_cpu<F: Real, T: Stored<F>>(&self) -> Result<()> {
        let (grids, fastemit) = (self.batch.grids, self.of_arcs.fastemit.get());
        unsafe {
            let (arcs, weights) =
                (grids.inputs(self.of_arcs.arcs), self.of_arcs.weights::<F>(grids.utterances));
            self.joiner.write_gradient::<F, T>(
                self.on_cpu(),
                input(self.summaries, self.all_rows()),
                Gradients { targets: self.batch.targets(), arcs, weights: &weights, fastemit },
                self.clamp.get(),
                output(self.gradient, self.extent(self.rows.gradient_stride)),
            )
        }
    }
}
