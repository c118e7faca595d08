//! Naming and finding devices.

use std::ffi::c_int;
use std::fmt;
use std::str::FromStr;
use std::sync::LazyLock;

use cudarc::driver::result::{self as driver, device};
use cudarc::driver::sys::{self, CUdevice, CUdevice_attribute as Attribute};

use super::{CudaError, Result};

/// The CUDA version whose PTX the kernels are committed in, as the driver numbers it.
const OLDEST_VERSION: c_int = 11_070;

/// The device that stores a batch and computes on it. It parses from `cpu`, `cuda:N` or `cuda`,
/// which is the thread's current GPU, or the first if it has none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Device {
    /// Host memory.
    #[default]
    Cpu,
    /// The GPU with this ordinal. If it is not usable, that is an error: there is no fallback to
    /// the CPU.
    Cuda(usize),
}

impl FromStr for Device {
    type Err = CudaError;

    fn from_str(name: &str) -> Result<Self> {
        match name.split_once(':') {
            None if name == "cpu" => Ok(Self::Cpu),
            None if name == "cuda" => Ok(Self::Cuda(current_ordinal().unwrap_or(0))),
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
    /// The device that selects this GPU.
    pub device: Device,
    /// The product name.
    pub name: String,
    /// The major and minor compute capability.
    pub compute_capability: (i32, i32),
    /// Its memory in bytes.
    pub memory: usize,
}

/// Lists the GPUs. On success there is at least one.
///
/// # Errors
/// Fails if there is no NVIDIA driver, if it is older than CUDA 11.7, if it finds no GPU, or if a
/// driver call fails.
pub fn gpus() -> Result<Vec<GpuInfo>> {
    (0..count_gpus()?).map(|ordinal| PhysicalGpu::get(ordinal)?.describe()).collect()
}

/// Loads the driver, but does not start it. This comes before any other call of cudarc, which panics
/// if the library or a function is missing.
pub(super) fn driver_version() -> Result<c_int> {
    static VERSION: LazyLock<Result<c_int>> = LazyLock::new(|| {
        let mut version = 0;
        // SAFETY: this loads the system's driver, whose initialisers we have to trust.
        unsafe {
            if !sys::is_culib_present() {
                return Err(CudaError::NoDriver);
            } else if sys::culib().get::<fn()>("cuDriverGetVersion").is_err() {
                return Err(CudaError::StubLibrary);
            }
            sys::cuDriverGetVersion(&mut version).result()?;
        }
        match version {
            OLDEST_VERSION.. => Ok(version),
            _ => Err(CudaError::OldDriver { major: version / 1000, minor: version % 1000 / 10 }),
        }
    });
    VERSION.clone()
}

/// Starts the driver.
fn count_gpus() -> Result<usize> {
    driver_version()?;
    match driver::init().and_then(|()| device::get_count())? {
        ..=0 => Err(CudaError::NoGpu),
        count => Ok(count as usize),
    }
}

/// It does not start the driver, which a process that is about to fork must not do.
fn current_ordinal() -> Result<usize> {
    driver_version()?;
    let mut ordinal = 0;
    // SAFETY: with no current context, the call only fails.
    unsafe { sys::cuCtxGetDevice(&mut ordinal) }.result()?;
    Ok(ordinal as usize)
}

/// A GPU that can be queried without a context, which would take memory on it.
pub(super) struct PhysicalGpu {
    pub(super) handle: CUdevice,
    ordinal: usize,
}

impl PhysicalGpu {
    pub(super) fn get(ordinal: usize) -> Result<Self> {
        match count_gpus()? {
            count if ordinal >= count => Err(CudaError::NoSuchGpu { ordinal, count }),
            _ => Ok(Self { handle: device::get(ordinal as c_int)?, ordinal }),
        }
    }

    pub(super) fn attribute(&self, attribute: Attribute) -> Result<c_int> {
        // SAFETY: the driver gave this handle.
        Ok(unsafe { device::get_attribute(self.handle, attribute) }?)
    }

    pub(super) fn compute_capability(&self) -> Result<(i32, i32)> {
        let major = self.attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
        Ok((major, self.attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?))
    }

    fn describe(&self) -> Result<GpuInfo> {
        Ok(GpuInfo {
            device: Device::Cuda(self.ordinal),
            name: device::get_name(self.handle)?,
            compute_capability: self.compute_capability()?,
            // SAFETY: the driver gave this handle.
            memory: unsafe { device::total_mem(self.handle) }?,
        })
    }
}
