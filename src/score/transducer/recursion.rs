//! The forward-backward algorithm over the grids of a batch.

use super::batch::Batch;
use super::cpu;
use super::grids::Arcs;
use crate::cuda::{DeviceRepr, Grid, Module, module};
use crate::score::queue::{Queue, count, kernel, output, with_real};
use crate::score::score_type::{Constant, ScoreType};
use crate::score::trellis::cuda::utterance_threads;
use crate::simd::float::Real;
use crate::{Result, ScoreError};

static MODULE: Module = module!("score_transducer_recursion");

/// All its tensors are reals.
#[derive(Debug)]
#[repr(C)]
#[allow(missing_docs, reason = "the names say it")]
pub struct RecursionJob {
    pub batch: Batch,
    pub scores: Arcs<u64>,
    /// The log of the sum over each utterance's paths.
    pub totals: u64,
    /// Optional. Every element is written.
    pub posteriors: Arcs<u64>,
    /// It multiplies the totals, so -1 makes them losses.
    pub scale: Constant,
}

// SAFETY: it has the layout of the struct of its name in recursion.cu.
unsafe impl DeviceRepr for RecursionJob {}

impl RecursionJob {
    /// # Safety
    /// See [the module](crate::kernels).
    ///
    /// # Errors
    /// Fails on a CUDA error, or if a step has more nodes than a GPU's shared memory holds.
    pub unsafe fn run(&self, queue: Queue, stored: ScoreType) -> Result<()> {
        // SAFETY: the caller guarantees what each of these needs.
        unsafe {
            let Some(gpu) = queue.0 else { return with_real!(stored, self.run_on_cpu()) };
            let grids = self.batch.grids;
            // Two rows of nodes, each with two reals.
            let (nodes, node_bytes) =
                (grids.symbols + 1, if stored == ScoreType::F64 { 32 } else { 16 });
            if nodes * node_bytes > gpu.max_shared_bytes() {
                let most = gpu.max_shared_bytes() / node_bytes - 1;
                return Err(
                    ScoreError::TooManySymbolsForGpu { symbols: grids.symbols, most }.into()
                );
            }
            let grid = Grid {
                blocks: count(grids.utterances)?,
                threads: utterance_threads(nodes),
                shared_bytes: (nodes * node_bytes) as u32,
            };
            Ok(gpu.launch(kernel!(MODULE, "transducer", stored.real()), grid, self)?)
        }
    }

    unsafe fn run_on_cpu<F: Real>(&self) -> Result<()> {
        // SAFETY: as for `run`.
        unsafe {
            let (targets, scores) = (self.batch.targets(), self.batch.grids.inputs(self.scores));
            self.write_totals::<F>(cpu::recursion::run::<F>(targets, scores, self.posteriors())?);
        }
        Ok(())
    }

    /// They must be on the host.
    pub(super) unsafe fn posteriors<'a, F>(&self) -> Option<Arcs<&'a mut [F]>> {
        let is_wanted = self.posteriors.tokens | self.posteriors.blanks != 0;
        // SAFETY: the caller guarantees that.
        is_wanted.then(|| unsafe { self.batch.grids.outputs(self.posteriors) })
    }

    /// They must be on the host.
    pub(super) unsafe fn write_totals<F: Real>(&self, totals: Vec<f64>) {
        // SAFETY: the caller guarantees that.
        for (out, total) in unsafe { output(self.totals, totals.len()) }.iter_mut().zip(totals) {
            *out = F::of(0.0 + self.scale.get() * total);
        }
    }
}
