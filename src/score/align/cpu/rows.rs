//! The scores that a search reads, a row for each frame.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};

use crate::score::align::WILDCARD_PENALTY;
use crate::score::trellis::frames::Frames;
use crate::simd::float::Float;

/// They come one after another, so that a step of the recursion hides the cache misses of later ones.
pub(super) trait Rows<G> {
    fn start_segment(&mut self, frames: Range<usize>);

    fn next(&mut self) -> &[G];

    /// A row that `next` has given, by its index in the segment.
    fn earlier(&self, index: usize) -> &[G];

    /// The memory that each row of a segment takes.
    fn record_bytes(&self) -> usize;

    /// Whether no column so far had NaN or plus infinity.
    fn are_valid(&self) -> bool;
}

/// The log-probability of each column, and then a 0.
pub(super) struct Gathered<'a, F> {
    level: Level,
    frames: Frames<'a, F>,
    /// The rows of the segment so far.
    scores: Vec<f64>,
    /// The next to be read.
    frame: usize,
    are_valid: bool,
}

impl<'a, F: Float> Gathered<'a, F> {
    pub(super) fn new(level: Level, frames: Frames<'a, F>) -> Self {
        Self { level, frames, scores: Vec::new(), frame: 0, are_valid: true }
    }

    fn width(&self) -> usize {
        self.frames.columns.len() + 1
    }

    #[inline(always)]
    fn read<S: Simd>(&mut self, simd: S, start: usize) {
        let (columns, row) = (self.frames.columns, &mut self.scores[start..]);
        let is_valid = self.frames.read(simd, self.frame, row);
        self.are_valid &= row.iter().fold(is_valid, |all, &score| all & (score < f64::INFINITY));
        // Without summaries there are neither logits nor a wildcard.
        if !self.frames.summaries.is_empty() {
            row.iter_mut().for_each(|score| *score = self.frames.normalize(self.frame, *score));
            row[columns.classes().len()] -= WILDCARD_PENALTY;
            row[columns.len()] = 0.0;
        }
    }
}

impl<F: Float> Rows<f64> for Gathered<'_, F> {
    fn start_segment(&mut self, frames: Range<usize>) {
        self.frame = frames.start;
        self.scores.clear();
        self.scores.reserve(frames.len() * self.width());
    }

    fn next(&mut self) -> &[f64] {
        let start = self.scores.len();
        self.scores.resize(start + self.width(), 0.0);
        dispatch!(self.level, simd => self.read(simd, start));
        self.frame += 1;
        &self.scores[start..]
    }

    fn earlier(&self, index: usize) -> &[f64] {
        &self.scores[index * self.width()..][..self.width()]
    }

    fn record_bytes(&self) -> usize {
        self.width() * size_of::<f64>()
    }

    fn are_valid(&self) -> bool {
        self.are_valid
    }
}

/// The caller's own score of each class, for frames that [are plain](Frames::are_plain).
pub(super) struct InPlace<'a, F> {
    frames: Frames<'a, F>,
    /// From the first of the segment to the next to be read.
    read: Range<usize>,
    are_valid: bool,
}

impl<'a, F> InPlace<'a, F> {
    pub(super) fn new(frames: Frames<'a, F>) -> Self {
        Self { frames, read: 0..0, are_valid: true }
    }
}

impl<F: Float> Rows<F> for InPlace<'_, F> {
    fn start_segment(&mut self, frames: Range<usize>) {
        self.read = frames.start..frames.start;
    }

    fn next(&mut self) -> &[F] {
        self.are_valid &= self.frames.check_plain(self.read.end);
        self.read.end += 1;
        self.frames.plain(self.read.end - 1)
    }

    fn earlier(&self, index: usize) -> &[F] {
        self.frames.plain(self.read.start + index)
    }

    fn record_bytes(&self) -> usize {
        0
    }

    fn are_valid(&self) -> bool {
        self.are_valid
    }
}
