//! How well a text fits its audio, judged by the worst stretch of their alignment.

use unicode_width::UnicodeWidthChar;

use super::{Alignment, WordSpan};
use crate::WILDCARD;

/// A stretch has the frames of speech that so many letters take on average, which is about one word
/// whatever the units are. A Chinese character counts as two.
const STRETCH_LETTERS: f64 = 5.0;
/// Its frames if there are no words to tell.
const USUAL_STRETCH: f64 = 10.0;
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
pub(crate) fn confidence(frames: impl Iterator<Item = FrameEvidence>, words: &[WordSpan]) -> f64 {
    // Running sums of the frames of speech and of the log-probabilities.
    let mut sums = vec![(0.0, 0.0)];
    let (mut speech, mut total, mut token_frames) = (0.0, 0.0, 0_usize);
    for FrameEvidence { log_prob, is_blank } in frames {
        let log_prob = log_prob.clamp(LOWEST_LOG_PROB, 0.0);
        // A blank counts as speech as far as the model doubts it, so silence does not dilute the mean.
        speech += if is_blank { 1.0 - log_prob.exp() } else { 1.0 };
        total += log_prob;
        token_frames += usize::from(!is_blank);
        sums.push((speech, total));
    }
    let spelled = words.iter().filter(|word| !word.wildcard).flat_map(|word| word.word.chars());
    let letters: usize = spelled.filter(|c| c.is_alphabetic()).filter_map(|c| c.width()).sum();
    let stretch = match letters {
        0 => USUAL_STRETCH,
        _ => {
            (STRETCH_LETTERS * token_frames as f64 / letters as f64).clamp(2.0, 2.0 * USUAL_STRETCH)
        }
    };
    let (mut worst, mut start) = (total / speech, 0);
    for &(speech, total) in sums.iter().skip_while(|(speech, _)| *speech < stretch) {
        while speech - sums[start + 1].0 >= stretch {
            start += 1;
        }
        worst = worst.min((total - sums[start].1) / (speech - sums[start].0));
    }
    if token_frames > 0 { (worst / TEMPERATURE).exp() } else { 0.0 }
}

impl Alignment {
    /// How well the text fits the audio, from 0 to 1. Below 0.5, a word is probably missing or wrong.
    ///
    /// Unlike the scores of tokens and words, it counts the blank frames too, so it also falls when
    /// the speech has a word that the text lacks. It is `exp(m / 4)`, where `m` is the mean
    /// log-probability over the worst stretch of about one word. Wildcards do not count. It is 0
    /// if there is no path or no token.
    pub fn confidence(&self) -> f64 {
        let mut is_blank = vec![true; self.path.len()];
        for token in &self.tokens {
            is_blank.iter_mut().take(token.end).skip(token.start).for_each(|it| *it = false);
        }
        let frames = self.path.iter().zip(&self.frame_scores).zip(is_blank);
        let spelled = frames.filter(|((label, _), _)| **label != WILDCARD);
        confidence(
            spelled.map(|((_, &log_prob), is_blank)| FrameEvidence { log_prob, is_blank }),
            &self.words,
        )
    }
}
