//! The scores of k2's simple and smoothed losses, whose joiner only adds a row of `lm` to one of `am`.
//!
//! The softmax of such a pair needs the sum over the classes of exp(lm) × exp(am), so all sums are one
//! matrix product, which the caller does. Its gradient is two more. The other steps are here:
//!
//! 1. [`SimpleJob::write_probabilities`], after which the caller multiplies them into `sums`.
//! 2. [`SimpleJob::write_scores`].
//! 3. [`SimpleJob::write_shares`], which the caller multiplies by each side's probabilities.
//! 4. [`SimpleJob::write_gradient`].
//!
//! Probabilities are relative to their row's peak, times [`BOOST`]. That lets a sum be exact even if
//! the two rows favour different classes by about 50. A sum that is smaller still is computed again
//! from the logits, and its place then holds its log, which is negative.
//!
//! With `am_only_scale`, the log of the batch's unigram is one more row of `lm` in each utterance.

use super::batch::{ArcGradients, Batch};
use super::cpu::arcs::Gradients;
use super::cpu::simple::{Rows, Simple};
use super::grids::Arcs;
use super::joiners::SimpleJoiner;
use crate::Result;
use crate::cuda::WARP;
use crate::cuda::{DeviceRepr, Grid, Module, module};
use crate::score::queue::{
    Queue, block_for_each, input, kernel, output, thread_for_each, warp_for_each, with_real,
};
use crate::score::score_type::ScoreType;
use crate::simd::float::Real;

static MODULE: Module = module!("score_transducer_simple");

/// The tensors of `lm` or of `am`. Those of `lm`, but for its logits, have the unigram's row too.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
#[allow(missing_docs, reason = "the names say it")]
pub struct Side {
    pub logits: u64,
    pub probabilities: u64,
    /// Two for each row.
    pub summaries: u64,
    /// It starts as the product of the shares and the other side's probabilities.
    pub gradient: u64,
}

/// All its tensors are reals. A step needs only those that it or an earlier one writes.
#[derive(Debug)]
#[repr(C)]
#[allow(missing_docs, reason = "the names say it")]
pub struct SimpleJob {
    pub batch: Batch,
    pub joiner: SimpleJoiner,
    pub lm: Side,
    pub am: Side,
    /// One for each class.
    pub unigram: u64,
    /// Utterances × rows of `lm` × frames, as `shares` is.
    pub sums: u64,
    pub scores: Arcs<u64>,
    pub of_arcs: ArcGradients,
    /// The gradient by each sum, with the opposite sign.
    pub shares: u64,
    /// Scratch space, with one for each class.
    pub of_unigram: u64,
}

// SAFETY: it has the layout of the struct of its name in simple.cu.
unsafe impl DeviceRepr for SimpleJob {}

#[allow(
    clippy::missing_errors_doc,
    reason = "each fails on a CUDA error, or on a size past a GPU's"
)]
#[allow(clippy::missing_safety_doc, reason = "the module `kernels` says it for all")]
impl SimpleJob {
    /// Writes the probabilities, the summaries and the unigram.
    pub unsafe fn write_probabilities(&self, queue: Queue, real: ScoreType) -> Result<()> {
        let (grids, joiner) = (self.batch.grids, self.joiner);
        // SAFETY: the caller guarantees what each of these needs.
        unsafe {
            let Some(gpu) = queue.0 else { return with_real!(real, self.probabilities_on_cpu()) };
            let rows = warp_for_each(grids.utterances * (grids.symbols + 1 + grids.frames))?;
            gpu.launch(kernel!(MODULE, "simple_probabilities", real), rows, self)?;
            if joiner.has_unigram() {
                let columns = block_for_each(joiner.classes.div_ceil(WARP))?;
                let shared_bytes = columns.threads * size_of::<f64>() as u32;
                gpu.launch(
                    kernel!(MODULE, "simple_unigram", real),
                    Grid { shared_bytes, ..columns },
                    self,
                )?;
                let rows = warp_for_each(grids.utterances)?;
                gpu.launch(kernel!(MODULE, "simple_unigram_probabilities", real), rows, self)?;
            }
        }
        Ok(())
    }

    /// Mends the sums that underflowed, and writes the scores.
    pub unsafe fn write_scores(&self, queue: Queue, real: ScoreType) -> Result<()> {
        // SAFETY: the caller guarantees what each of these needs.
        unsafe {
            let Some(gpu) = queue.0 else { return with_real!(real, self.scores_on_cpu()) };
            gpu.launch(kernel!(MODULE, "simple_mend", real), thread_for_each(self.pairs())?, self)?;
            let nodes = thread_for_each(self.batch.grids.nodes())?;
            Ok(gpu.launch(kernel!(MODULE, "simple_scores", real), nodes, self)?)
        }
    }

