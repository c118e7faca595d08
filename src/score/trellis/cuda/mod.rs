//! Scores on a GPU, and what the kernels of loss and alignment share.

mod workspace;

use std::fmt;
use std::marker::PhantomData;

pub(in crate::score) use workspace::{Part, Workspace};

use super::emissions::{Emissions, Shape};
use crate::cuda::{Address, Buffer, Gpu, WARP};
use crate::score::error::ScoreError;
use crate::score::score_type::ScoreType;
use crate::simd::float::Float;
use crate::{Device, Result};

/// `MAX_THREADS` of checkpointing.cuh: the most that a kernel with a block for each utterance takes.
pub(in crate::score) const MAX_THREADS: usize = 512;

/// [`Emissions`] in memory that another library, such as PyTorch, holds on a GPU.
///
/// All work on them is queued on the caller's stream. The graphs may be on any device.
#[derive(Clone)]
pub struct CudaEmissions<F> {
    pub(in crate::score) gpu: Gpu,
    address: u64,
    pub(in crate::score) shape: Shape,
    strides: [usize; 3],
    pub(in crate::score) stored: ScoreType,
    score: PhantomData<F>,
}

impl<F> fmt::Debug for CudaEmissions<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CudaEmissions")
            .field("device", &self.gpu.device())
            .field("shape", &self.shape.dimensions())
            .field("lengths", &self.shape.lengths)
            .finish_non_exhaustive()
    }
}

/// A 16-bit type in which scores may be stored on a GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum HalfPrecision {
    /// IEEE 754 binary16.
    Float16,
    /// The upper half of an `f32`.
    BFloat16,
}

/// `Scores` of scores.cuh.
#[derive(Clone, Copy)]
#[repr(C)]
pub(in crate::score) struct ScoresJob {
    address: Address<u8>,
    strides: [u64; 3],
    utterances: u32,
    frames: u32,
    classes: u32,
    stored: ScoreType,
}

impl<F: Float> CudaEmissions<F> {
    /// Views the array at `address`, whose axes of utterances, frames and classes have `strides`,
    /// counted in scores.
    ///
    /// # Safety
    /// The array must be on `device`, and stay there until the work on it is done. `stream` must be
    /// 0 or a `CUstream` of the device's primary context that outlives this view and its losses.
    ///
    /// # Errors
    /// Fails if `device` is not a usable GPU, or if there are no classes.
    pub unsafe fn new(
        device: Device,
        stream: usize,
        address: u64,
        shape: [usize; 3],
        strides: [usize; 3],
    ) -> Result<Self> {
        let Device::Cuda(ordinal) = device else { return Err(ScoreError::NotCuda(device).into()) };
        // SAFETY: the caller guarantees that the stream is valid.
        let gpu = unsafe { Gpu::get(ordinal)?.on_stream(stream) };
        let stored =
            if size_of::<F>() == size_of::<f64>() { ScoreType::F64 } else { ScoreType::F32 };
        Ok(Self { gpu, address, shape: Shape::new(shape)?, strides, stored, score: PhantomData })
    }

    /// Sets the number of valid frames of each utterance.
    ///
    /// # Errors
    /// As for [`Emissions::with_lengths`].
    pub fn with_lengths(mut self, lengths: &[usize]) -> Result<Self> {
        self.shape.shorten(lengths)?;
        Ok(self)
    }

    /// Kernels index frames and classes with 32 bits.
    pub(in crate::score) fn check_size(&self) -> Result<(), ScoreError> {
        let frames = self.shape.lengths.len().saturating_mul(self.shape.frames.max(2));
        match frames.max(self.shape.classes) <= i32::MAX as usize {
            true => Ok(()),
            false => Err(ScoreError::TooLargeForGpu),
        }
    }

    /// The size must have been checked.
    pub(in crate::score) fn job(&self) -> ScoresJob {
        ScoresJob {
            // SAFETY: the caller of `new` guaranteed that the address is valid.
            address: unsafe { Address::foreign(self.address) },
            strides: self.strides.map(|stride| stride as u64),
            utterances: self.shape.lengths.len() as u32,
            frames: self.shape.frames as u32,
            classes: self.shape.classes as u32,
            stored: self.stored,
        }
    }
}

impl CudaEmissions<f32> {
    /// Declares that the array holds 16-bit values, and that its strides count those. They are read
    /// in place and scored in `f32`. Losses and their weights are `f32`, and the gradient has the
    /// 16-bit type.
    #[must_use]
    pub fn stored_as(self, precision: HalfPrecision) -> Self {
        let stored = match precision {
            HalfPrecision::Float16 => ScoreType::F16,
            HalfPrecision::BFloat16 => ScoreType::BF16,
        };
        Self { stored, ..self }
    }
}

/// The block size for a kernel with one block for each utterance, which could keep `useful` threads
/// busy.
pub(in crate::score) fn utterance_threads(useful: usize) -> u32 {
    useful.clamp(1, MAX_THREADS).next_multiple_of(WARP) as u32
}

/// The shared memory for `with_rows` of checkpointing.cuh: enough for the largest of `rows` that fits twice.
pub(in crate::score) fn shared_bytes_for_rows(gpu: &Gpu, rows: impl Iterator<Item = usize>) -> u32 {
    let fitting = rows.map(|row| 2 * row).filter(|&bytes| bytes <= gpu.max_shared_bytes());
    fitting.max().unwrap_or(0) as u32
}

/// A copy of host scores on a GPU.
pub(in crate::score) struct UploadedScores<F> {
    pub(in crate::score) view: CudaEmissions<F>,
    _scores: Buffer<F>,
}

impl<F: Float> UploadedScores<F> {
    pub(in crate::score) fn new(ordinal: usize, emissions: &Emissions<'_, F>) -> Result<Self> {
        let gpu = Gpu::get(ordinal)?;
        let shape @ [_, frames, classes] = emissions.shape();
        let (mut dense, mut scratch) = (Vec::with_capacity(emissions.shape.size()), Vec::new());
        for (utterance, &length) in emissions.lengths().iter().enumerate() {
            (0..length)
                .for_each(|frame| dense.extend(emissions.frame(utterance, frame, &mut scratch)));
            dense.resize((utterance + 1) * frames * classes, F::default());
        }
        let scores = Buffer::upload(gpu, &dense)?;
        let (address, strides) = (scores.address().get(), [frames * classes, classes, 1]);
        // SAFETY: the buffer lives as long as the view, which is moved to the buffer's stream.
        let view = unsafe { CudaEmissions::new(gpu.device(), 0, address, shape, strides) }?;
        let view = CudaEmissions { gpu: *gpu, ..view.with_lengths(emissions.lengths())? };
        Ok(Self { view, _scores: scores })
    }
}
