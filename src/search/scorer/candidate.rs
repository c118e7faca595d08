//! A hypothesis, and how a token extends it.

use super::language::{Language, Text};
use super::word_scorer::WordScorer;
use crate::search::histories::Histories;
use crate::search::traceback::{Backpointer, Traceback};
use crate::{EPSILON, Label};

/// A term this far below another is lost in the rounding of `f32` scores.
const NEGLIGIBLE: f64 = -17.0;

/// A token of a hypothesis, with the frames that its likeliest alignment gives it.
#[derive(Clone, Copy)]
pub(in crate::search) struct Step {
    pub(in crate::search) token: Label,
    pub(super) starts_word: bool,
    /// Its highest log-probability.
    pub(in crate::search) peak: f32,
    pub(in crate::search) start: usize,
    pub(in crate::search) end: usize,
}

impl Step {
    #[inline]
    pub(in crate::search) fn new(
        token: Label,
        starts_word: bool,
        score: f64,
        frame: usize,
    ) -> Self {
        Self { token, starts_word, peak: score as f32, start: frame, end: frame + 1 }
    }
}

#[derive(Clone, Copy)]
pub(in crate::search) struct Candidate {
    /// The log-probability of its alignments.
    pub(in crate::search) acoustic: f64,
    pub(in crate::search) text: Text,
    pub(in crate::search) last: Backpointer<Step>,
    /// Whether only a provisional bonus has saved it from pruning. It then lives as long as its
    /// hotword may still match, so a hotword that is not spoken leaves the search as it was.
    pub(in crate::search) needs_hotword: bool,
}

impl Candidate {
    #[inline]
    pub(in crate::search) fn total(&self) -> f64 {
        self.acoustic + self.text.estimate()
    }

    /// The beam is measured from this, so that a hotword that is only begun prunes nothing.
    #[inline]
    pub(in crate::search) fn assured_total(&self) -> f64 {
        self.total() - f64::from(self.text.provisional_bonus)
    }

    /// Whether `token` would neither write a letter nor end a word after it.
    #[inline]
    pub(in crate::search) fn pauses_with(&self, scorer: &WordScorer, token: Label) -> bool {
        scorer.is_mark(token)
            || !self.text.is_inside_word() && scorer.alphabet().has_no_letter(token)
    }

    /// Adds the alignments of `other`, and takes all else from the likelier of the two.
    #[inline]
    pub(in crate::search) fn absorb(&mut self, other: &Self) {
        let acoustic = log_add(self.acoustic, other.acoustic);
        let needs_hotword = self.needs_hotword && other.needs_hotword;
        *self = Self {
            acoustic,
            needs_hotword,
            ..if other.acoustic > self.acoustic { *other } else { *self }
        };
    }
}

/// What the candidates of one utterance have in common: their earlier tokens and words.
pub(in crate::search) struct Texts {
    pub(super) traceback: Traceback<Step>,
    pub(super) histories: Histories,
}

impl Texts {
    /// Also gives the empty text.
    pub(in crate::search) fn start(scorer: &WordScorer) -> (Self, Candidate) {
        let mut histories = Histories::new();
        let text = Language { scorer, histories: &mut histories }.empty_text();
        let last = Backpointer::start(Step::new(EPSILON, false, 0.0, 0));
        let empty = Candidate { acoustic: 0.0, text, last, needs_hotword: false };
        (Self { traceback: Traceback::new(), histories }, empty)
    }

    /// Whether a word boundary that no token marks may, or must, come between `source` and `token`.
    #[inline]
    pub(in crate::search) fn boundary_choices(
        &mut self,
        scorer: &WordScorer,
        source: &Candidate,
        token: Label,
    ) -> &'static [bool] {
        Language { scorer, histories: &mut self.histories }.boundary_choices(&source.text, token)
    }

    /// `source` and `step`, unless that is forbidden or not above `cutoff`. `recorded` keeps the place
    /// of `source` in the traceback, for its other extensions.
    #[inline]
    pub(in crate::search) fn extend(
        &mut self,
        scorer: &WordScorer,
        (source, recorded): (&Candidate, &mut Option<u32>),
        step: Step,
        acoustic: f64,
        cutoff: f64,
    ) -> Option<Candidate> {
        let mut language = Language { scorer, histories: &mut self.histories };
        let text = language.extend(&source.text, step.token, step.starts_word)?;
        let unbiased = acoustic + source.text.estimate() - f64::from(source.text.provisional_bonus);
        let is_biased = source.needs_hotword || unbiased <= cutoff;
        let needs_hotword = is_biased && text.hotwords == source.text.hotwords;
        let has_lost_hotword = needs_hotword && text.provisional_bonus == 0.0;
        if has_lost_hotword || acoustic + text.estimate() <= cutoff {
            return None;
        }
        let before = *recorded.get_or_insert_with(|| self.traceback.push(source.last));
        Some(Candidate { acoustic, text, last: Backpointer { step, before }, needs_hotword })
    }

    /// Now and then, frees what none of the `live` candidates needs.
    #[inline]
    pub(in crate::search) fn collect_garbage<'a>(
        &mut self,
        live: impl Iterator<Item = &'a mut Candidate>,
    ) {
        if self.traceback.is_full() || self.histories.is_full() {
            let (ends, histories): (Vec<_>, Vec<_>) =
                live.map(|it| (&mut it.last, &mut it.text.history)).unzip();
            self.traceback.collect_garbage(ends.into_iter());
            self.histories.collect_garbage(histories.into_iter());
        }
    }
}

#[inline]
pub(in crate::search) fn log_add(a: f64, b: f64) -> f64 {
    let (high, low) = if a > b { (a, b) } else { (b, a) };
    if low - high > NEGLIGIBLE {
        high + f64::from((1.0 + ((low - high) as f32).exp()).ln())
    } else {
        high
    }
}
