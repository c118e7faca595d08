//! The scores of a recording, as the search reads them.
//!
//! The *cost* of a class is how far its score lies below the best of its frame. A *gain* is what a
//! path saves on that frame compared with the gap between two sentences, which takes any speech. So a
//! path's score stays the same while it waits in a gap, however long.

use fearless_simd::Level;
use rayon::prelude::*;

use super::costs::GAP_COST;
use super::sentence::{Sentence, Units};
use crate::search::scanner::FrameScanner;
use crate::search::{DecodeError, SearchWarning};
use crate::simd::instruction_set::instruction_set;
use crate::threads::check_interrupt_at;
use crate::{Emissions, Float, Label, Result, TokenIds};

/// In a sentence, a pause costs this much for each token that would have fitted into it. Otherwise a
/// misrecognized word at the sentence's edge would be matched with one across the next pause.
const PAUSE_COST: f32 = 1.0;
/// So many tokens are free,
const SHORT_PAUSE: f32 = 2.5;
/// and no pause costs more than this.
const MAX_PAUSE_COST: f32 = 10.0;

/// A thread summarizes at least about this many scores at a time.
const SCORES_PER_TASK: usize = 1 << 16;

#[derive(Clone, Copy, Default)]
struct Frame {
    peak: f64,
    /// What a log-softmax of logits subtracts.
    normalizer: f64,
    /// The lower of the costs of the blank and the separator.
    silence_cost: f32,
    /// Its share of the cost of its pause.
    pause_cost: f32,
    best: Label,
}

/// What a frame costs in a gap, what it costs as silence, and what its pause adds in a sentence.
#[derive(Clone, Copy)]
pub(super) struct FrameCosts {
    pub(super) gap: f32,
    pub(super) silence: f32,
    pub(super) pause: f32,
}

pub(super) struct Recording<'a, F> {
    emissions: &'a Emissions<'a, F>,
    pub(super) units: &'a Units<'a>,
    pub(super) level: Level,
    /// The usual frames from one token to the next. The frame shift is not known, so pauses are measured by this.
    pub(super) token_interval: f32,
    frames: Vec<Frame>,
}

impl<'a, F: Float> Recording<'a, F> {
    pub(super) fn new(
        emissions: &'a Emissions<'a, F>,
        units: &'a Units<'a>,
        logits: bool,
    ) -> Result<Self> {
        let (&[len], [_, _, classes]) = (emissions.lengths(), emissions.shape()) else {
            return Err(DecodeError::RecordingIsBatch(emissions.lengths().len()).into());
        };
        let silences = [units.blank, units.separator.unwrap_or(units.blank)];
        if len > 0 && silences.iter().any(|&token| token as usize >= classes) {
            return Err(units.mismatch(classes).into());
        }
        let scanner = FrameScanner::new()?;
        let summarize = |scratch: &mut Vec<F>, (at, frame): (usize, &mut Frame)| {
            check_interrupt_at(at);
            let scores = emissions.frame(0, at, scratch);
            let Some((best, normalizer)) = scanner.scan(scores, logits) else { return Some(at) };
            let [blank, separator] = silences.map(|class| scores[class as usize].wide());
            let peak = scores[best].wide().max(f64::MIN);
            let silence_cost = (peak - blank.max(separator)) as f32;
            *frame = Frame { peak, normalizer, silence_cost, pause_cost: 0.0, best: best as Label };
            None
        };
        let mut frames = vec![Frame::default(); len];
        let each = frames.par_iter_mut().enumerate().with_min_len(SCORES_PER_TASK / classes.max(1));
        match each.map_init(Vec::new, summarize).flatten_iter().min() {
            Some(frame) => Err(DecodeError::BadScore { utterance: 0, frame }.into()),
            None => Ok(Self {
                emissions,
                units,
                level: instruction_set()?,
                token_interval: 0.0,
                frames,
            }
            .with_pause_costs()),
        }
    }

