//! Ordering work between streams, with no wait on the host.

use std::sync::atomic::Ordering;

use cudarc::driver::result::{event, stream};
use cudarc::driver::sys::{CUevent, CUevent_flags, CUevent_wait_flags, CUresult};

use super::context::{Context, Handle};
use super::gpu::WAITS;
use super::{Gpu, Result};

/// A point in the work of a stream.
pub(crate) struct Event {
    context: &'static Context,
    handle: Handle<CUevent>,
}

impl Gpu {
    /// Marks the end of all that has been queued so far. The stream must not be under capture.
    pub(crate) fn record(&self) -> Result<Event> {
        self.context.enter(|| {
            let handle = Handle(event::create(CUevent_flags::CU_EVENT_DISABLE_TIMING)?);
            let recorded = Event { context: self.context, handle };
            // SAFETY: the stream and the new event are live.
            unsafe { event::record(handle.0, self.stream.0) }.map(|()| recorded)
        })
    }

    /// Makes all later work on this stream wait for `event`.
    pub(crate) fn follow(&self, event: &Event) -> Result<()> {
        if self.is_capturing()? {
            // A CUDA graph cannot depend on work outside it.
            return event.wait();
        }
        let flags = CUevent_wait_flags::CU_EVENT_WAIT_DEFAULT;
        // SAFETY: the stream and the event are live.
        self.context.enter(|| unsafe { stream::wait_event(self.stream.0, event.handle.0, flags) })
    }
}

impl Event {
    pub(super) fn is_pending(&self) -> bool {
        // SAFETY: the event is live.
        let status = self.context.enter(|| Ok(unsafe { event::query(self.handle.0) }));
        matches!(status, Ok(Err(error)) if error.0 == CUresult::CUDA_ERROR_NOT_READY)
    }

    pub(super) fn wait(&self) -> Result<()> {
        WAITS.fetch_add(1, Ordering::Relaxed);
        // SAFETY: the event is live.
        self.context.enter(|| unsafe { event::synchronize(self.handle.0) })
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: the event is ours, and the driver keeps it for any work that still waits for it.
        let _ = self.context.enter(|| unsafe { event::destroy(self.handle.0) });
    }
}
