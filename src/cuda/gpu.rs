//! A stream on a GPU, and launches on it.

use std::collections::hash_map::Entry;
use std::ptr;
use std::sync::{LazyLock, Mutex, PoisonError};

use cudarc::driver::result::stream::StreamKind;
use cudarc::driver::{DeviceRepr, result as driver, sys};
use foldhash::HashMap;

use super::context::Context;
use super::{Device, Result};

/// An entry point in committed PTX. It takes one argument, a struct that describes the job.
pub(crate) struct Kernel {
    pub(crate) ptx: &'static str,
    /// Unique among all of our kernels.
    pub(crate) name: &'static str,
}

/// A GPU, and the stream on which work for it is queued.
#[derive(Clone, Copy)]
pub(crate) struct Gpu {
    pub(super) context: &'static Context,
    pub(super) stream: sys::CUstream,
}

// SAFETY: a stream may be used from any thread.
unsafe impl Send for Gpu {}
// SAFETY: and from several at once.
unsafe impl Sync for Gpu {}

impl PartialEq for Gpu {
    fn eq(&self, other: &Self) -> bool {
        ptr::eq(self.context, other.context) && self.stream == other.stream
    }
}

impl Gpu {
    /// The GPU with a stream of our own, so that waiting for it does not wait for a trainer's work.
    pub(crate) fn get(ordinal: usize) -> Result<&'static Self> {
        static OPEN: LazyLock<Mutex<HashMap<usize, &Gpu>>> = LazyLock::new(Mutex::default);
        match OPEN.lock().unwrap_or_else(PoisonError::into_inner).entry(ordinal) {
            Entry::Occupied(gpu) => Ok(gpu.get()),
            Entry::Vacant(slot) => {
                let context = Box::leak(Box::new(Context::open(ordinal)?));
                let stream = context.enter(|| driver::stream::create(StreamKind::NonBlocking))?;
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
        Self { stream: ptr::with_exposed_provenance_mut(stream), ..self }
    }

    pub(crate) fn device(&self) -> Device {
        Device::Cuda(self.context.ordinal)
    }

    /// Queues `kernel`, unless there are no blocks.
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
        if blocks == 0 {
            return Ok(());
        }
        let arguments = &mut [ptr::from_ref(job).cast_mut().cast()];
        self.context.enter(|| {
            let function = self.context.function(kernel)?;
            // SAFETY: the caller vouches for the argument, which the driver copies.
            unsafe {
                driver::launch_kernel(
                    function,
                    (blocks, 1, 1),
                    (threads, 1, 1),
                    0,
                    self.stream,
                    arguments,
                )
            }
        })
    }

    /// Waits for all that has been queued, and reports any fault in it.
    pub(crate) fn wait(&self) -> Result<()> {
        // SAFETY: the stream is live.
        self.context.enter(|| unsafe { driver::stream::synchronize(self.stream) })
    }
}
