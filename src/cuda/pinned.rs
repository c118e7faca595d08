//! Page-locked host memory, through which uploads pass.
//!
//! The driver may read the source of an asynchronous copy at any time until its stream gets there,
//! and it may wait for that stream if the source is pageable. So a copy starts from a ring of our
//! own, whose parts are reused once their copies are done.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Mutex, PoisonError};
use std::{ptr, slice};

use cudarc::driver::result::{malloc_host, memcpy_htod_async};

use super::context::Handle;
use super::per_gpu::PerGpu;
use super::{Address, Event, Gpu, Result};

/// The host waits only if this much is still on its way.
const RING_BYTES: usize = 64 << 20;
/// A long upload goes in pieces, so that the host fills one while another travels.
const PIECE_BYTES: usize = RING_BYTES / 8;
const ALIGNMENT: usize = 64;

static RINGS: PerGpu<Mutex<Ring>> = PerGpu::new();

struct Ring {
    /// It is never freed.
    memory: Handle<*mut u8>,
    /// The parts in use, oldest first, each with the event that follows its copy.
    in_use: VecDeque<(Range<usize>, Event)>,
}

/// Queues a copy of the `len` bytes at `from`, which have been read when this returns.
///
/// # Safety
/// Both addresses must be valid for `len` bytes, and the stream must not be under capture.
pub(super) unsafe fn upload(gpu: &Gpu, from: *const u8, len: usize, to: Address<u8>) -> Result<()> {
    let ring = RINGS.get(gpu.ordinal(), || Ring::new(gpu).map(Mutex::new))?;
    let mut ring = ring.lock().unwrap_or_else(PoisonError::into_inner);
    for start in (0..len).step_by(PIECE_BYTES) {
        let part = ring.vacate(PIECE_BYTES.min(len - start))?;
        let to = to.offset::<u8>(start).get();
        // SAFETY: the part lies within the ring, and no copy reads it any more.
        gpu.context.enter(|| unsafe {
            let pinned = ring.memory.0.add(part.start);
            ptr::copy_nonoverlapping(from.add(start), pinned, part.len());
            memcpy_htod_async(to, slice::from_raw_parts(pinned, part.len()), gpu.stream.0)
        })?;
        ring.in_use.push_back((part, gpu.record()?));
    }
    Ok(())
}

impl Ring {
    fn new(gpu: &Gpu) -> Result<Self> {
        // SAFETY: no flags are set.
        let memory = gpu.context.enter(|| unsafe { malloc_host(RING_BYTES, 0) })?;
        Ok(Self { memory: Handle(memory.cast()), in_use: VecDeque::new() })
    }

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
