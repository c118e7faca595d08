//! How well a text fits its audio, judged by the worst stretch of their alignment.

use super::Alignment;
use crate::WILDCARD;

/// The length of a stretch, in frames of speech: about one word of a letter model.
const STRETCH: f64 = 10.0;
/// This puts 0.5 between the right and the wrong texts of a model with a moderate error rate.
const TEMPERATURE: f64 = 4.0;
const LOWEST_LOG_PROB: f64 = -20.0;

/// A frame of an alignment.
#[derive(Clone, Copy)]
pub(crate) struct FrameEvidence {
    /// That of the frame's label.
    pub(crate) log_prob: f64,
    pub(crate) is_blank: bool,
}

/// See [`Alignment::confidence`].
pub(crate) fn confidence(frames: impl Iterator<Item = FrameEvidence>) -> f64 {
    // Running sums of the frames of speech and of the log-probabilities.
    let mut sums = vec![(0.0, 0.0)];
    let (mut speech, mut total, mut has_token) = (0.0, 0.0, false);
    for FrameEvidence { log_prob, is_blank } in frames {
        let log_prob = log_prob.clamp(LOWEST_LOG_PROB, 0.0);
        // A blank counts as speech as far as the model doubts it, so silence does not dilute the mean.
        speech += if is_blank { 1.0 - log_prob.exp() } else { 1.0 };
        total += log_prob;
        has_token |= !is_blank;
        sums.push((speech, total));
    }
    let (mut worst, mut start) = (total / speech, 0);
    for &(speech, total) in sums.iter().skip_while(|(speech, _)| *speech < STRETCH) {
        while speech - sums[start + 1].0 >= STRETCH {
            start += 1;
        }
        worst = worst.min((total - sums[start].1) / (speech - sums[start].0));
    }
    if has_token { (worst / TEMPERATURE).exp() } else { 0.0 }
}

impl Alignment {
    /// How well the text fits the audio, from 0 to 1. Below 0.5, a word is probably missing or wrong.
    ///
    /// Unlike the scores of tokens and words, it counts the blank frames too, so it also falls when
    /// the speech has a word that the text lacks. It is `exp(m / 4)`, where `m` is the mean
    /// log-probability over the worst stretch of 10 frames of speech. Wildcards do not count. It is 0
    /// if there is no path or no token.
    pub fn confidence(&self) -> f64 {
        let mut is_blank = vec![true; self.path.len()];
        for token in &self.tokens {
            is_blank.iter_mut().take(token.end).skip(token.start).for_each(|it| *it = false);
        }
        let frames = self.path.iter().zip(&self.frame_scores).zip(is_blank);
        let spelled = frames.filter(|((label, _), _)| **label != WILDCARD);
        confidence(spelled.map(|((_, &log_prob), is_blank)| FrameEvidence { log_prob, is_blank }))
    }
}
