//! What is kept for each GPU for as long as the process lives.

use std::collections::hash_map::Entry;
use std::ffi::CString;
use std::ptr;
use std::sync::{Mutex, PoisonError};

use cudarc::driver::sys::{self, CUdevice_attribute as Attribute};
use cudarc::driver::{DriverError, result as driver};
use foldhash::HashMap;

use super::device::{count_gpus, describe};
use super::error::driver_error;
use super::{CudaError, Kernel, Result};

/// Freed memory up to this much is kept for the next batch. The default pool would hand all of it back
/// to the system at each wait.
const KEPT_BYTES: u64 = 256 << 20;

/// A GPU's primary context, which PyTorch shares, with our kernels and our pool of memory.
pub(super) struct Context {
    pub(super) ordinal: usize,
    handle: sys::CUcontext,
    /// Some virtual GPUs have no pools.
    pub(super) pool: Option<sys::CUmemoryPool>,
    functions: Mutex<HashMap<&'static str, sys::CUfunction>>,
}

// SAFETY: the driver's handles may be used from any thread.
unsafe impl Sync for Context {}

impl Context {
    pub(super) fn open(ordinal: usize) -> Result<Self> {
        let count = count_gpus()?;
        if ordinal >= count {
            return Err(CudaError::NoSuchGpu { ordinal, count });
        }
        if let (major @ ..7, minor) = describe(ordinal).map_err(driver_error)?.compute_capability {
            return Err(CudaError::OldGpu { ordinal, major, minor });
        }
        let device = driver::device::get(ordinal as i32).map_err(driver_error)?;
        // SAFETY: the driver has just given this device. The context is never released.
        let handle = unsafe { driver::primary_ctx::retain(device) }.map_err(driver_error)?;
        let context = Self { ordinal, handle, pool: None, functions: Mutex::default() };
        Ok(Self { pool: context.enter(|| create_pool(device, ordinal))?, ..context })
    }

    /// Makes driver calls in this context. The thread then gets its own context back, since that is
    /// how PyTorch knows its current device.
    pub(super) fn enter<T>(&self, calls: impl FnOnce() -> Result<T, DriverError>) -> Result<T> {
        let switch = || {
            let previous = driver::ctx::get_current()?.unwrap_or(ptr::null_mut());
            if previous == self.handle {
                return calls();
            }
            // SAFETY: our context lives for ever, and the other is the thread's own, or none.
            let set = |context| unsafe { driver::ctx::set_current(context) };
            set(self.handle)?;
            let result = calls();
            set(previous).and(result)
        };
        switch().map_err(driver_error)
    }

    /// Loads `kernel` if it is new. This context must be current.
    pub(super) fn function(&self, kernel: &Kernel) -> Result<sys::CUfunction, DriverError> {
        match self.functions.lock().unwrap_or_else(PoisonError::into_inner).entry(kernel.name) {
            Entry::Occupied(function) => Ok(*function.get()),
            Entry::Vacant(slot) => {
                let [ptx, name] =
                    [kernel.ptx, kernel.name].map(|text| CString::new(text).unwrap_or_default());
                // SAFETY: the image is a C string, and the module is never unloaded.
                let function = unsafe {
                    driver::module::get_function(
                        driver::module::load_data(ptx.as_ptr().cast())?,
                        name,
                    )
                };
                Ok(*slot.insert(function?))
            }
        }
    }
}

fn create_pool(
    device: sys::CUdevice,
    ordinal: usize,
) -> Result<Option<sys::CUmemoryPool>, DriverError> {
    let (mut pool, mut kept) = (ptr::null_mut(), KEPT_BYTES);
    // SAFETY: the device is valid, all zeros are valid properties, the pointers are to live values,
    // and the threshold is a 64-bit integer.
    unsafe {
        if driver::device::get_attribute(
            device,
            Attribute::CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED,
        )? == 0
        {
            return Ok(None);
        }
        let mut properties: sys::CUmemPoolProps = std::mem::zeroed();
        properties.allocType = sys::CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED;
        properties.location.type_ = sys::CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE;
        properties.location.id = ordinal as i32;
        sys::cuMemPoolCreate(&mut pool, &properties).result()?;
        let threshold = sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
        sys::cuMemPoolSetAttribute(pool, threshold, (&raw mut kept).cast()).result()?;
    }
    Ok(Some(pool))
}
