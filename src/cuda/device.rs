//! Naming and finding devices.

use std::fmt;
use std::str::FromStr;

use cudarc::driver::sys::{self, CUdevice_attribute as Attribute, CUresult};
use cudarc::driver::{DriverError, result as driver};

use super::error::driver_error;
use super::{CudaError, Result};

/// The CUDA version whose PTX the kernels are committed in, as the driver numbers it.
const OLDEST_DRIVER: i32 = 11_070;

/// Where a batch lies and where work on it is done. It parses from `cpu`, `cuda` or `cuda:N`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Device {
    /// Host memory.
    #[default]
    Cpu,
    /// The GPU with this ordinal. If it is not usable, that is an error, never a run on the CPU.
    Cuda(usize),
}

impl FromStr for Device {
    type Err = CudaError;

    fn from_str(name: &str) -> Result<Self> {
        match name.split_once(':') {
            None if name == "cpu" => Ok(Self::Cpu),
            None if name == "cuda" => Ok(Self::Cuda(0)),
            Some(("cuda", n)) => n.parse().map(Self::Cuda).map_err(|_| CudaError::BadName),
            _ => Err(CudaError::BadName),
        }
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cpu => f.write_str("cpu"),
            Self::Cuda(ordinal) => write!(f, "cuda:{ordinal}"),
        }
    }
}

/// What the driver says about a GPU.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct GpuInfo {
    /// How to ask for it.
    pub device: Device,
    /// The product name.
    pub name: String,
    /// The major and minor compute capability.
    pub compute_capability: (i32, i32),
    /// Its memory in bytes.
    pub memory: usize,
}

/// Lists the GPUs, of which there is at least one, or says why CUDA is not usable.
pub fn gpus() -> Result<Vec<GpuInfo>> {
    (0..count_gpus()?).map(|ordinal| describe(ordinal).map_err(driver_error)).collect()
}

/// Starts the driver. Every other call into it comes after this one, since cudarc panics if the
/// library is missing.
pub(super) fn count_gpus() -> Result<usize> {
    // SAFETY: this loads the system's driver library, whose initialisers we have to trust.
    if !unsafe { sys::is_culib_present() } {
        return Err(CudaError::NoDriver);
    }
    let mut version = 0;
    // SAFETY: the pointer is to a live integer.
    unsafe { sys::cuDriverGetVersion(&mut version) }.result().map_err(driver_error)?;
    if version < OLDEST_DRIVER {
        return Err(CudaError::OldDriver { major: version / 1000, minor: version % 1000 / 10 });
    }
    match driver::init().and_then(|()| driver::device::get_count()) {
        Ok(..=0) | Err(DriverError(CUresult::CUDA_ERROR_NO_DEVICE)) => Err(CudaError::NoGpu),
        Ok(count) => Ok(count as usize),
        Err(error) => Err(driver_error(error)),
    }
}

/// Asks without making a context, which would take memory on the GPU.
pub(super) fn describe(ordinal: usize) -> Result<GpuInfo, DriverError> {
    let handle = driver::device::get(ordinal as i32)?;
    // SAFETY: the driver has just given this handle.
    let attribute = |attribute| unsafe { driver::device::get_attribute(handle, attribute) };
    Ok(GpuInfo {
        device: Device::Cuda(ordinal),
        name: driver::device::get_name(handle)?,
        compute_capability: (
            attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?,
            attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
        ),
        // SAFETY: as above.
        memory: unsafe { driver::device::total_mem(handle) }?,
    })
}
