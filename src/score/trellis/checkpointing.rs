//! Checkpointing: a forward and a backward pass over the frames in bounded memory.
//!
//! The backward pass needs a record of each frame, such as its alphas or backpointers. If those
//! would be too large, the frames are cut into segments. Only the trellis row at the start of each
//! segment is kept, and the segment's records are recomputed from it. Memory then grows with the
//! square root of the length, and the result is bit-identical.

use std::ops::Range;

/// Checkpointing starts when an utterance's records exceed this size.
pub(in crate::score) const RECORD_BYTES: usize = 16 << 20;

/// A two-pass dynamic program over frames, such as forward-backward or Viterbi with its backtrace.
pub(in crate::score) trait Recursion {
    /// One row of the trellis: everything that the next frame needs from earlier ones.
    type Row;

    /// Runs the forward pass over `frames` from `start`. Their records replace any earlier ones.
    fn forward(&mut self, start: &Self::Row, frames: Range<usize>) -> Self::Row;

    /// The termination step. Takes the row after the last frame, and returns whether to run the
    /// backward pass.
    fn terminate(&mut self, last: &Self::Row) -> bool;

    /// Runs the backward pass over the most recently recorded frames.
    fn backward(&mut self, frames: Range<usize>);
}

/// The frames in a segment, given the size of a row and of one frame's record.
pub(in crate::score) fn segment_len(frames: usize, row_bytes: usize, record_bytes: usize) -> usize {
    let record_bytes = record_bytes.max(1);
    let balanced = (frames.saturating_mul(row_bytes) / record_bytes).isqrt();
    balanced.max(RECORD_BYTES / record_bytes).min(frames).max(1)
}

pub(in crate::score) fn segments(
    frames: usize,
    segment_len: usize,
) -> impl DoubleEndedIterator<Item = Range<usize>> + ExactSizeIterator {
    (0..frames).step_by(segment_len).map(move |start| start..frames.min(start + segment_len))
}

pub(in crate::score) fn run_checkpointed<K: Recursion>(
    kernel: &mut K,
    mut row: K::Row,
    frames: usize,
    segment_len: usize,
) {
    let mut checkpoints = Vec::new();
    for segment in segments(frames, segment_len) {
        let next = kernel.forward(&row, segment);
        checkpoints.push(std::mem::replace(&mut row, next));
    }
    if !kernel.terminate(&row) {
        return;
    }
    for (segment, start) in segments(frames, segment_len).zip(checkpoints).rev() {
        if segment.end < frames {
            kernel.forward(&start, segment.clone());
        }
        kernel.backward(segment);
    }
}
