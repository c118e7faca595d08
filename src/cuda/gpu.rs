//! A stream on a GPU, and launches on it.

use std::collections::hash_map::Entry;
use std::ffi::c_uint;
use std::ptr;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{LazyLock, Mutex, PoisonError};

use foldhash::HashMap;

use super::context::Context;
use super::driver::{Handle, call, query};
use super::{Device, DeviceRepr, Result};

pub(super) static WAITS: AtomicU64 = AtomicU64::new(0);

/// How often the host has waited for a stream or an event. PyTorch's own count does not see these.
pub fn waits() -> u64 {
    WAITS.load(Ordering::Relaxed)
}

/// The committed PTX of one `.cu` file. It is a `static`, since it is loaded once for each address.
pub(crate) struct Module {
    pub(crate) ptx: &'static str,
}

/// The [`Module`] of that name in `ptx/`.
macro_rules! module {
    ($name:literal) => {
        Module { ptx: include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/ptx/", $name, ".ptx")) }
    };
}
pub(crate) use module;

/// An entry point of a module. It takes one argument, a struct that describes the job.
pub(crate) struct Kernel {
    pub(super) module: &'static Module,
    pub(super) name: &'static str,
}

impl Module {
    pub(crate) const fn kernel(&'static self, name: &'static str) -> Kernel {
        Kernel { module: self, name }
    }
}

/// The size of a launch.
#[derive(Clone, Copy)]
pub(crate) struct Grid {
    pub(crate) blocks: u32,
    pub(crate) threads: u32,
    /// The dynamic shared memory of each block.
    pub(crate) shared_bytes: u32,
}

impl Grid {
    pub(crate) fn new(blocks: u32, threads: u32) -> Self {
        Self { blocks, threads, shared_bytes: 0 }
    }
}

/// A GPU, and the stream on which work for it is queued.
#[derive(Clone, Copy)]
pub(crate) struct Gpu {
    pub(super) context: &'static Context,
    pub(super) stream: Handle,
}

impl Gpu {
    /// The GPU with a stream of our own, so that waiting for it does not wait for a trainer's work.
    pub(crate) fn get(ordinal: usize) -> Result<&'static Self> {
        const NON_BLOCKING: c_uint = 1;
        static OPEN: LazyLock<Mutex<HashMap<usize, &Gpu>>> = LazyLock::new(Mutex::default);
        match OPEN.lock().unwrap_or_else(PoisonError::into_inner).entry(ordinal) {
            Entry::Occupied(gpu) => Ok(gpu.get()),
            Entry::Vacant(slot) => {
                let context = Box::leak(Box::new(Context::open(ordinal)?));
                // SAFETY: the flag is valid.
                let stream = context
                    .enter(|driver| unsafe { query!(driver, cuStreamCreate(NON_BLOCKING)) })?;
                Ok(slot.insert(Box::leak(Box::new(Self { context, stream }))))
            }
        }
    }

    /// This GPU with the caller's stream.
    ///
    /// # Safety
    /// `stream` must be 0 or a `CUstream` of this GPU's primary context, and must outlive the result
    /// and all buffers that are made with it.
    pub(crate) unsafe fn on_stream(self, stream: usize) -> Self {
        Self { stream: Handle(stream), ..self }
    }

    pub(crate) fn ordinal(&self) -> usize {
        self.context.ordinal
    }

    pub(crate) fn device(&self) -> Device {
        Device::Cuda(self.ordinal())
    }

    /// The most dynamic shared memory that a block may have.
    pub(crate) fn max_shared_bytes(&self) -> usize {
        self.context.shared_bytes
    }

    /// Queues `kernel`, unless there are no blocks.
    ///
    /// # Safety
    /// `job` must have the layout of the kernel's argument, and its addresses must be of live
    /// buffers on this GPU that are as large as the kernel assumes.
    pub(crate) unsafe fn launch<J: DeviceRepr>(
        &self,
        kernel: &Kernel,
        Grid { blocks, threads, shared_bytes }: Grid,
        job: &J,
    ) -> Result<()> {
        if blocks == 0 {
            return Ok(());
        }
        let arguments = [ptr::from_ref(job).cast()];
        self.context.enter(|driver| {
            let (function, stream) = (self.context.function(kernel)?, self.stream);
            // SAFETY: the caller guarantees that the argument is valid, and the driver copies it.
            unsafe {
                call!(
                    driver,
                    cuLaunchKernel(
                        function,
                        blocks,
                        1,
                        1,
                        threads,
                        1,
                        1,
                        shared_bytes,
                        stream,
                        arguments.as_ptr(),
                        ptr::null()
                    )
                )
            }
        })
    }

    /// Waits for all that has been queued, and reports any fault in it.
    pub(crate) fn wait(&self) -> Result<()> {
        WAITS.fetch_add(1, Ordering::Relaxed);
        // SAFETY: the stream is live.
        self.context.enter(|driver| unsafe { call!(driver, cuStreamSynchronize(self.stream)) })
    }
}
