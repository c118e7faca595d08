//! What decoders check and compute over all classes of a frame.

use rayon::prelude::*;

use super::DecodeError;
use super::warning::SearchWarning;
use crate::threads::check_interrupt;
use crate::{Emissions, Float, Label};

/// Rounding errors cannot raise a log-probability above this.
pub(crate) const HIGHEST_LOG_PROBABILITY: f64 = 0.01;

/// The scores of one frame. Minus infinity is a score like any other.
pub(super) fn checked_frame<'a, F: Float>(
    emissions: &'a Emissions<'_, F>,
    utterance: usize,
    frame: usize,
    scratch: &'a mut Vec<F>,
) -> Result<&'a [F], DecodeError> {
    check_interrupt();
    let scores = emissions.frame(utterance, frame, scratch);
    // Without an early exit, this is vectorised.
    let usable = scores.iter().fold(true, |usable, score| usable & (score.wide() < f64::INFINITY));
    usable.then_some(scores).ok_or(DecodeError::BadScore { utterance, frame })
}

pub(super) fn check_chunk<F: Float>(chunk: &Emissions<'_, F>) -> Result<(), DecodeError> {
    match chunk.lengths().len() {
        1 => Ok(()),
        utterances => Err(DecodeError::ChunkIsBatch(utterances)),
    }
}

/// What a log-softmax subtracts from each of a frame's `logits`.
pub(super) fn log_sum<F: Float>(logits: &[F]) -> f64 {
    let (_, peak) = best_class(logits);
    peak + logits.iter().map(|logit| (logit.wide() - peak).exp()).sum::<f64>().ln()
}

/// The first of the best classes, and its score.
pub(super) fn best_class<F: Float>(scores: &[F]) -> (Label, f64) {
    let best = scores.iter().map(|score| score.wide()).fold(f64::NEG_INFINITY, f64::max);
    (scores.iter().position(|score| score.wide() == best).unwrap_or(0) as Label, best)
}

impl<F: Float> Emissions<'_, F> {
    /// A one-line warning about the first utterance with a score above 0.01, since
    /// log-probabilities cannot be positive. `name` turns the utterance's index into its name in
    /// the message.
    pub fn warn_of_positive_scores(&self, name: impl FnOnce(usize) -> String) -> Option<String> {
        self.positive_scores_warning(name).as_ref().map(ToString::to_string)
    }

    pub(crate) fn positive_scores_warning(
        &self,
        name: impl FnOnce(usize) -> String,
    ) -> Option<SearchWarning> {
        let is_positive = |&utterance: &usize| {
            let (mut scratch, highest) = (Vec::new(), F::of(HIGHEST_LOG_PROBABILITY));
            (0..self.lengths()[utterance]).any(|frame| {
                let scores = self.frame(utterance, frame, &mut scratch);
                scores.iter().fold(false, |any, &score| any | (score > highest))
            })
        };
        let utterance = (0..self.lengths().len()).into_par_iter().find_first(is_positive)?;
        Some(SearchWarning::PositiveScores { utterance: name(utterance) })
    }

    /// The amount that a log-softmax would subtract from the score of any path over the first
    /// `frames`.
    pub(crate) fn log_normalizer(&self, utterance: usize, frames: usize) -> f64 {
        let mut scratch = Vec::new();
        let of_frame = |frame| {
            check_interrupt();
            log_sum(self.frame(utterance, frame, &mut scratch))
        };
        (0..frames).map(of_frame).sum()
    }
}
