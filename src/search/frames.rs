//! The one reader of a model's output. It takes log-probabilities, logits or probabilities, with any
//! padding, and gives each search log-probabilities.

use super::DecodeError;
use super::classes::{BlankVotes, Classes};
use super::scanner::FrameScanner;
use crate::threads::check_interrupt_at;
use crate::{Emissions, Float, Label, Result};

/// Rounding errors cannot raise a log-probability above this.
const HIGHEST_LOG_PROBABILITY: f64 = 0.01;
/// Nor, even in 16 bits, can they move a sum of probabilities or the log of one by more than this.
const ROUNDING: f64 = 0.05;
/// A frame with no higher score is a mask, wherever it is.
const MASK_SCORE: f64 = -50.0;

/// The log-probabilities of a frame are `scores` minus `normalizer`.
pub(crate) struct Frame<'a, F> {
    pub(crate) scores: &'a [F],
    pub(super) normalizer: f64,
    /// The first of the best classes, or the blank if all are alike.
    pub(super) best: Label,
    /// Whether `scores` are not the caller's own.
    pub(super) is_rewritten: bool,
}

/// Reads the frames of one utterance. What it makes of a frame depends on no later one.
#[derive(Clone)]
pub(crate) struct FrameReader {
    classes: Classes,
    /// `Some(false)` takes the scores as they are. `None` ends at the first frame of logits.
    logits: Option<bool>,
    consumed: usize,
    has_met_speech: bool,
    votes: BlankVotes,
}

impl FrameReader {
    pub(crate) fn new(classes: &Classes, logits: Option<bool>) -> Self {
        let (classes, votes) = (classes.clone(), BlankVotes::default());
        Self { classes, logits, consumed: 0, has_met_speech: false, votes }
    }

    pub(super) fn consumed(&self) -> usize {
        self.consumed
    }

    pub(super) fn takes_logits(&self) -> bool {
        self.logits == Some(true)
    }

    /// Reads a whole utterance, less the padding at its end.
    pub(crate) fn read_all<F: Float>(
        &mut self,
        emissions: &Emissions<'_, F>,
        utterance: usize,
        take: impl FnMut(Frame<'_, F>, bool) -> Result<(), DecodeError>,
    ) -> Result<()> {
        let frames = self.frames_of(emissions, utterance);
        self.read(emissions, utterance, 0..frames, take)?;
        Ok(self.check_blank()?)
    }

    /// Reads a chunk of a stream. If that is refused, `take` gets none of it.
    pub(super) fn read_chunk<F: Float>(
        &mut self,
        chunk: &Emissions<'_, F>,
        take: impl FnMut(Frame<'_, F>, bool) -> Result<(), DecodeError>,
    ) -> Result<()> {
        let &[frames] = chunk.lengths() else {
            return Err(DecodeError::ChunkIsBatch(chunk.lengths().len()).into());
        };
        Self { logits: Some(false), ..self.clone() }.read(chunk, 0, 0..frames, |_, _| Ok(()))?;
        self.read(chunk, 0, 0..frames, take)
    }

    pub(super) fn check_blank(&self) -> Result<(), DecodeError> {
        self.classes.check_blank(&self.votes)
    }

    /// The frames of an utterance before its padding.
    pub(super) fn frames_of<F: Float>(
        &self,
        emissions: &Emissions<'_, F>,
        utterance: usize,
    ) -> usize {
        let ([_, _, classes], frames) = (emissions.shape(), emissions.lengths()[utterance]);
        if self.logits == Some(false) {
            return frames;
        }
        let tells = |&frame: &usize| {
            let score = emissions.scores_at(utterance, frame);
            (1..classes).any(|class| score(class) != score(0) || score(0).wide() == f64::INFINITY)
        };
        let Some(end) = (0..frames).rfind(tells).map(|last| last + 1) else { return frames };
        // One last frame may be meant: the model cannot tell its class, or allows none.
        let is_meant = |score: f64| is_uniform(score, classes) || score == f64::NEG_INFINITY;
        if end + 1 == frames && is_meant(emissions.scores_at(utterance, end)(0).wide()) {
            frames
        } else {
            end
        }
    }

    /// Passes on the frames at `positions`, each with whether it is the last of them.
    pub(super) fn read<F: Float>(
        &mut self,
        emissions: &Emissions<'_, F>,
        utterance: usize,
        positions: impl Iterator<Item = usize>,
        mut take: impl FnMut(Frame<'_, F>, bool) -> Result<(), DecodeError>,
    ) -> Result<()> {
        let (scanner, before) = (FrameScanner::new()?, self.consumed);
        let (mut gathered, mut rewritten, mut positions) =
            (Vec::new(), Vec::new(), positions.peekable());
        while let Some(position) = positions.next() {
            check_interrupt_at(64 * position);
            let scores = emissions.frame(utterance, position, &mut gathered);
            let frame = self.interpret(scanner, scores, &mut rewritten);
            let frame =
                frame.ok_or(DecodeError::BadScore { utterance, frame: before + position })?;
            self.classes.check_best(frame.best, emissions.shape())?;
            self.votes.add(
                frame.best,
                frame.scores[frame.best as usize].wide() - frame.normalizer,
                &self.classes,
            );
            take(frame, positions.peek().is_none())?;
            self.consumed += 1;
        }
        Ok(())
    }

    /// `None` if a score is NaN or +∞.
    #[inline]
    fn interpret<'a, F: Float>(
        &mut self,
        scanner: FrameScanner,
        scores: &'a [F],
        rewritten: &'a mut Vec<F>,
    ) -> Option<Frame<'a, F>> {
        let (mut best, mut normalizer) = scanner.scan(scores, self.takes_logits())?;
        let (peak, blank) = (scores[best].wide(), self.classes.blank as usize);
        rewritten.clear();
        if best == 0 && blank < scores.len() && scores.iter().all(|&score| score == scores[0]) {
            best = blank;
            if self.is_padding(peak, scores.len()) {
                rewritten.resize(scores.len(), F::of(f64::NEG_INFINITY));
                (rewritten[blank], normalizer) = (F::of(0.0), 0.0);
            }
        } else {
            self.has_met_speech = true;
            if self.logits.is_none() && peak > 0.0 {
                if are_probabilities(scores) {
                    rewritten.extend(scores.iter().map(|score| F::of(score.wide().ln())));
                } else if peak > HIGHEST_LOG_PROBABILITY {
                    self.logits = Some(true);
                    normalizer = scanner.scan(scores, true)?.1;
                }
            }
            if self.classes.merge_synonyms(scores, rewritten) {
                best = scanner.scan(rewritten, false)?.0;
            }
        }
        let is_rewritten = !rewritten.is_empty();
        Some(Frame {
            scores: if is_rewritten { rewritten } else { scores },
            normalizer,
            best: best as Label,
            is_rewritten,
        })
    }

    /// Whether a frame in which each class has `score` is padding. A frame of -∞ has no path instead.
    fn is_padding(&self, score: f64, classes: usize) -> bool {
        let is_filler = score < MASK_SCORE || self.has_met_speech && !is_uniform(score, classes);
        is_filler && score.is_finite() && self.logits != Some(false)
    }
}

/// Whether `score` is the log-probability of each class when a model cannot tell them apart.
fn is_uniform(score: f64, classes: usize) -> bool {
    (score + (classes as f64).ln()).abs() < ROUNDING
}

fn are_probabilities<F: Float>(scores: &[F]) -> bool {
    scores.iter().all(|score| score.wide() >= 0.0)
        && (scores.iter().map(|score| score.wide()).sum::<f64>() - 1.0).abs() < ROUNDING
}