    /// Writes the shares.
    pub unsafe fn write_shares(&self, queue: Queue, real: ScoreType) -> Result<()> {
        // SAFETY: the caller guarantees what each of these needs.
        unsafe {
            let Some(gpu) = queue.0 else { return with_real!(real, self.shares_on_cpu()) };
            Ok(gpu.launch(
                kernel!(MODULE, "simple_shares", real),
                thread_for_each(self.pairs())?,
                self,
            )?)
        }
    }

    /// Turns the two products into the gradients.
    pub unsafe fn write_gradient(&self, queue: Queue, real: ScoreType) -> Result<()> {
        let (grids, joiner) = (self.batch.grids, self.joiner);
        // SAFETY: the caller guarantees what each of these needs.
        unsafe {
            let Some(gpu) = queue.0 else { return with_real!(real, self.gradient_on_cpu()) };
            let rows = warp_for_each(grids.utterances * (joiner.lm_rows + grids.frames))?;
            gpu.launch(kernel!(MODULE, "simple_gradient", real), rows, self)?;
            if joiner.has_unigram() {
                gpu.launch(
                    kernel!(MODULE, "simple_sum_unigram", real),
                    thread_for_each(joiner.classes)?,
                    self,
                )?;
                let rows = warp_for_each(grids.utterances * (grids.symbols + 1))?;
                gpu.launch(kernel!(MODULE, "simple_spread_unigram", real), rows, self)?;
            }
        }
        Ok(())
    }
}

/// For each of these, the caller guarantees that the tensors are on the host.
#[allow(clippy::undocumented_unsafe_blocks, reason = "the line above says it for all")]
impl SimpleJob {
    fn pairs(&self) -> usize {
        self.batch.grids.utterances * self.joiner.lm_rows * self.batch.grids.frames
    }

    /// The rows that have probabilities, in `lm` and in `am`.
    fn rows(&self) -> [usize; 2] {
        [self.joiner.lm_rows, self.batch.grids.frames]
            .map(|rows| self.batch.grids.utterances * rows)
    }

    unsafe fn logits<'a, F>(&self) -> [&'a [F]; 2] {
        let (grids, classes) = (self.batch.grids, self.joiner.classes);
        [(self.lm, grids.symbols + 1), (self.am, grids.frames)]
            .map(|(side, rows)| unsafe { input(side.logits, grids.utterances * rows * classes) })
    }

    unsafe fn on_cpu<'a, F: Real>(&self) -> Simple<'a, F> {
        let (logits, rows, classes) = (unsafe { self.logits() }, self.rows(), self.joiner.classes);
        let side = |at: usize, side: Side| unsafe {
            Rows {
                logits: logits[at],
                probabilities: input(side.probabilities, rows[at] * classes),
                summaries: input(side.summaries, rows[at]),
            }
        };
        let (targets, unigram) = unsafe { (self.batch.targets(), input(self.unigram, classes)) };
        Simple { targets, joiner: self.joiner, lm: side(0, self.lm), am: side(1, self.am), unigram }
    }

    unsafe fn probabilities_on_cpu<F: Real>(&self) -> Result<()> {
        let ([lm_rows, am_rows], classes) = (self.rows(), self.joiner.classes);
        unsafe {
            let outputs = [(self.lm, lm_rows), (self.am, am_rows)].map(|(side, rows)| {
                (output(side.probabilities, rows * classes), output(side.summaries, rows))
            });
            self.joiner.write_probabilities::<F>(
                self.logits(),
                outputs,
                output(self.unigram, classes),
            )
        }
    }

    unsafe fn scores_on_cpu<F: Real>(&self) -> Result<()> {
        unsafe {
            let scores = self.batch.grids.outputs(self.scores);
            self.on_cpu::<F>().write_scores(output(self.sums, self.pairs()), scores)
        }
    }

    unsafe fn with_gradients<F: Real>(
        &self,
        work: impl FnOnce(Simple<'_, F>, &[F], Gradients<'_, F>) -> Result<()>,
    ) -> Result<()> {
        let grids = self.batch.grids;
        unsafe {
            let (simple, weights) = (self.on_cpu(), self.of_arcs.weights::<F>(grids.utterances));
            let (targets, arcs) = (simple.targets, grids.inputs(self.of_arcs.arcs));
            work(
                simple,
                input(self.sums, self.pairs()),
                Gradients { targets, arcs, weights: &weights, fastemit: 0.0 },
            )
        }
    }

    unsafe fn shares_on_cpu<F: Real>(&self) -> Result<()> {
        unsafe {
            let shares = output(self.shares, self.pairs());
            self.with_gradients::<F>(|simple, sums, of_arcs| {
                simple.write_shares(sums, of_arcs, shares)
            })
        }
    }

    unsafe fn gradient_on_cpu<F: Real>(&self) -> Result<()> {
        let [lm_len, am_len] = self.rows().map(|rows| rows * self.joiner.classes);
        unsafe {
            let (lm, am) = (output(self.lm.gradient, lm_len), output(self.am.gradient, am_len));
            self.with_gradients::<F>(|simple, sums, of_arcs| {
                simple.write_gradient(sums, of_arcs, lm, am)
            })
        }
    }
}
