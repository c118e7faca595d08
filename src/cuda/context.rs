//! A GPU's primary context, with our kernels and our pool of memory.

use std::collections::hash_map::Entry;
use std::ffi::{CString, c_int};
use std::sync::{Mutex, PoisonError};
use std::{mem, ptr};

use cudarc::driver::DriverError;
use cudarc::driver::result::{ctx, function, mem_pool, module, primary_ctx};
use cudarc::driver::sys::{
    self, CUcontext, CUdevice_attribute, CUfunction, CUmemoryPool, CUmodule,
};
use foldhash::HashMap;

use super::device::PhysicalGpu;
use super::{CudaError, Kernel, Module, Result};

/// Freed memory up to this much is kept for the next batch. The default pool would release all of
/// it to the system at each synchronization.
const KEPT_BYTES: u64 = 256 << 20;

/// More than the static shared memory of any of our kernels.
const STATIC_SHARED_BYTES: usize = 1024;

/// One of the driver's opaque pointers.
#[derive(Clone, Copy)]
pub(super) struct Handle<T>(pub(super) T);

// SAFETY: the driver's calls are thread-safe, and nothing else follows a handle.
unsafe impl<T> Send for Handle<*mut T> {}
// SAFETY: as above.
unsafe impl<T> Sync for Handle<*mut T> {}

/// The context that PyTorch shares. It is never released.
pub(super) struct Context {
    pub(super) ordinal: usize,
    handle: Handle<CUcontext>,
    /// Some virtual GPUs have no pools.
    pub(super) pool: Option<Handle<CUmemoryPool>>,
    /// The most dynamic shared memory that a block may have.
    pub(super) shared_bytes: usize,
    /// Keyed by the address of their `Module`.
    modules: Mutex<HashMap<usize, LoadedModule>>,
}

struct LoadedModule {
    handle: Handle<CUmodule>,
    functions: HashMap<&'static str, Handle<CUfunction>>,
}

impl Context {
    pub(super) fn open(ordinal: usize) -> Result<Self> {
        use CUdevice_attribute::*;
        let gpu = PhysicalGpu::get(ordinal)?;
        if let (major @ ..7, minor) = gpu.compute_capability()? {
            return Err(CudaError::OldGpu { ordinal, major, minor });
        }
        let shared_bytes = gpu.attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?;
        let mut context = Self {
            ordinal,
            // SAFETY: the driver has just given this device.
            handle: Handle(unsafe { primary_ctx::retain(gpu.handle) }?),
            pool: None,
            shared_bytes: (shared_bytes as usize).saturating_sub(STATIC_SHARED_BYTES),
            modules: Mutex::default(),
        };
        if gpu.attribute(CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED)? != 0 {
            context.pool = Some(Handle(context.enter(|| create_pool(ordinal))?));
        }
        Ok(context)
    }

    /// Makes driver calls in this context. The thread's previous context is then restored, since
    /// PyTorch derives its current device from it.
    ///
    /// The calls are made in the relaxed capture mode. Otherwise work on our own stream, such as
    /// freeing a batch, would invalidate any CUDA graph that the process is capturing.
    pub(super) fn enter<T>(&self, calls: impl FnOnce() -> Result<T, DriverError>) -> Result<T> {
        let mut mode = sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
        let previous = ctx::get_current()?.unwrap_or_default();
        // SAFETY: our context is never released, and `previous` is the thread's own, or null.
        unsafe {
            let switch_to = |context| {
                if previous == self.handle.0 { Ok(()) } else { ctx::set_current(context) }
            };
            let mut exchange_mode = || sys::cuThreadExchangeStreamCaptureMode(&mut mode).result();
            switch_to(self.handle.0)?;
            let result = exchange_mode().and_then(|()| {
                let result = calls();
                exchange_mode().and(result)
            });
            Ok(switch_to(previous).and(result)?)
        }
    }

    /// Loads `kernel` if it is new. This context must be current.
    pub(super) fn function(&self, kernel: &Kernel) -> Result<CUfunction, DriverError> {
        use sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES as SHARED;
        let c_string = |text| CString::new(text).unwrap_or_default();
        let mut modules = self.modules.lock().unwrap_or_else(PoisonError::into_inner);
        let loaded = match modules.entry(ptr::from_ref::<Module>(kernel.module).addr()) {
            Entry::Occupied(loaded) => loaded.into_mut(),
            Entry::Vacant(slot) => {
                let ptx = c_string(kernel.module.ptx);
                // SAFETY: the image is a C string.
                let handle = Handle(unsafe { module::load_data(ptx.as_ptr().cast()) }?);
                slot.insert(LoadedModule { handle, functions: HashMap::default() })
            }
        };
        if let Some(found) = loaded.functions.get(kernel.name) {
            return Ok(found.0);
        }
        // SAFETY: the module is never unloaded.
        unsafe {
            let found = module::get_function(loaded.handle.0, c_string(kernel.name))?;
            function::set_function_attribute(found, SHARED, self.shared_bytes as c_int)?;
            loaded.functions.insert(kernel.name, Handle(found));
            Ok(found)
        }
    }
}

fn create_pool(ordinal: usize) -> Result<CUmemoryPool, DriverError> {
    use sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD as THRESHOLD;
    let mut kept = KEPT_BYTES;
    // SAFETY: zeros are valid for every field, and the threshold is a 64-bit integer.
    unsafe {
        let mut properties: sys::CUmemPoolProps = mem::zeroed();
        properties.allocType = sys::CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED;
        properties.location.type_ = sys::CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE;
        properties.location.__bindgen_anon_1.id = ordinal as c_int;
        let pool = mem_pool::create(&properties)?;
        mem_pool::set_attribute(pool, THRESHOLD, (&raw mut kept).cast()).map(|()| pool)
    }
}
