//! The CUDA driver: devices, buffers and launches.
//!
//! The driver is loaded when first needed, so the library builds and runs without one.

mod buffer;
mod context;
mod copy;
mod device;
mod driver;
mod error;
mod event;
mod gpu;
mod in_use;
mod pinned;

pub(crate) use buffer::{Address, Buffer, DeviceRepr};
pub use device::{Device, GpuInfo, gpus};
pub use error::CudaError;
pub(crate) use event::Event;
pub use gpu::waits;
pub(crate) use gpu::{Gpu, Grid, Kernel, Module, module};

type Result<T, E = CudaError> = std::result::Result<T, E>;
