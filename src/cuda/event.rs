//! Ordering work between streams, with no wait on the host.

use std::any::Any;
use std::ffi::c_uint;
use std::sync::{Arc, Mutex, PoisonError};

use super::context::Context;
use super::driver::{Handle, Status, call, query};
use super::{Gpu, Result};

/// A point in the work of a stream.
pub(crate) struct Event {
    context: &'static Context,
    handle: Handle,
}

/// Owners of device memory that queued work reads, each with the event that follows that work.
#[derive(Default)]
pub(super) struct InUse(Mutex<Vec<(Event, Arc<dyn Any + Send + Sync>)>>);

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
        let is_capturing = self.is_capturing()?;
        // SAFETY: the stream and the event are live.
        self.context.enter(|driver| unsafe {
            match is_capturing {
                // A CUDA graph cannot depend on work outside it.
                true => call!(driver, cuEventSynchronize(event.handle)),
                false => call!(driver, cuStreamWaitEvent(self.stream, event.handle, 0)),
            }
        })
    }

    /// Keeps `owner` alive until the work queued so far is done, so that memory which belongs to
    /// another stream is not freed while in use. Owners whose work is done are dropped.
    pub(crate) fn keep_until_done(&self, owner: Arc<dyn Any + Send + Sync>) -> Result<()> {
        if self.is_capturing()? {
            // A CUDA graph may be replayed at any time.
            std::mem::forget(owner);
            return Ok(());
        }
        let event = self.record()?;
        let mut in_use = self.context.in_use.0.lock().unwrap_or_else(PoisonError::into_inner);
        in_use.retain(|(event, _)| event.is_pending());
        in_use.push((event, owner));
        Ok(())
    }
}

impl Event {
    fn is_pending(&self) -> bool {
        // SAFETY: the event is live.
        let status = self.context.enter(|driver| Ok(unsafe { (driver.cuEventQuery)(self.handle) }));
        status == Ok(Status::NOT_READY)
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: the event is ours, and the driver keeps it for any work that still waits for it.
        let _ =
            self.context.enter(|driver| unsafe { call!(driver, cuEventDestroy_v2(self.handle)) });
    }
}
