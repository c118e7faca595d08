//! Memory for an utterance's records, which each thread keeps from call to call. Fresh memory would
//! cost about as much in page faults as the recursions that fill it.

use std::cell::Cell;

use super::checkpointing::RECORD_BYTES;
use crate::memory::CACHE_LINE;
use crate::simd::float::Real;

thread_local! {
    static SPARE: Cell<Vec<u64>> = const { Cell::new(Vec::new()) };
}

/// A thread's cached buffer. On drop it returns to the cache, unless it has outgrown
/// [`RECORD_BYTES`].
pub(in crate::score) struct Workspace(Vec<u64>);

impl Workspace {
    pub(in crate::score) fn take() -> Self {
        Self(SPARE.try_with(Cell::take).unwrap_or_default())
    }

    /// A slice that is aligned to a cache line. Its contents are left over from earlier use.
    pub(in crate::score) fn numbers<F: Real>(&mut self, len: usize) -> &mut [F] {
        let words = (len * size_of::<F>() + CACHE_LINE).div_ceil(size_of::<u64>());
        if self.0.len() < words {
            self.0 = vec![0; words];
        }
        let skipped = self.0.as_ptr().addr().wrapping_neg() % CACHE_LINE / size_of::<u64>();
        // SAFETY: `F` is `f32` or `f64`, and any bit pattern is valid both for those and for `u64`.
        let (_, numbers, _) = unsafe { self.0[skipped..].align_to_mut() };
        &mut numbers[..len]
    }
}

impl Drop for Workspace {
    fn drop(&mut self) {
        if size_of_val(&*self.0) <= RECORD_BYTES + CACHE_LINE {
            // A thread that is ending has no use for it.
            let _ = SPARE.try_with(|spare| spare.set(std::mem::take(&mut self.0)));
        }
    }
}
