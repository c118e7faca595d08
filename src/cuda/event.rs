//! Ordering work between streams, with no wait on the host.

use std::ffi::c_uint;
use std::sync::atomic::Ordering;

use super::context::Context;
use super::driver::{Handle, Status, call, query};
use super::gpu::WAITS;
use super::{Gpu, Result};

/// A point in the work of a stream.
pub(crate) struct Event {
    context: &'static Context,
    handle: Handle,
}

impl Gpu {
    /// Marks the end of all that has been queued so far. The stream must not be under capture.
    pub(crate) fn record(&self) -> Result<Event> {
        const DISABLE_TIMING: c_uint = 2;
        // SAFETY: the stream and the new event are live.
        self.context.enter(|driver| unsafe {
            let handle = query!(driver, cuEventCreate(DISABLE_TIMING))?;
            let event = Event { context: self.context, handle };
            call!(driver, cuEventRecord(handle, self.stream)).map(|()| event)
        })
    }

    /// Makes all later work on this stream wait for `event`.
    pub(crate) fn follow(&self, event: &Event) -> Result<()> {
        if self.is_capturing()? {
            // A CUDA graph cannot depend on work outside it.
            return event.wait();
        }
        // SAFETY: the stream and the event are live.
        self.context.enter(|driver| unsafe {
            call!(driver, cuStreamWaitEvent(self.stream, event.handle, 0))
        })
    }
}

impl Event {
    pub(super) fn is_pending(&self) -> bool {
        // SAFETY: the event is live.
        let status = self.context.enter(|driver| Ok(unsafe { (driver.cuEventQuery)(self.handle) }));
        status == Ok(Status::NOT_READY)
    }

    pub(super) fn wait(&self) -> Result<()> {
        WAITS.fetch_add(1, Ordering::Relaxed);
        // SAFETY: the event is live.
        self.context.enter(|driver| unsafe { call!(driver, cuEventSynchronize(self.handle)) })
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: the event is ours, and the driver keeps it for any work that still waits for it.
        let _ =
            self.context.enter(|driver| unsafe { call!(driver, cuEventDestroy_v2(self.handle)) });
    }
}
