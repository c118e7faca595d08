//! A stream on a GPU, and launches on it.

use std::ptr;
use std::sync::atomic::{AtomicU64, Ordering};

use cudarc::driver::result::{launch_kernel, stream};
use cudarc::driver::sys::{CUstream, CUstreamCaptureStatus};

use super::context::{Context, Handle};
use super::per_gpu::PerGpu;
use super::{Device, DeviceRepr, Grid, Kernel, Result};

pub(super) static WAITS: AtomicU64 = AtomicU64::new(0);

/// How often the host has waited for a stream or an event. PyTorch's own count does not see these.
pub fn waits() -> u64 {
    WAITS.load(Ordering::Relaxed)
}

/// A GPU, and the stream on which work for it is queued.
#[derive(Clone, Copy)]
pub(crate) struct Gpu {
    pub(super) context: &'static Context,
    pub(super) stream: Handle<CUstream>,
}

impl Gpu {
    /// The GPU with a stream of our own, so that waiting for it does not wait for a trainer's work.
    pub(crate) fn get(ordinal: usize) -> Result<&'static Self> {
        static OPEN: PerGpu<Gpu> = PerGpu::new();
        OPEN.get(ordinal, || {
            let context = Box::leak(Box::new(Context::open(ordinal)?));
            let stream = context.enter(|| stream::create(stream::StreamKind::NonBlocking))?;
            Ok(Self { context, stream: Handle(stream) })
        })
    }

    /// This GPU with the caller's stream.
    ///
    /// # Safety
    /// `stream` must be 0 or a `CUstream` of this GPU's primary context, and must outlive the result
    /// and all buffers that are made with it.
    pub(crate) unsafe fn on_stream(self, stream: usize) -> Self {
        Self { stream: Handle(stream as CUstream), ..self }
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
        let (blocks, threads) = ((blocks, 1, 1), (threads, 1, 1));
        let arguments = &mut [ptr::from_ref(job).cast_mut().cast()];
        // SAFETY: the caller guarantees that the argument is valid, and the driver only copies it.
        self.context.enter(|| unsafe {
            let function = self.context.function(kernel)?;
            launch_kernel(function, blocks, threads, shared_bytes, self.stream.0, arguments)
        })
    }

    /// Waits for all that has been queued, and reports any fault in it.
    pub(crate) fn wait(&self) -> Result<()> {
        WAITS.fetch_add(1, Ordering::Relaxed);
        // SAFETY: the stream is live.
        self.context.enter(|| unsafe { stream::synchronize(self.stream.0) })
    }

    /// Whether work on this stream is being recorded in a CUDA graph, and not run.
    pub(crate) fn is_capturing(&self) -> Result<bool> {
        // SAFETY: the stream is live.
        let status = self.context.enter(|| unsafe { stream::is_capturing(self.stream.0) })?;
        Ok(status != CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE)
    }
}
