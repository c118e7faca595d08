//! The steps of the transducer loss, and Swoosh, on a caller's tensors on the CPU or on a GPU.
//!
//! Each job is a struct of addresses, which is also the argument of its CUDA kernel. Tensors are
//! dense. A *real* is an `f64` if the job's `stored` type is, and otherwise an `f32`. The address 0
//! leaves out what is optional.

use std::slice;

use half::{bf16, f16};

pub use super::gpu::ScoreType;
use super::gpu::{WARP, utterance_threads};
use super::stored::Stored;
pub use super::swoosh::Swoosh;
pub use super::transducer::grids::{Arcs, Boundary, Grids};
pub use super::transducer::joiner::{Joiner, Nodes, Normalization};
use super::transducer::recursion;
use super::{Float, ScoreError};
use crate::Result;
use crate::cuda::{DeviceRepr, Gpu, Grid, Module, module};
use crate::memory::ask_for_huge_pages;

static RECURSION: Module = module!("score_transducer_recursion");
static JOINER: Module = module!("score_transducer_joiner");
static SWOOSH: Module = module!("score_swoosh");
const THREADS: usize = 256;

/// A GPU's ordinal and a stream on it, or `None` for the CPU.
pub type Queue = Option<(usize, usize)>;

/// The forward-backward algorithm over grids of reals.
#[derive(Debug)]
#[repr(C)]
pub struct RecursionJob {
    pub grids: Grids,
    pub boundaries: u64,
    pub scores: Arcs<u64>,
    pub totals: u64,
    /// Optional. Every element is written.
    pub posteriors: Arcs<u64>,
    pub stored: ScoreType,
}

/// The scores of the arcs from the logits or, given a `gradient`, the way back.
#[derive(Debug)]
#[repr(C)]
pub struct JoinerJob {
    pub joiner: Joiner,
    /// These three are as in [`Nodes`].
    pub boundaries: u64,
    pub symbols: u64,
    pub ranges: u64,
    pub logits: u64,
    /// Two reals for each row, which go from the way there to the way back.
    pub summaries: u64,
    /// Reals: the scores, of which only those of the rows' nodes are written, or else their gradient.
    pub arcs: Arcs<u64>,
    /// Optional, in the type of the logits.
    pub gradient: u64,
    /// For the gradient, a real for each utterance, and a limit that is applied first if above 0.
    pub weights: u64,
    pub clamp: f32,
    pub stored: ScoreType,
}

/// Swoosh and its derivative, as reals. Either is optional.
#[derive(Debug)]
#[repr(C)]
pub struct SwooshJob {
    pub swoosh: Swoosh,
    pub len: usize,
    pub inputs: u64,
    pub values: u64,
    pub derivatives: u64,
    pub stored: ScoreType,
}

// SAFETY: each has the layout of the struct of its name in a `.cu` file.
unsafe impl DeviceRepr for RecursionJob {}
// SAFETY: as above.
unsafe impl DeviceRepr for JoinerJob {}
// SAFETY: as above.
unsafe impl DeviceRepr for SwooshJob {}

/// Calls a method that is generic over the real and the stored type.
macro_rules! with_types {
    ($job:ident.$method:ident) => {
        match $job.stored {
            ScoreType::F32 => $job.$method::<f32, f32>(),
            ScoreType::F16 => $job.$method::<f32, f16>(),
            ScoreType::BF16 => $job.$method::<f32, bf16>(),
            ScoreType::F64 => $job.$method::<f64, f64>(),
        }
    };
}

/// The name of the kernel for the job's stored type.
macro_rules! kernel_name {
    ($name:literal, $job:ident) => {
        [
            concat!($name, "_f32"),
            concat!($name, "_f16"),
            concat!($name, "_bf16"),
            concat!($name, "_f64"),
        ][$job.stored as usize]
    };
}

impl RecursionJob {
    /// # Safety
    /// The addresses must be of distinct tensors of the right sizes on the queue's device, which stay
    /// there until the work is done, and the stream must be live. [`Grids::check`] must have passed.
    ///
    /// # Errors
    /// Fails on a CUDA error, or if a step has more nodes than a GPU's shared memory holds.
    pub unsafe fn run(&self, queue: Queue) -> Result<()> {
        let is_wide = self.stored == ScoreType::F64;
        // SAFETY: the caller guarantees what each of these needs.
        unsafe {
            let Some(gpu) = open(queue)? else {
                return if is_wide { self.run_here::<f64>() } else { self.run_here::<f32>() };
            };
            // Two rows of nodes, each with two reals.
            let (nodes, node_bytes) = (self.grids.symbols + 1, if is_wide { 32 } else { 16 });
            if nodes * node_bytes > gpu.max_shared_bytes() {
                let most = gpu.max_shared_bytes() / node_bytes - 1;
                return Err(
                    ScoreError::TooManySymbolsForGpu { symbols: self.grids.symbols, most }.into()
                );
            }
            let grid = Grid::new(count(self.grids.utterances)?, utterance_threads(nodes));
            let kernel =
                RECURSION.kernel(if is_wide { "transducer_f64" } else { "transducer_f32" });
            count(self.grids.frames + nodes)?;
            Ok(gpu.launch(
                &kernel,
                Grid { shared_bytes: (nodes * node_bytes) as u32, ..grid },
                self,
            )?)
        }
    }

