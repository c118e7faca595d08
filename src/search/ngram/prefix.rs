//! One hypothesis of the prefix beam search.

use super::language::Text;
use crate::search::histories::mix;
use crate::search::traceback::Backpointer;
use crate::{EPSILON, Label};

/// A term this far below another is lost in the rounding of `f32` scores.
const NEGLIGIBLE: f64 = -17.0;

/// A token of a hypothesis, with the frames that its likeliest alignment gives it.
#[derive(Clone, Copy)]
pub(super) struct Step {
    pub(super) token: Label,
    pub(super) starts_word: bool,
    /// Its highest log-probability.
    pub(super) peak: f32,
    pub(super) start: usize,
    pub(super) end: usize,
}

impl Step {
    #[inline]
    pub(super) fn new(token: Label, starts_word: bool, score: f64, frame: usize) -> Self {
        Self { token, starts_word, peak: score as f32, start: frame, end: frame + 1 }
    }
}

const NO_STEP: Step = Step { token: EPSILON, starts_word: false, peak: 0.0, start: 0, end: 0 };

#[derive(Clone, Copy)]
pub(super) struct Prefix {
    /// The log-probabilities of the alignments that end in a blank, of those that end in the last
    /// token, and of all.
    pub(super) blank: f64,
    pub(super) non_blank: f64,
    pub(super) acoustic: f64,
    pub(super) text: Text,
    pub(super) last: Backpointer<Step>,
    /// Whether only a provisional bonus has saved it from pruning. It then lives as long as its
    /// hotword may still match, so a hotword that is not spoken leaves the search as it was.
    pub(super) needs_hotword: bool,
}

impl Prefix {
    pub(super) fn empty(text: Text) -> Self {
        let last = Backpointer::start(NO_STEP);
        Self {
            blank: 0.0,
            non_blank: f64::NEG_INFINITY,
            acoustic: 0.0,
            text,
            last,
            needs_hotword: false,
        }
    }

    /// A hypothesis whose alignments all start its last token at this frame.
    #[inline]
    pub(super) fn new(
        acoustic: f64,
        text: Text,
        last: Backpointer<Step>,
        needs_hotword: bool,
    ) -> Self {
        Self { blank: f64::NEG_INFINITY, non_blank: acoustic, acoustic, text, last, needs_hotword }
    }

    /// The log-probability of the alignments that `token` can follow as a new token. One that equals
    /// the last is new only after a blank.
    #[inline]
    pub(super) fn acoustic_before(&self, token: Label) -> f64 {
        if token == self.last.step.token { self.blank } else { self.acoustic }
    }

    #[inline]
    pub(super) fn total(&self) -> f64 {
        self.acoustic + self.text.estimate()
    }

    /// The beam is measured from this, so that a hotword that is only begun prunes nothing.
    #[inline]
    pub(super) fn assured_total(&self) -> f64 {
        self.total() - f64::from(self.text.provisional_bonus)
    }

    #[inline]
    pub(super) fn identity(&self) -> u64 {
        mix(self.text.hash, self.last.step.token)
    }
}

#[inline]
pub(super) fn log_add(a: f64, b: f64) -> f64 {
    let (high, low) = if a > b { (a, b) } else { (b, a) };
    if low - high > NEGLIGIBLE {
        high + f64::from((1.0 + ((low - high) as f32).exp()).ln())
    } else {
        high
    }
}
