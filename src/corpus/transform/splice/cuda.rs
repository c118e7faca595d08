//! Launches the kernels of splice.cu.

use std::fmt;

use super::Splice;
use crate::corpus::{Matrix, Real};
use crate::cuda::{Address, Buffer, DeviceRepr, Gpu, Grid, Kernel, Module, module};
use crate::{Device, Result};

static MODULE: Module = module!("corpus_transform_splice_splice");
const SPLICE_32: Kernel = MODULE.kernel("splice_32");
const SPLICE_64: Kernel = MODULE.kernel("splice_64");
const THREADS: u32 = 256;
/// Enough to fill any GPU.
const MAX_BLOCKS: usize = 1024;

/// `SpliceJob` of splice.cu, which explains the fields.
#[repr(C)]
struct Job<T> {
    input: Address<T>,
    output: Address<T>,
    values: u64,
    rows: u64,
    trim: u64,
    cols: u32,
    left: u32,
    window: u32,
    rearrange: u32,
    blocks: u32,
}

// SAFETY: `Job` is `repr(C)` plain data.
unsafe impl<T> DeviceRepr for Job<T> {}

/// A [`Matrix`] in the memory of a GPU.
#[doc(hidden)]
pub struct GpuMatrix<T> {
    device: Device,
    rows: usize,
    cols: usize,
    data: Buffer<T>,
}

impl<T> fmt::Debug for GpuMatrix<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GpuMatrix")
            .field("device", &self.device)
            .field("rows", &self.rows)
            .field("cols", &self.cols)
            .finish_non_exhaustive()
    }
}

impl<T: Real> GpuMatrix<T> {
    /// The GPU that holds it.
    pub fn device(&self) -> Device {
        self.device
    }

    /// The number of frames.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The number of values in a frame.
    pub fn cols(&self) -> usize {
        self.cols
    }

    /// The address of the values in the GPU's primary context, valid while this matrix lives.
    pub fn address(&self) -> u64 {
        self.data.address().get()
    }

    /// Copies it to the host.
    ///
    /// # Errors
    /// Fails if the CUDA driver reports an error.
    pub fn download(&self) -> Result<Matrix<T>> {
        Ok(Matrix::from_parts(self.rows, self.cols, self.data.download(0..self.data.len())?))
    }
}

impl Splice {
    /// Uploads `matrix` to the GPU with this ordinal and splices it there, so that each frame
    /// crosses the bus once.
    ///
    /// # Errors
    /// Fails as [`output_shape`](Self::output_shape) does, if the GPU is not available, or on a
    /// CUDA error such as running out of memory.
    #[doc(hidden)]
    pub fn apply_on_gpu<T: Real>(
        &self,
        matrix: &Matrix<T>,
        ordinal: usize,
    ) -> Result<GpuMatrix<T>> {
        let (rows, cols) = self.output_shape(matrix.rows(), matrix.cols())?;
        let gpu = Gpu::get(ordinal)?;
        let blocks = (rows * cols).div_ceil(THREADS as usize).clamp(1, MAX_BLOCKS) as u32;
        let kernel = if size_of::<T>() == size_of::<u32>() { &SPLICE_32 } else { &SPLICE_64 };
        let input = Buffer::upload(gpu, matrix.data())?;
        // SAFETY: the kernel writes all `values` of the output and reads only rows that exist.
        // `output_shape` has checked that the widths fit, and `Job` mirrors its argument.
        unsafe {
            let data = Buffer::uninit(gpu, rows * cols)?;
            let job = Job {
                input: input.address(),
                output: data.address(),
                values: data.len() as u64,
                rows: matrix.rows() as u64,
                trim: self.trim as u64,
                cols: matrix.cols() as u32,
                left: self.left as u32,
                window: self.window() as u32,
                rearrange: self.rearrange.into(),
                blocks,
            };
            gpu.launch(kernel, Grid::new(blocks, THREADS), &job)?;
            gpu.wait()?;
            Ok(GpuMatrix { device: gpu.device(), rows, cols, data })
        }
    }
}
