//! The CUDA driver, through cudarc: devices, buffers and launches. It knows nothing of speech.
//!
//! The driver is loaded when first needed, so the library builds and runs without one. This uses
//! cudarc's `result` layer, since its safe layer leaves its own context current, and cannot allocate
//! from a pool of ours.

mod address;
mod buffer;
mod context;
mod copy;
mod device;
mod error;
mod event;
mod gpu;
mod in_use;
mod kernel;
mod per_gpu;
mod pinned;

pub(crate) use address::{Address, DeviceRepr};
pub(crate) use buffer::Buffer;
pub use device::{Device, GpuInfo, gpus};
pub use error::CudaError;
pub(crate) use event::Event;
pub(crate) use gpu::Gpu;
pub use gpu::waits;
pub(crate) use kernel::{Grid, Kernel, Module, WARP, module};

type Result<T, E = CudaError> = std::result::Result<T, E>;
