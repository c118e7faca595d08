//! An open GPU, and launches on it.

use std::collections::hash_map::Entry;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use cudarc::driver::{
    CudaContext, CudaFunction, CudaStream, DeviceRepr, LaunchConfig, PushKernelArg,
};
use cudarc::nvrtc::Ptx;
use foldhash::HashMap;

use super::device::count_gpus;
use super::error::driver_error;
use super::{CudaError, Device, Result};

/// An entry point in committed PTX. It takes one argument, a struct that describes the job.
pub(crate) struct Kernel {
    pub(crate) ptx: &'static str,
    /// Unique among all of our kernels.
    pub(crate) name: &'static str,
}

/// A GPU's primary context, which PyTorch shares, with a stream of our own. It lives as long as the
/// process, so that kernels are loaded once.
pub(crate) struct Gpu {
    /// Waiting for this stream does not wait for the work that a trainer has queued on others.
    pub(super) stream: Arc<CudaStream>,
    functions: Mutex<HashMap<&'static str, Arc<CudaFunction>>>,
}

impl Gpu {
    pub(crate) fn get(ordinal: usize) -> Result<&'static Self> {
        static OPEN: LazyLock<Mutex<HashMap<usize, &Gpu>>> = LazyLock::new(Mutex::default);
        match OPEN.lock().unwrap_or_else(PoisonError::into_inner).entry(ordinal) {
            Entry::Occupied(gpu) => Ok(gpu.get()),
            Entry::Vacant(slot) => Ok(slot.insert(Box::leak(Box::new(Self::open(ordinal)?)))),
        }
    }

    fn open(ordinal: usize) -> Result<Self> {
        let count = count_gpus()?;
        if ordinal >= count {
            return Err(CudaError::NoSuchGpu { ordinal, count });
        }
        let context = CudaContext::new(ordinal).map_err(driver_error)?;
        if let (major @ ..7, minor) = context.compute_capability().map_err(driver_error)? {
            return Err(CudaError::OldGpu { ordinal, major, minor });
        }
        // SAFETY: nothing has been allocated yet, and buffers are written on this one stream, which
        // is waited for before they are handed out.
        unsafe { context.disable_event_tracking() };
        let stream = context.new_stream().map_err(driver_error)?;
        Ok(Self { stream, functions: Mutex::default() })
    }

    pub(crate) fn device(&self) -> Device {
        Device::Cuda(self.stream.context().ordinal())
    }

    /// Queues `kernel` on a grid of at least one block.
    ///
    /// # Safety
    /// `job` must have the layout of the kernel's argument, and its addresses must be of live
    /// buffers on this GPU that are as large as the kernel takes them to be.
    pub(crate) unsafe fn launch<J: DeviceRepr>(
        &self,
        kernel: &Kernel,
        blocks: u32,
        threads: u32,
        job: &J,
    ) -> Result<()> {
        let function = self.function(kernel)?;
        let config = LaunchConfig {
            grid_dim: (blocks, 1, 1),
            block_dim: (threads, 1, 1),
            shared_mem_bytes: 0,
        };
        // SAFETY: the caller vouches for the argument.
        let launched = unsafe { self.stream.launch_builder(&function).arg(job).launch(config) };
        launched.map(drop).map_err(driver_error)
    }

    /// Waits for all that has been queued, and reports any fault in it.
    pub(crate) fn wait(&self) -> Result<()> {
        self.stream.synchronize().map_err(driver_error)
    }

    fn function(&self, kernel: &Kernel) -> Result<Arc<CudaFunction>> {
        match self.functions.lock().unwrap_or_else(PoisonError::into_inner).entry(kernel.name) {
            Entry::Occupied(function) => Ok(function.get().clone()),
            Entry::Vacant(slot) => {
                let module = self.stream.context().load_module(Ptx::from_src(kernel.ptx));
                let function = module.and_then(|module| module.load_function(kernel.name));
                Ok(slot.insert(Arc::new(function.map_err(driver_error)?)).clone())
            }
        }
    }
}
