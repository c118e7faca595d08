//! The forward-backward algorithm of a token-and-duration transducer (TDT, arXiv 2304.06795).
//!
//! A node chooses a token or a blank, and independently its duration. So the token logits keep the
//! two arcs of RNN-T, whose posteriors here are sums over the durations.

use super::cpu::tdt::Tdt;
use super::durations::Durations;
use super::recursion::RecursionJob;
use crate::Result;
use crate::cuda::{DeviceRepr, Grid, Module, module};
use crate::score::queue::{Queue, count, input, kernel, output, with_real};
use crate::score::score_type::{Constant, ScoreType};
use crate::score::trellis::cuda::utterance_threads;
use crate::simd::float::Real;

static MODULE: Module = module!("score_transducer_tdt");

/// All its tensors are reals. The grids are regular, and start at their first node.
#[derive(Debug)]
#[repr(C)]
#[allow(missing_docs, reason = "the names say it")]
pub struct TdtJob {
    pub recursion: RecursionJob,
    pub durations: Durations,
    /// It is subtracted from the score of every arc.
    pub sigma: Constant,
    /// Those of the durations: utterances × frames × (symbols + 1) × durations.
    pub logits: u64,
    /// That of the losses by `logits`. It is written if the posteriors are.
    pub gradient: u64,
    /// On a GPU, two for each node and two for each of `logits`.
    pub workspace: u64,
}

// SAFETY: it has the layout of the struct of its name in tdt.cu.
unsafe impl DeviceRepr for TdtJob {}

impl TdtJob {
    /// # Safety
    /// See [the module](crate::kernels).
    ///
    /// # Errors
    /// Fails on a CUDA error, or if there are too many nodes for a GPU.
    pub unsafe fn run(&self, queue: Queue, real: ScoreType) -> Result<()> {
        // SAFETY: the caller guarantees what each of these needs.
        unsafe {
            let Some(gpu) = queue.0 else { return with_real!(real, self.run_on_cpu()) };
            let grids = self.recursion.batch.grids;
            count(grids.nodes())?;
            let grid = Grid::new(count(grids.utterances)?, utterance_threads(grids.symbols + 1));
            Ok(gpu.launch(kernel!(MODULE, "tdt", real), grid, self)?)
        }
    }

    unsafe fn run_on_cpu<F: Real>(&self) -> Result<()> {
        let (job, grids) = (&self.recursion, self.recursion.batch.grids);
        let len = grids.utterances * grids.arcs().blanks * self.durations.frames().len();
        let tdt = Tdt { durations: &self.durations, sigma: self.sigma.get() };
        // SAFETY: as for `run`.
        unsafe {
            let outputs = job.posteriors().map(|arcs| (arcs, output(self.gradient, len)));
            let inputs = (grids.inputs(job.scores), input(self.logits, len));
            job.write_totals::<F>(tdt.run::<F>(job.batch.targets(), inputs, outputs)?);
        }
        Ok(())
    }
}