    /// The sentences of `ids`, whose tokens the scores must have.
    pub(super) fn sentences<'t>(&self, ids: &'t TokenIds) -> Result<Vec<Sentence<'t>>> {
        let sentences: Vec<_> =
            (0..ids.len()).map(|at| Sentence::new(self.units, ids, at)).collect();
        let (classes, mut slots) =
            (self.emissions.shape()[2], sentences.iter().flat_map(|it| &it.slots));
        if self.len() > 0 && slots.any(|slot| slot.token as usize >= classes) {
            return Err(self.units.mismatch(classes).into());
        }
        Ok(sentences)
    }

    fn with_pause_costs(mut self) -> Self {
        let starts: Vec<_> = self.greedy_tokens().map(|(_, frame)| frame).collect();
        let mut intervals: Vec<_> = starts.windows(2).map(|pair| pair[1] - pair[0]).collect();
        intervals.sort_unstable();
        intervals.truncate(intervals.len() - intervals.len() / 10);
        let interval = intervals.iter().sum::<usize>().max(1) as f32 / intervals.len() as f32;
        self.token_interval = interval;
        let is_silent = |frame: &Frame| frame.silence_cost == 0.0;
        for pause in self.frames.chunk_by_mut(|a, b| is_silent(a) && is_silent(b)) {
            let len = pause.len() as f32;
            let cost = (PAUSE_COST * (len / interval - SHORT_PAUSE)).clamp(0.0, MAX_PAUSE_COST);
            pause.iter_mut().for_each(|frame| frame.pause_cost = cost / len);
        }
        self
    }

    pub(super) fn len(&self) -> usize {
        self.frames.len()
    }

    pub(super) fn warning(&self) -> Option<SearchWarning> {
        let (found, expected) = (self.emissions.shape()[2], self.units.table.num_classes());
        (found != expected).then_some(SearchWarning::OtherClasses { found, expected })
    }

    /// Whether the frame's best class is neither the blank nor the separator.
    pub(super) fn is_speech(&self, frame: usize) -> bool {
        self.frames[frame].silence_cost > 0.0
    }

    /// Each token of the greedy transcript other than the separator, with its first frame.
    pub(super) fn greedy_tokens(&self) -> impl Iterator<Item = (Label, usize)> {
        let starts = |&at: &usize| at == 0 || self.frames[at].best != self.frames[at - 1].best;
        let frames = (0..self.len()).filter(|&at| self.is_speech(at)).filter(starts);
        frames.map(|at| (self.frames[at].best, at))
    }

    #[inline]
    pub(super) fn costs(&self, frame: usize) -> FrameCosts {
        let Frame { silence_cost: silence, pause_cost: pause, .. } = self.frames[frame];
        FrameCosts { gap: silence.min(GAP_COST), silence, pause }
    }

    #[inline]
    pub(super) fn token_costs(&self, frame: usize, tokens: &[Label], costs: &mut [f32]) {
        let (score, peak) = (self.emissions.scores_at(0, frame), self.frames[frame].peak);
        for (cost, &token) in costs.iter_mut().zip(tokens) {
            *cost = (peak - score(token as usize).wide()) as f32;
        }
    }

    /// It is infinite for a class that the scores lack.
    #[inline]
    pub(super) fn token_cost(&self, frame: usize, token: Label) -> f32 {
        let mut cost = [f32::INFINITY];
        if (token as usize) < self.emissions.shape()[2] {
            self.token_costs(frame, &[token], &mut cost);
        }
        cost[0]
    }

    /// The log-probability of a token, or with `None` that of silence.
    pub(super) fn log_prob(&self, frame: usize, token: Option<Label>) -> f64 {
        let Frame { peak, normalizer, silence_cost, .. } = self.frames[frame];
        let of_token = |token| self.emissions.scores_at(0, frame)(token as usize).wide();
        token.map_or(peak - f64::from(silence_cost), of_token) - normalizer
    }
}
