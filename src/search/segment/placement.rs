//! The Viterbi search for the sentences that were spoken, and their frames.
//!
//! It takes one sentence at a time, over all the frames of its window. So a path is only ever pruned
//! against others at the same place in the text, and no run of skipped sentences or of other speech is
//! too long for the beam. As in sequence alignment with affine gaps, a run pays once to open.

use std::ops::Range;

use super::costs::MISMATCH_COST;
use super::recording::{FrameCosts, Recording};
use super::sentence::Sentence;
use super::trellis::{Path, Trellis};
use crate::Float;

/// The cost of a run of unspoken sentences.
const SKIP_COST: f64 = 4.0;
/// The cost of a run of untranscribed speech, besides that of its frames.
const GAP_OPENING_COST: f64 = 10.0;
/// A path is pruned this far below the one that still waits for the sentence,
const BEAM_BELOW_GAP: f64 = 30.0;
/// or this far below the best. That is wide, since a speaker may read most of a sentence and start again.
const BEAM: f32 = 500.0;

/// A sentence, from its first token to its last.
#[derive(Clone)]
pub(super) struct Placement {
    pub(super) sentence: usize,
    pub(super) frames: Range<usize>,
    /// How much better than a gap it explains those frames.
    pub(super) gain: f64,
}

/// A sequence of placements: its score, and the position of its last among the candidates.
#[derive(Clone, Copy)]
struct Prefix {
    score: f64,
    last: usize,
    /// Whether it ends with a wildcard, so that speech may follow at no cost.
    is_open: bool,
}

impl Prefix {
    const NONE: Self = Self { score: f64::NEG_INFINITY, last: usize::MAX, is_open: false };
    const EMPTY: Self = Self { score: 0.0, ..Self::NONE };

    fn or(self, other: Self) -> Self {
        if other.score > self.score { other } else { self }
    }

    fn plus(self, gain: f64) -> Self {
        Self { score: self.score + gain, ..self }
    }
}

/// The prefixes that wait in a gap for the next sentence.
struct Gap {
    /// The best that has met next to no speech.
    silent: Prefix,
    /// The best that has paid for any speech.
    open: Prefix,
    /// It is 0 if the sentence starts with a wildcard.
    opening_cost: f64,
}

impl Gap {
    const EMPTY: Self =
        Self { silent: Prefix::NONE, open: Prefix::NONE, opening_cost: GAP_OPENING_COST };

    fn enter(&mut self, prefix: Prefix) {
        self.silent = self.silent.or(prefix);
        self.enter_earlier(prefix);
    }

    /// For a prefix that may have met any speech since it ended.
    fn enter_earlier(&mut self, prefix: Prefix) {
        self.open =
            self.open.or(prefix.plus(if prefix.is_open { 0.0 } else { -self.opening_cost }));
    }

    fn wait<F: Float>(&mut self, recording: &Recording<'_, F>, frame: usize) {
        let FrameCosts { gap, silence, .. } = recording.costs(frame);
        self.silent.score += f64::from(gap - silence.min(MISMATCH_COST));
    }

    fn best(&self) -> Prefix {
        self.silent.or(self.open)
    }
}

struct Search<'a, F> {
    recording: &'a Recording<'a, F>,
    /// Each with the position of the one before it.
    candidates: Vec<(Placement, usize)>,
    /// For each frame, the best prefix of any length whose last sentence ends just before it.
    endings: Vec<Prefix>,
    /// The prefixes that end with the latest sentence, by the frame after it.
    latest: Vec<(usize, Prefix)>,
    /// The start of the latest window, and the best of the `endings` before it.
    passed: (usize, Prefix),
}

/// The best sequence of placements.
pub(super) fn search<F: Float>(
    recording: &Recording<'_, F>,
    sentences: &[Sentence<'_>],
    windows: &[Option<Range<usize>>],
    mut progress: impl FnMut(f64),
) -> Vec<Placement> {
    let mut search = Search {
        recording,
        candidates: Vec::new(),
        endings: vec![Prefix::NONE; recording.len() + 1],
        latest: vec![(0, Prefix::EMPTY)],
        passed: (0, Prefix::NONE),
    };
    search.endings[0] = Prefix::EMPTY;
    for (index, (sentence, window)) in sentences.iter().zip(windows).enumerate() {
        progress(index as f64 / sentences.len() as f64);
        match window {
            Some(window) => search.add(index, sentence, window.clone()),
            None if sentence.slots.is_empty() => {}
            None => search.latest.clear(),
        }
    }
    let entries = search.entries(search.passed.0..recording.len(), false);
    let candidate = |position: usize| search.candidates.get(position);
    let last = candidate(entries[entries.len() - 1].last);
    let chain = std::iter::successors(last, |&&(_, before)| candidate(before));
    let mut placements: Vec<_> = chain.map(|(placement, _)| placement.clone()).collect();
    placements.reverse();
    placements
}

impl<F: Float> Search<'_, F> {
    /// The best prefix before the next sentence, at each frame of its window and at the end.
    fn entries(&mut self, window: Range<usize>, starts_open: bool) -> Vec<Prefix> {
        let passed = self.endings[self.passed.0..window.start].iter();
        self.passed = (window.start, passed.copied().fold(self.passed.1, Prefix::or));
        let opening_cost = if starts_open { 0.0 } else { GAP_OPENING_COST };
        let (mut gap, mut latest) =
            (Gap { opening_cost, ..Gap::EMPTY }, self.latest.iter().peekable());
        gap.enter_earlier(self.passed.1.plus(-SKIP_COST));
        while let Some((_, prefix)) = latest.next_if(|(end, _)| *end < window.start) {
            gap.enter_earlier(*prefix);
        }
        let entry = |frame: usize| {
            if frame > window.start {
                gap.wait(self.recording, frame - 1);
            }
            if let Some(&(_, prefix)) = latest.next_if(|(end, _)| *end == frame) {
                gap.enter(prefix);
            }
            gap.enter(self.endings[frame].plus(-SKIP_COST));
            gap.best()
        };
        (window.start..window.end + 1).map(entry).collect()
    }

    /// Adds the candidates of the next sentence.
    fn add(&mut self, index: usize, sentence: &Sentence<'_>, window: Range<usize>) {
        let entries = self.entries(window.clone(), sentence.leading_reach > 0);
        let (mut trellis, mut after) = (Trellis::new(&sentence.slots, BEAM), Gap::EMPTY);
        self.latest.clear();
        for (frame, entry) in window.clone().zip(&entries) {
            trellis.advance(self.recording, frame, entry.score, entry.score - BEAM_BELOW_GAP);
            after.wait(self.recording, frame);
            let Path { score, start } = trellis.exit();
            // Otherwise an earlier end of this sentence serves every later one as well.
            if score <= after.best().score {
                continue;
            }
            let (before, frames) = (entries[start - window.start], start..frame + 1);
            if score > before.score {
                let prefix = Prefix {
                    score,
                    last: self.candidates.len(),
                    is_open: sentence.trailing_reach > 0,
                };
                after.enter(prefix);
                self.latest.push((frames.end, prefix));
                self.endings[frames.end] = self.endings[frames.end].or(prefix);
                let placement = Placement { sentence: index, frames, gain: score - before.score };
                self.candidates.push((placement, before.last));
            }
        }
    }
}
