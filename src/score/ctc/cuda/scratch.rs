//! The memory that `forward_backward` of forward_backward.cuh works in.

use crate::score::trellis::checkpointing::segment_len;
use crate::score::trellis::cuda::{Workspace, utterance_threads};

/// The sizes of `Scaled<float>` and `Scaled<double>`.
pub(super) const SINGLE: usize = 8;
pub(super) const DOUBLE: usize = 16;

/// The size of a trellis.
#[derive(Clone, Copy)]
pub(super) struct Trellis {
    pub(super) cells: usize,
    pub(super) emitters: usize,
    pub(super) columns: usize,
}

impl Trellis {
    /// The frames in a segment, for numbers of `number_bytes`.
    pub(super) fn segment_len(self, frames: usize, number_bytes: usize) -> usize {
        segment_len(
            frames,
            self.cells * number_bytes,
            (self.emitters + self.columns) * number_bytes,
        )
    }

    /// The segment length that needs the least memory. It is used for the `f64` fallback, whose
    /// memory is always reserved but seldom used, and for a loss with no gradient, which recomputes
    /// nothing.
    pub(super) fn shortest_segment_len(frames: usize) -> usize {
        frames.isqrt().max(1)
    }

    /// The bytes of the work area after the posteriors.
    pub(super) fn scratch_bytes(
        self,
        frames: usize,
        segment_len: usize,
        number_bytes: usize,
    ) -> usize {
        let checkpoints = frames.div_ceil(segment_len) + 1;
        let arrays = [
            self.cells,
            self.cells * checkpoints,
            self.emitters * segment_len,
            self.columns * segment_len,
            self.cells * 2,
        ];
        arrays.into_iter().map(|len| Workspace::aligned(len * number_bytes)).sum()
    }
}

/// The threads for a trellis of `cells`. A small one gets spare warps, which read its scores and
/// sum its posteriors.
pub(super) fn threads(cells: usize) -> u32 {
    utterance_threads(cells.max(256))
}
