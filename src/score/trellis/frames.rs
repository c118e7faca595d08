//! Reading the scores that one graph needs from one utterance.

use fearless_simd::prelude::*;

use super::batch::Columns;
use super::emissions::Emissions;
use crate::Float;
use crate::memory::{CACHE_LINE, prefetch};
use crate::simd::float::Real;
use crate::simd::softmax::FrameSummary;

/// Scores are prefetched this many frames before they are read. In PyTorch's layout an utterance's
/// frames are far apart, so the hardware prefetcher misses them.
const PREFETCH_FRAMES: usize = 2;

pub(in crate::score) struct Frames<'a, F> {
    emissions: &'a Emissions<'a, F>,
    utterance: usize,
    pub(in crate::score) columns: &'a Columns,
    logits: bool,
    /// For each frame that has been read, if there are logits or a wildcard.
    pub(in crate::score) summaries: Vec<FrameSummary>,
    /// A copy of a frame whose classes are not contiguous.
    scratch: Vec<F>,
}

impl<'a, F: Float> Frames<'a, F> {
    pub(in crate::score) fn new(
        emissions: &'a Emissions<'a, F>,
        utterance: usize,
        columns: &'a Columns,
        logits: bool,
    ) -> Self {
        Self { emissions, utterance, columns, logits, summaries: Vec::new(), scratch: Vec::new() }
    }

    pub(in crate::score) fn len(&self) -> usize {
        self.emissions.lengths()[self.utterance]
    }

    /// Writes the raw score of each column to the start of `row`. Returns false if a pass over all
    /// classes found the frame invalid. Frames must first be read in order.
    #[inline(always)]
    pub(in crate::score) fn read<S: Simd, G: Real>(
        &mut self,
        simd: S,
        frame: usize,
        row: &mut [G],
    ) -> bool {
        if frame == self.summaries.len() && (self.logits || self.columns.has_wildcard()) {
            let summary = self.summarize(simd, frame);
            self.summaries.push(summary);
        } else {
            self.prefetch_columns(frame + PREFETCH_FRAMES);
        }
        self.gather(frame, row);
        let Some(summary) = self.summaries.get(frame) else { return true };
        if self.columns.has_wildcard() {
            row[self.columns.len() - 1] = G::of(summary.peak);
        }
        !summary.peak.is_nan()
    }

    /// Whether each frame is one slice of log-probabilities, and has a score for each column.
    pub(in crate::score) fn are_plain(&self) -> bool {
        self.emissions.has_contiguous_frames() && !self.logits && !self.columns.has_wildcard()
    }

    #[inline]
    pub(in crate::score) fn plain(&self, frame: usize) -> &'a [F] {
        self.emissions.contiguous_frame(self.utterance, frame)
    }

    /// Whether no column of a plain frame has NaN or plus infinity. It prefetches those of a later one.
    #[inline]
    pub(in crate::score) fn check_plain(&self, frame: usize) -> bool {
        let (scores, infinity) = (self.plain(frame), F::of(f64::INFINITY));
        // Such a frame takes half the time of another.
        let later = self.emissions.address(self.utterance, frame + 2 * PREFETCH_FRAMES, 0);
        let columns = self.columns.labels().iter().map(|&class| class as usize);
        columns.fold(true, |all, class| {
            prefetch(later.wrapping_add(class));
            all & (scores[class] < infinity)
        })
    }

    /// Not inlined, to prevent vectorisation: scalar loads are faster than SIMD gather
    /// instructions.
    #[inline(never)]
    fn gather<G: Real>(&self, frame: usize, row: &mut [G]) {
        let score = self.emissions.scores_at(self.utterance, frame);
        for (slot, &class) in row.iter_mut().zip(self.columns.classes()) {
            *slot = G::of(score(class as usize).wide());
        }
    }

    #[inline(always)]
    fn summarize<S: Simd>(&mut self, simd: S, frame: usize) -> FrameSummary {
        let scores = self.emissions.frame(self.utterance, frame, &mut self.scratch);
        let upcoming = self.emissions.address(self.utterance, frame + PREFETCH_FRAMES, 0);
        match self.logits {
            true => FrameSummary::of_logits(simd, scores, upcoming),
            false => FrameSummary::of_scores(simd, scores),
        }
    }

    #[inline(always)]
    fn prefetch_columns(&self, frame: usize) {
        let fetch = |class| prefetch(self.emissions.address(self.utterance, frame, class));
        let (classes, line) = (self.emissions.shape.classes, CACHE_LINE / size_of::<F>());
        if self.columns.len() * line < classes {
            self.columns.classes().iter().for_each(|&class| fetch(class as usize));
        } else {
            (0..=classes.div_ceil(line)).for_each(|index| fetch(index * line));
        }
    }

    /// A raw score of `frame`, after the log-softmax if there is one.
    #[inline]
    pub(in crate::score) fn normalize(&self, frame: usize, score: f64) -> f64 {
        match self.summaries.get(frame).filter(|_| self.logits) {
            Some(summary) => (score - summary.peak) - summary.log_sum,
            None => score,
        }
    }
}
