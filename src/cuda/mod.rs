//! The CUDA driver: devices, buffers and launches.
//!
//! The driver is loaded when first needed, so the library builds and runs without one.

mod buffer;
mod context;
mod device;
mod error;
mod gpu;

pub(crate) use buffer::{Address, Buffer};
pub use device::{Device, GpuInfo, gpus};
pub use error::CudaError;
pub(crate) use gpu::{Gpu, Kernel};

type Result<T, E = CudaError> = std::result::Result<T, E>;
