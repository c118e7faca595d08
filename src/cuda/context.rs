//! Per-GPU state, which lives as long as the process.

use std::collections::hash_map::Entry;
use std::ffi::{CString, c_int};
use std::sync::{Mutex, PoisonError};

use foldhash::HashMap;

use super::device::{Attribute, PhysicalGpu};
use super::driver::{Driver, Handle, PoolProperties, call, query};
use super::in_use::InUse;
use super::pinned::PinnedRing;
use super::{CudaError, Kernel, Module, Result};

/// Freed memory up to this much is kept for the next batch. The default pool would release all of
/// it to the system at each synchronization.
const KEPT_BYTES: u64 = 256 << 20;

/// More than the static shared memory of any of our kernels.
const STATIC_SHARED_BYTES: usize = 1024;

/// A GPU's primary context, which PyTorch shares, with our kernels and our pool of memory.
pub(super) struct Context {
    pub(super) ordinal: usize,
    driver: &'static Driver,
    handle: Handle,
    /// Some virtual GPUs have no pools.
    pub(super) pool: Option<Handle>,
    /// The most dynamic shared memory that a block may have.
    pub(super) shared_bytes: usize,
    /// Keyed by the address of their `Module`.
    modules: Mutex<HashMap<usize, LoadedModule>>,
    pub(super) in_use: InUse,
    pub(super) pinned: PinnedRing,
}

struct LoadedModule {
    handle: Handle,
    functions: HashMap<&'static str, Handle>,
}

impl Context {
    pub(super) fn open(ordinal: usize) -> Result<Self> {
        let gpu = PhysicalGpu::get(ordinal)?;
        if let (major @ ..7, minor) = gpu.compute_capability()? {
            return Err(CudaError::OldGpu { ordinal, major, minor });
        }
        let shared_bytes = gpu.attribute(Attribute::MaxSharedMemoryPerBlockOptIn)? as usize;
        let mut context = Self {
            ordinal,
            driver: gpu.driver,
            // SAFETY: the driver has just given this device. The context is never released.
            handle: unsafe { query!(gpu.driver, cuDevicePrimaryCtxRetain(gpu.handle)) }?,
            pool: None,
            shared_bytes: shared_bytes.saturating_sub(STATIC_SHARED_BYTES),
            modules: Mutex::default(),
            in_use: InUse::default(),
            pinned: PinnedRing::default(),
        };
        if gpu.attribute(Attribute::MemoryPoolsSupported)? != 0 {
            context.pool = Some(context.enter(|driver| create_pool(driver, ordinal))?);
        }
        Ok(context)
    }

    /// Makes driver calls in this context. The thread's previous context is then restored, since
    /// PyTorch derives its current device from it.
    ///
    /// The calls are made in the relaxed capture mode. Otherwise work on our own stream, such as
    /// freeing a batch, would invalidate any CUDA graph that the process is capturing.
    pub(super) fn enter<T>(&self, calls: impl FnOnce(&Driver) -> Result<T>) -> Result<T> {
        const RELAXED: c_int = 2;
        let (driver, mut mode) = (self.driver, RELAXED);
        // SAFETY: our context is never released, and `previous` is the thread's own context, or
        // null.
        unsafe {
            let previous: Handle = query!(driver, cuCtxGetCurrent())?;
            let switch_to = |context| match previous == self.handle {
                true => Ok(()),
                false => call!(driver, cuCtxSetCurrent(context)),
            };
            let mut exchange_mode = || call!(driver, cuThreadExchangeStreamCaptureMode(&mut mode));
            switch_to(self.handle)?;
            let result = exchange_mode().and_then(|()| {
                let result = calls(driver);
                exchange_mode().and(result)
            });
            switch_to(previous).and(result)
        }
    }

    /// Loads `kernel` if it is new. This context must be current.
    pub(super) fn function(&self, kernel: &Kernel) -> Result<Handle> {
        const MAX_DYNAMIC_SHARED_BYTES: c_int = 8;
        let (driver, c_string) = (self.driver, |text| CString::new(text).unwrap_or_default());
        let mut modules = self.modules.lock().unwrap_or_else(PoisonError::into_inner);
        let module = match modules.entry(std::ptr::from_ref::<Module>(kernel.module).addr()) {
            Entry::Occupied(module) => module.into_mut(),
            Entry::Vacant(slot) => {
                let ptx = c_string(kernel.module.ptx);
                // SAFETY: the image is a C string.
                let handle = unsafe { query!(driver, cuModuleLoadData(ptx.as_ptr())) }?;
                slot.insert(LoadedModule { handle, functions: HashMap::default() })
            }
        };
        if let Some(&function) = module.functions.get(kernel.name) {
            return Ok(function);
        }
        let (name, bytes) = (c_string(kernel.name), self.shared_bytes as c_int);
        // SAFETY: the name is a C string, and the module is never unloaded.
        unsafe {
            let function = query!(driver, cuModuleGetFunction(module.handle, name.as_ptr()))?;
            call!(driver, cuFuncSetAttribute(function, MAX_DYNAMIC_SHARED_BYTES, bytes))?;
            module.functions.insert(kernel.name, function);
            Ok(function)
        }
    }
}

fn create_pool(driver: &Driver, ordinal: usize) -> Result<Handle> {
    const PINNED: c_int = 1;
    const ON_DEVICE: c_int = 1;
    const RELEASE_THRESHOLD: c_int = 4;
    let properties = PoolProperties {
        allocation_type: PINNED,
        handle_types: 0,
        location_type: ON_DEVICE,
        location: ordinal as c_int,
        reserved: [0; 9],
    };
    let kept = KEPT_BYTES;
    // SAFETY: the pointers are to live values, and the threshold is a 64-bit integer.
    unsafe {
        let pool = query!(driver, cuMemPoolCreate(&properties))?;
        call!(driver, cuMemPoolSetAttribute(pool, RELEASE_THRESHOLD, (&raw const kept).cast()))?;
        Ok(pool)
    }
}
