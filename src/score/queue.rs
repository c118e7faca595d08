//! Where a job on a caller's tensors runs, and how either device reaches those.

use std::slice;

use super::ScoreError;
use crate::Result;
use crate::cuda::WARP;
use crate::cuda::{Gpu, Grid};
use crate::memory::ask_for_huge_pages;

/// Those of a block.
pub(crate) const THREADS: usize = 256;

/// The CPU, or a stream of a GPU.
#[derive(Clone, Copy)]
#[allow(missing_debug_implementations, reason = "it holds only the driver's handles")]
pub struct Queue(pub(crate) Option<Gpu>);

impl Queue {
    /// Work is done at once, on the CPU's threads.
    pub const CPU: Self = Self(None);

    /// # Safety
    /// `stream` must be 0 or a `CUstream` of that GPU's primary context, and outlive the queue.
    ///
    /// # Errors
    /// Fails if the GPU is not usable.
    pub unsafe fn on_gpu(ordinal: usize, stream: usize) -> Result<Self> {
        // SAFETY: the caller guarantees that the stream is live.
        Ok(Self(Some(unsafe { Gpu::get(ordinal)?.on_stream(stream) })))
    }

    /// Whether this is a GPU's.
    pub fn is_on_gpu(self) -> bool {
        self.0.is_some()
    }

    /// Whether work is being recorded in a CUDA graph, so that none of its results can be read.
    ///
    /// # Errors
    /// Fails on a CUDA error.
    pub fn is_capturing(self) -> Result<bool> {
        Ok(self.0.map_or(Ok(false), |gpu| gpu.is_capturing())?)
    }

    /// Copies bytes from the host, with no wait for the work before it. A CUDA graph keeps them.
    ///
    /// # Safety
    /// `to` must be the address of as many bytes on this queue's device.
    ///
    /// # Errors
    /// Fails on a CUDA error.
    pub unsafe fn upload(self, bytes: &[u8], to: u64) -> Result<()> {
        // SAFETY: the caller guarantees the size.
        unsafe {
            match self.0 {
                Some(gpu) => gpu.upload(bytes, crate::cuda::Address::foreign(to))?,
                None => output(to, bytes.len()).copy_from_slice(bytes),
            }
        }
        Ok(())
    }
}

/// Calls a method that is generic over the real and the stored type.
macro_rules! with_types {
    ($stored:expr, $job:ident.$method:ident($($argument:expr),*)) => {
        match $stored {
            ScoreType::F32 => $job.$method::<f32, f32>($($argument),*),
            ScoreType::F16 => $job.$method::<f32, half::f16>($($argument),*),
            ScoreType::BF16 => $job.$method::<f32, half::bf16>($($argument),*),
            ScoreType::F64 => $job.$method::<f64, f64>($($argument),*),
        }
    };
}

/// Calls a method that is generic over the real.
macro_rules! with_real {
    ($stored:expr, $job:ident.$method:ident($($argument:expr),*)) => {
        match $stored {
            ScoreType::F64 => $job.$method::<f64>($($argument),*),
            _ => $job.$method::<f32>($($argument),*),
        }
    };
}

/// The kernel of a module for a stored type, as `KERNELS_FOR_ALL_TYPES` of scores.cuh names it.
macro_rules! kernel {
    ($module:ident, $name:literal, $stored:expr) => {
        &$module.kernel(match $stored {
            ScoreType::F32 => concat!($name, "_f32"),
            ScoreType::F16 => concat!($name, "_f16"),
            ScoreType::BF16 => concat!($name, "_bf16"),
            ScoreType::F64 => concat!($name, "_f64"),
        })
    };
}

pub(crate) use {kernel, with_real, with_types};

/// Kernels count with 32 bits.
pub(super) fn count(len: usize) -> Result<u32, ScoreError> {
    i32::try_from(len).map(i32::cast_unsigned).map_err(|_| ScoreError::TooLargeForGpu)
}

pub(crate) fn block_for_each(len: usize) -> Result<Grid, ScoreError> {
    Ok(Grid::new(count(len)?, THREADS as u32))
}

pub(super) fn warp_for_each(len: usize) -> Result<Grid, ScoreError> {
    block_for_each((count(len)? as usize).div_ceil(THREADS / WARP))
}

pub(super) fn thread_for_each(len: usize) -> Result<Grid, ScoreError> {
    block_for_each((count(len)? as usize).div_ceil(THREADS))
}

/// PyTorch gives an empty tensor the address 0.
pub(crate) unsafe fn input<'a, T>(address: u64, len: usize) -> &'a [T] {
    // SAFETY: the caller guarantees that so many values are there.
    if address == 0 { &[] } else { unsafe { slice::from_raw_parts(address as *const T, len) } }
}

pub(crate) unsafe fn output<'a, T>(address: u64, len: usize) -> &'a mut [T] {
    if address == 0 {
        return &mut [];
    }
    // SAFETY: the caller guarantees that so many values are there, and that nothing else uses them.
    let values = unsafe { slice::from_raw_parts_mut(address as *mut T, len) };
    ask_for_huge_pages(values);
    values
}