    unsafe fn run_here<F: Float>(&self) -> Result<()> {
        let (grids, utterances) = (self.grids, self.grids.utterances);
        // SAFETY: as for `run`.
        unsafe {
            let is_wanted = self.posteriors.tokens | self.posteriors.blanks != 0;
            let posteriors = is_wanted.then(|| arcs_mut(grids, self.posteriors));
            let boundaries = input(self.boundaries, utterances);
            let found =
                recursion::run::<F>(grids, boundaries, arcs(grids, self.scores), posteriors)?;
            output(self.totals, utterances)
                .iter_mut()
                .zip(found)
                .for_each(|(out, it)| *out = F::of(it));
        }
        Ok(())
    }
}

impl JoinerJob {
    /// # Safety
    /// As for [`RecursionJob::run`], and [`Nodes::check`] must have passed.
    ///
    /// # Errors
    /// Fails on a CUDA error, or if there are too many rows or classes for a GPU.
    pub unsafe fn run(&self, queue: Queue) -> Result<()> {
        // SAFETY: the caller guarantees what each of these needs.
        unsafe {
            let Some(gpu) = open(queue)? else { return with_types!(self.run_here) };
            let name = match self.gradient {
                0 => kernel_name!("joiner_scores", self),
                _ => kernel_name!("joiner_gradient", self),
            };
            count(self.joiner.classes)?;
            let blocks = count(self.joiner.rows())?.div_ceil((THREADS / WARP) as u32);
            Ok(gpu.launch(&JOINER.kernel(name), Grid::new(blocks, THREADS as u32), self)?)
        }
    }

    unsafe fn run_here<F: Float, T: Stored<F>>(&self) -> Result<()> {
        let (joiner, grids, rows) = (self.joiner, self.joiner.grids, self.joiner.rows());
        // SAFETY: as for `run`.
        unsafe {
            let nodes = Nodes {
                joiner,
                boundaries: input(self.boundaries, grids.utterances),
                symbols: input(self.symbols, grids.utterances * grids.symbols),
                ranges: (self.ranges != 0).then(|| input(self.ranges, rows)),
            };
            let logits: &[T] = input(self.logits, rows * joiner.classes);
            if self.gradient == 0 {
                return nodes.score(
                    logits,
                    arcs_mut(grids, self.arcs),
                    output(self.summaries, rows),
                );
            }
            let (summaries, weights) =
                (input(self.summaries, rows), input(self.weights, grids.utterances));
            let gradient = output(self.gradient, logits.len());
            nodes.write_gradient(
                logits,
                summaries,
                arcs(grids, self.arcs),
                weights,
                self.clamp.into(),
                gradient,
            )
        }
    }
}

impl SwooshJob {
    /// # Safety
    /// As for [`RecursionJob::run`].
    ///
    /// # Errors
    /// Fails on a CUDA error.
    pub unsafe fn run(&self, queue: Queue) -> Result<()> {
        // SAFETY: the caller guarantees what each of these needs.
        unsafe {
            let Some(gpu) = open(queue)? else { return with_types!(self.run_here) };
            let grid = Grid::new(count(self.len.div_ceil(THREADS))?, THREADS as u32);
            Ok(gpu.launch(&SWOOSH.kernel(kernel_name!("swoosh", self)), grid, self)?)
        }
    }

    unsafe fn run_here<F: Float, T: Stored<F>>(&self) -> Result<()> {
        let Self { swoosh, len, inputs, values, derivatives, .. } = *self;
        // SAFETY: as for `run`.
        unsafe {
            swoosh.apply::<F, T>(input(inputs, len), output(values, len), output(derivatives, len))
        }
    }
}

unsafe fn open(queue: Queue) -> Result<Option<Gpu>> {
    // SAFETY: the caller guarantees that the stream is live.
    queue.map(|(ordinal, stream)| Ok(unsafe { Gpu::get(ordinal)?.on_stream(stream) })).transpose()
}

/// Kernels count with 32 bits.
fn count(len: usize) -> Result<u32, ScoreError> {
    i32::try_from(len).map(i32::cast_unsigned).map_err(|_| ScoreError::TooLargeForGpu)
}

/// PyTorch gives an empty tensor the address 0.
unsafe fn input<'a, T>(address: u64, len: usize) -> &'a [T] {
    // SAFETY: the caller guarantees that so many values are there.
    if address == 0 { &[] } else { unsafe { slice::from_raw_parts(address as *const T, len) } }
}

unsafe fn output<'a, T>(address: u64, len: usize) -> &'a mut [T] {
    if address == 0 {
        return &mut [];
    }
    // SAFETY: the caller guarantees that so many values are there, and that nothing else uses them.
    let values = unsafe { slice::from_raw_parts_mut(address as *mut T, len) };
    ask_for_huge_pages(values);
    values
}

unsafe fn arcs<'a, F>(grids: Grids, at: Arcs<u64>) -> Arcs<&'a [F]> {
    let (Arcs { tokens, blanks }, all) = (grids.arcs(), grids.utterances);
    // SAFETY: as for `input`.
    unsafe {
        Arcs { tokens: input(at.tokens, all * tokens), blanks: input(at.blanks, all * blanks) }
    }
}

unsafe fn arcs_mut<'a, F>(grids: Grids, at: Arcs<u64>) -> Arcs<&'a mut [F]> {
    let (Arcs { tokens, blanks }, all) = (grids.arcs(), grids.utterances);
    // SAFETY: as for `output`.
    unsafe {
        Arcs { tokens: output(at.tokens, all * tokens), blanks: output(at.blanks, all * blanks) }
    }
}
