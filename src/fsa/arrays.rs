//! The flat layout of a batch.

use std::ops::Range;

use super::{Arc, FsaError};

/// The most graphs, states or arcs in a batch. Kernels and OpenFst count them in 32 bits.
pub(super) const MAX_LEN: usize = i32::MAX as usize;

/// Each graph has a contiguous range of states, and each state a contiguous range of arcs. An arc's
/// `next` is relative to the first state of its own graph, so a graph can be copied between batches
/// as it is.
pub(crate) struct Arrays {
    /// The first state of each graph, and then the number of states.
    pub(crate) state_starts: Vec<u32>,
    /// The first arc of each state, and then the number of arcs.
    pub(crate) arc_starts: Vec<u32>,
    pub(crate) final_scores: Vec<f32>,
    pub(crate) arcs: Vec<Arc>,
}

impl Arrays {
    pub(crate) fn len(&self) -> usize {
        self.state_starts.len() - 1
    }

    /// The states of `graph`, as positions in the batch.
    pub(crate) fn states(&self, graph: usize) -> Range<usize> {
        self.state_starts[graph] as usize..self.state_starts[graph + 1] as usize
    }

    /// The arcs that leave `states`, which are positions in the batch.
    #[inline]
    pub(crate) fn arcs(&self, states: Range<usize>) -> &[Arc] {
        &self.arcs[self.arc_starts[states.start] as usize..self.arc_starts[states.end] as usize]
    }
}

/// Fails if `count` does not fit the 32-bit offsets.
#[inline]
pub(super) fn check_len(what: &'static str, count: u64) -> Result<usize, FsaError> {
    match usize::try_from(count) {
        Ok(len @ ..=MAX_LEN) => Ok(len),
        _ => Err(FsaError::TooLarge { what, count }),
    }
}
