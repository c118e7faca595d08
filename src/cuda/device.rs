//! Naming and finding devices.

use std::ffi::{CStr, c_int};
use std::fmt;
use std::str::FromStr;

use super::driver::{Driver, call, query};
use super::{CudaError, Result};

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

/// Starts the driver.
fn count_gpus() -> Result<usize> {
    let driver = Driver::get()?;
    // SAFETY: neither call has a precondition.
    match unsafe { call!(driver, cuInit(0)).and_then(|()| query!(driver, cuDeviceGetCount())) }? {
        ..=0 => Err(CudaError::NoGpu),
        count => Ok(count as usize),
    }
}

/// It does not start the driver, which a process that is about to fork must not do.
fn current_ordinal() -> Result<usize> {
    let driver = Driver::get()?;
    // SAFETY: with no current context, the call only fails.
    Ok(unsafe { query!(driver, cuCtxGetDevice()) }? as usize)
}

/// Values of `CUdevice_attribute`.
pub(super) enum Attribute {
    ComputeCapabilityMajor = 75,
    ComputeCapabilityMinor = 76,
    MaxSharedMemoryPerBlockOptIn = 97,
    MemoryPoolsSupported = 115,
}

/// A GPU that can be queried without a context, which would take memory on it.
pub(super) struct PhysicalGpu {
    pub(super) driver: &'static Driver,
    pub(super) handle: c_int,
    ordinal: usize,
}

impl PhysicalGpu {
    pub(super) fn get(ordinal: usize) -> Result<Self> {
        let (driver, count) = (Driver::get()?, count_gpus()?);
        if ordinal >= count {
            return Err(CudaError::NoSuchGpu { ordinal, count });
        }
        // SAFETY: the driver has been started.
        let handle = unsafe { query!(driver, cuDeviceGet(ordinal as c_int)) }?;
        Ok(Self { driver, handle, ordinal })
    }

    pub(super) fn attribute(&self, attribute: Attribute) -> Result<c_int> {
        // SAFETY: the driver gave this handle.
        unsafe { query!(self.driver, cuDeviceGetAttribute(attribute as c_int, self.handle)) }
    }

    pub(super) fn compute_capability(&self) -> Result<(i32, i32)> {
        let major = self.attribute(Attribute::ComputeCapabilityMajor)?;
        Ok((major, self.attribute(Attribute::ComputeCapabilityMinor)?))
    }

    fn describe(&self) -> Result<GpuInfo> {
        let mut name = [0_u8; 256];
        let (start, capacity) = (name.as_mut_ptr().cast(), name.len() as c_int);
        // SAFETY: the driver gave this handle, and writes at most `capacity` bytes of the name.
        let memory = unsafe {
            call!(self.driver, cuDeviceGetName(start, capacity, self.handle))?;
            query!(self.driver, cuDeviceTotalMem_v2(self.handle))?
        };
        Ok(GpuInfo {
            device: Device::Cuda(self.ordinal),
            name: CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into(),
            compute_capability: self.compute_capability()?,
            memory,
        })
    }
}
