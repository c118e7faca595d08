//! Keeps device memory alive while work on another stream, or a CUDA graph, may read it.

use std::any::Any;
use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use cudarc::driver::sys;

use super::device::driver_version;
use super::per_gpu::PerGpu;
use super::{Event, Gpu, Result};

/// The first driver that tells cudarc which graph a stream is recording.
const TELLS_GRAPH_SINCE: i32 = 12_030;

type Owner = Arc<dyn Any + Send + Sync>;

/// Owners of device memory, each with the work that reads it.
static IN_USE: PerGpu<Mutex<Vec<(Reader, Owner)>>> = PerGpu::new();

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
        let reader = match self.is_capturing()? {
            true => Reader::Captured(self.lifetime_of_graph()?),
            false => Reader::Queued(self.record()?),
        };
        let in_use = IN_USE.get(self.ordinal(), || Ok(Mutex::default()))?;
        let mut in_use = in_use.lock().unwrap_or_else(PoisonError::into_inner);
        in_use.retain(|(reader, _)| match reader {
            Reader::Queued(event) => event.is_pending(),
            Reader::Captured(graph) => graph.strong_count() > 0,
        });
        in_use.push((reader, owner));
        Ok(())
    }

    /// A reference that lives until the captured graph and all that was made of it are destroyed, or
    /// with an older driver for ever. The graph cannot hold the owner itself, since the driver's
    /// callback may not call the driver.
    fn lifetime_of_graph(&self) -> Result<Weak<()>> {
        unsafe extern "C" fn release(reference: *mut c_void) {
            // SAFETY: the driver calls this once, with the pointer of `into_raw`.
            drop(unsafe { Arc::from_raw(reference.cast::<()>()) });
        }
        let reference = Arc::new(());
        let weak = Arc::downgrade(&reference);
        let reference = Arc::into_raw(reference).cast_mut().cast();
        if driver_version()? < TELLS_GRAPH_SINCE {
            return Ok(weak);
        }
        let no_sync = sys::CUuserObject_flags::CU_USER_OBJECT_NO_DESTRUCTOR_SYNC as u32;
        let hand_over = sys::CUuserObjectRetain_flags::CU_GRAPH_USER_OBJECT_MOVE as u32;
        let mut status = sys::CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE;
        let (mut graph, mut object) = (null_mut(), null_mut());
        // SAFETY: the null pointers are optional. The graph takes over the object's one reference.
        self.context.enter(|| unsafe {
            let (id, nodes, edges, count) = (null_mut(), null_mut(), null_mut(), null_mut());
            let stream = self.stream.0;
            sys::cuStreamGetCaptureInfo_v3(
                stream,
                &mut status,
                id,
                &mut graph,
                nodes,
                edges,
                count,
            )
            .result()?;
            sys::cuUserObjectCreate(&mut object, reference, Some(release), 1, no_sync).result()?;
            sys::cuGraphRetainUserObject(graph, object, 1, hand_over).result()
        })?;
        Ok(weak)
    }
}
