//! Keeps device memory alive while work on another stream, or a CUDA graph, may read it.

use std::any::Any;
use std::ffi::{c_uint, c_void};
use std::ptr;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use super::driver::{Handle, call, query};
use super::{Event, Gpu, Result};

type Owner = Arc<dyn Any + Send + Sync>;

/// Owners of device memory, each with the work that reads it.
#[derive(Default)]
pub(super) struct InUse(Mutex<Vec<(Reader, Owner)>>);

enum Reader {
    /// The work before this event.
    Queued(Event),
    /// A CUDA graph, which holds the strong reference. It may be replayed at any time.
    Captured(Weak<()>),
}

impl Gpu {
    /// Keeps `owner` alive until the work queued so far is done or, if that work is being captured,
    /// until its CUDA graph is destroyed. Owners whose work is over are dropped.
    pub(crate) fn keep_until_done(&self, owner: Owner) -> Result<()> {
        let reader = match self.captured_graph()? {
            Some(graph) => Reader::Captured(self.lifetime_of(graph)?),
            None => Reader::Queued(self.record()?),
        };
        let mut in_use = self.context.in_use.0.lock().unwrap_or_else(PoisonError::into_inner);
        in_use.retain(|(reader, _)| match reader {
            Reader::Queued(event) => event.is_pending(),
            Reader::Captured(graph) => graph.strong_count() > 0,
        });
        in_use.push((reader, owner));
        Ok(())
    }

    /// A reference that lives until `graph` and all that was made of it are destroyed. The graph
    /// cannot hold the owner itself, since the driver's callback may not call the driver.
    fn lifetime_of(&self, graph: Handle) -> Result<Weak<()>> {
        const NO_DESTRUCTOR_SYNC: c_uint = 1;
        const MOVE: c_uint = 1;
        unsafe extern "system" fn release(reference: *mut c_void) {
            // SAFETY: the driver calls this once, with the pointer of `into_raw`.
            drop(unsafe { Arc::from_raw(reference.cast::<()>()) });
        }
        let reference = Arc::new(());
        let weak = Arc::downgrade(&reference);
        let reference = Arc::into_raw(reference).cast_mut().cast();
        // SAFETY: the graph is live, and takes over the object's one reference.
        self.context.enter(|driver| unsafe {
            let object =
                query!(driver, cuUserObjectCreate(reference, release, 1, NO_DESTRUCTOR_SYNC))?;
            call!(driver, cuGraphRetainUserObject(graph, object, 1, MOVE))
        })?;
        Ok(weak)
    }

    /// Whether work on this stream is being recorded in a CUDA graph, and not run.
    pub(crate) fn is_capturing(&self) -> Result<bool> {
        Ok(self.captured_graph()?.is_some())
    }

    fn captured_graph(&self) -> Result<Option<Handle>> {
        let (mut status, mut graph) = (0, Handle::default());
        // SAFETY: the stream is live, and each pointer is to a live value or is optional.
        self.context.enter(|driver| unsafe {
            let (id, nodes, count) = (ptr::null_mut(), ptr::null_mut(), ptr::null_mut());
            call!(
                driver,
                cuStreamGetCaptureInfo_v2(self.stream, &mut status, id, &mut graph, nodes, count)
            )
        })?;
        Ok((status != 0).then_some(graph))
    }
}
