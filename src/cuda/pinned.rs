//! Page-locked host memory, through which uploads pass.
//!
//! The driver may read the source of an asynchronous copy at any time until its stream gets there,
//! and it may wait for that stream if the source is pageable. So a copy starts from a ring of our
//! own, whose parts are reused once their copies are done.

use std::collections::VecDeque;
use std::ops::Range;
use std::ptr;
use std::sync::{Mutex, PoisonError};

use super::driver::{call, query};
use super::{Address, Event, Gpu, Result};

/// The host waits only if this much is still on its way.
const RING_BYTES: usize = 64 << 20;
/// A long upload goes in pieces, so that the host fills one while another travels.
const PIECE_BYTES: usize = RING_BYTES / 8;
const ALIGNMENT: usize = 64;

#[derive(Default)]
pub(super) struct PinnedRing(Mutex<Ring>);

#[derive(Default)]
struct Ring {
    /// 0 until the first upload. The memory is never freed.
    address: usize,
    /// The parts in use, oldest first, each with the event that follows its copy.
    in_use: VecDeque<(Range<usize>, Event)>,
}

impl PinnedRing {
    /// Queues a copy of the `len` bytes at `from`, which have been read when this returns.
    ///
    /// # Safety
    /// Both addresses must be valid for `len` bytes, and the stream must not be under capture.
    pub(super) unsafe fn upload(
        &self,
        gpu: &Gpu,
        from: *const u8,
        len: usize,
        to: Address<u8>,
    ) -> Result<()> {
        let mut ring = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if ring.address == 0 {
            // SAFETY: no flags are set.
            ring.address = gpu
                .context
                .enter(|driver| unsafe { query!(driver, cuMemHostAlloc(RING_BYTES, 0)) })?;
        }
        for start in (0..len).step_by(PIECE_BYTES) {
            let part = ring.vacate(PIECE_BYTES.min(len - start))?;
            let pinned = ptr::with_exposed_provenance_mut::<u8>(ring.address + part.start);
            let to = to.offset::<u8>(start).get();
            // SAFETY: the part lies within the ring, and no copy reads it any more.
            gpu.context.enter(|driver| unsafe {
                ptr::copy_nonoverlapping(from.add(start), pinned, part.len());
                call!(driver, cuMemcpyHtoDAsync_v2(to, pinned.cast(), part.len(), gpu.stream))
            })?;
            ring.in_use.push_back((part, gpu.record()?));
        }
        Ok(())
    }
}

impl Ring {
    /// The next part of `len` bytes, once no copy reads it.
    fn vacate(&mut self, len: usize) -> Result<Range<usize>> {
        while self.in_use.pop_front_if(|(_, copied)| !copied.is_pending()).is_some() {}
        let next = self.in_use.back().map_or(0, |(last, _)| last.end.next_multiple_of(ALIGNMENT));
        let part = if next + len <= RING_BYTES { next..next + len } else { 0..len };
        let overlaps =
            |(used, _): &(Range<usize>, _)| used.start < part.end && part.start < used.end;
        if let Some(newest) = self.in_use.iter().rposition(overlaps) {
            self.in_use.drain(..=newest).try_for_each(|(_, copied)| copied.wait())?;
        }
        Ok(part)
    }
}
