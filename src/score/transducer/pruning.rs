//! The ranges of the pruned loss, and the rows of the predictor that they pick.

use super::batch::Batch;
use super::cpu::pruning::{Picks, write_ranges};
use super::grids::Arcs;
use crate::Result;
use crate::cuda::WARP;
use crate::cuda::{DeviceRepr, Grid, Module, module};
use crate::score::queue::{
    Queue, block_for_each, count, input, kernel, output, warp_for_each, with_real, with_types,
};
use crate::score::score_type::ScoreType;
use crate::simd::float::Real;
use crate::simd::stored::Stored;

static MODULE: Module = module!("score_transducer_pruning");

/// For each frame, the `width` consecutive nodes that keep most of the posterior and still leave a
/// path. An utterance gets -1 throughout if it has a fault, or if no ranges so narrow leave a path.
#[derive(Debug)]
#[repr(C)]
#[allow(missing_docs, reason = "the names say it")]
pub struct RangesJob {
    pub batch: Batch,
    /// Reals.
    pub posteriors: Arcs<u64>,
    /// From 1 to the number of symbols plus one.
    pub width: usize,
    /// Utterances × frames × `width`, in `i64`.
    pub ranges: u64,
}

/// Both ways between rows and the copies of them that ranges pick.
#[derive(Debug)]
#[repr(C)]
#[allow(missing_docs, reason = "the names say it")]
pub struct PickJob {
    pub utterances: usize,
    pub nodes: usize,
    pub picks: usize,
    pub width: usize,
    /// Utterances × `picks`, in `i64`.
    pub ranges: u64,
    /// Utterances × `nodes` × `width`.
    pub rows: u64,
    /// Utterances × `picks` × `width`.
    pub picked: u64,
}

// SAFETY: each has the layout of the struct of its name in pruning.cu.
unsafe impl DeviceRepr for RangesJob {}
// SAFETY: as above.
unsafe impl DeviceRepr for PickJob {}

impl RangesJob {
    /// # Safety
    /// See [the module](crate::kernels).
    ///
    /// # Errors
    /// Fails on a CUDA error.
    pub unsafe fn run(&self, queue: Queue, real: ScoreType) -> Result<()> {
        // SAFETY: the caller guarantees what each of these needs.
        unsafe {
            let Some(gpu) = queue.0 else { return with_real!(real, self.run_on_cpu()) };
            let grid = block_for_each(self.batch.grids.utterances)?;
            Ok(gpu.launch(kernel!(MODULE, "prune_ranges", real), grid, self)?)
        }
    }

    unsafe fn run_on_cpu<F: Real>(&self) -> Result<()> {
        let grids = self.batch.grids;
        // SAFETY: as for `run`.
        unsafe {
            let ranges = output(self.ranges, grids.utterances * grids.frames * self.width);
            write_ranges::<F>(
                self.batch.targets(),
                grids.inputs(self.posteriors),
                self.width,
                ranges,
            )
        }
    }
}

impl PickJob {
    /// Writes `picked`. A node that is out of range gives NaN.
    ///
    /// # Safety
    /// See [the module](crate::kernels).
    ///
    /// # Errors
    /// Fails on a CUDA error, or if there are too many rows for a GPU.
    pub unsafe fn pick(&self, queue: Queue, stored: ScoreType) -> Result<()> {
        // SAFETY: the caller guarantees what each of these needs.
        unsafe {
            let Some(gpu) = queue.0 else { return with_types!(stored, self.pick_on_cpu()) };
            count(self.width)?;
            let grid = warp_for_each(self.utterances * self.picks)?;
            Ok(gpu.launch(kernel!(MODULE, "pick_rows", stored), grid, self)?)
        }
    }

    /// The way back: makes each of `rows` the sum of its picks, in their order.
    ///
    /// # Safety
    /// See [the module](crate::kernels).
    ///
    /// # Errors
    /// As for [`pick`](Self::pick).
    pub unsafe fn sum(&self, queue: Queue, stored: ScoreType) -> Result<()> {
        const THREADS: usize = 4 * WARP;
        // SAFETY: the caller guarantees what each of these needs.
        unsafe {
            let Some(gpu) = queue.0 else { return with_types!(stored, self.sum_on_cpu()) };
            let grid = Grid {
                blocks: count(self.utterances * self.nodes)?,
                threads: THREADS as u32,
                shared_bytes: (2 * THREADS * size_of::<u32>()) as u32,
            };
            Ok(gpu.launch(kernel!(MODULE, "sum_picks", stored), grid, self)?)
        }
    }

    /// With the lengths of the rows and of the picked ones.
    unsafe fn on_cpu<'a>(&self) -> (Picks<'a>, [usize; 2]) {
        let Self { utterances, nodes, picks, width, ranges, .. } = *self;
        // SAFETY: the caller guarantees that they are on the host.
        let ranges = unsafe { input(ranges, utterances * picks) };
        (
            Picks { nodes, picks, width, ranges },
            [nodes, picks].map(|rows| utterances * rows * width),
        )
    }

    unsafe fn pick_on_cpu<F: Real, T: Stored<F>>(&self) -> Result<()> {
        // SAFETY: as for `pick`.
        unsafe {
            let (picks, [rows, picked]) = self.on_cpu();
            picks.pick::<F, T>(input(self.rows, rows), output(self.picked, picked));
        }
        Ok(())
    }

    unsafe fn sum_on_cpu<F: Real, T: Stored<F>>(&self) -> Result<()> {
        // SAFETY: as for `sum`.
        unsafe {
            let (picks, [rows, picked]) = self.on_cpu();
            picks.sum::<F, T>(input(self.picked, picked), output(self.rows, rows))
        }
    }
}
