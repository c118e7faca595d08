//! CTC prefix beam search. A hypothesis is a text, and sums the probabilities of its alignments.

use std::collections::hash_map::Entry;

use foldhash::HashMap;

use super::LmDecoder;
use super::language::Language;
use super::prefix::{Prefix, Step, log_add};
use super::pruning::{Pruner, best_first};
use crate::search::frames::Frame;
use crate::search::histories::Histories;
use crate::search::traceback::{Backpointer, Traceback};
use crate::{Float, Label};

/// However few hypotheses may be active, this many tokens may be tried at a frame.
const MIN_TOKEN_LIMIT: usize = 32;

pub(super) struct PrefixSearch {
    /// Never empty.
    pub(super) active: Vec<Prefix>,
    pub(super) traceback: Traceback<Step>,
    pub(super) histories: Histories,
    /// Whether the search reached a frame that no hypothesis could consume.
    pub(super) has_no_path: bool,
    frames: usize,
    next: Vec<Prefix>,
    /// Scores below this do not enter `next`.
    cutoff: f64,
    /// The position of each identity in `next`. It is filled by the first new token of a frame.
    positions: HashMap<u64, u32>,
    tokens: Vec<(f64, Label)>,
    pruner: Pruner,
}

impl PrefixSearch {
    pub(super) fn start(decoder: &LmDecoder) -> Self {
        let mut histories = Histories::new();
        let text = Language { decoder, histories: &mut histories }.empty_text();
        Self {
            active: vec![Prefix::empty(text)],
            traceback: Traceback::new(),
            histories,
            has_no_path: false,
            frames: 0,
            next: Vec::new(),
            cutoff: f64::NEG_INFINITY,
            positions: HashMap::default(),
            tokens: Vec::new(),
            pruner: Pruner::default(),
        }
    }

    pub(super) fn advance<F: Float>(&mut self, decoder: &LmDecoder, frame: &Frame<'_, F>) {
        if self.has_no_path {
            return;
        }
        let Frame { scores, normalizer, best, .. } = *frame;
        let (scores, frame) = (&scores[..decoder.alphabet().num_classes()], self.frames);
        self.frames += 1;
        let (options, blank) = (decoder.options(), decoder.alphabet().tokenizer.blank());
        let score_of = |class: Label| {
            scores.get(class as usize).map_or(f64::NEG_INFINITY, |score| score.wide() - normalizer)
        };
        let best_total = self.keep_texts(frame, score_of, blank, options.beam);
        // The best class goes first, as it most likely sets a tight cutoff for the others.
        self.tokens.clear();
        self.tokens.extend((best != blank).then(|| (score_of(best), best)));
        self.add_tokens(decoder, frame);

        let threshold = (self.cutoff - best_total).max(options.min_token_score.into()) + normalizer;
        let others = (0..)
            .zip(scores)
            .filter(|&(class, score)| score.wide() > threshold && class != blank && class != best);
        self.tokens.clear();
        self.tokens.extend(others.map(|(class, _)| (score_of(class), class)));
        self.tokens.sort_unstable_by(best_first);
        self.tokens.truncate(options.max_active.max(MIN_TOKEN_LIMIT));
        self.add_tokens(decoder, frame);
        self.prune(decoder);
    }

    /// Starts `next` with the alignments that add no token: a blank, or the last token once more.
    /// Returns the best total before this frame.
    #[inline]
    fn keep_texts(
        &mut self,
        frame: usize,
        score_of: impl Fn(Label) -> f64,
        blank: Label,
        beam: f32,
    ) -> f64 {
        let (blank, mut best_before, mut best) =
            (score_of(blank), f64::NEG_INFINITY, f64::NEG_INFINITY);
        self.next.clear();
        self.positions.clear();
        self.next.extend_from_slice(&self.active);
        for prefix in &mut self.next {
            best_before = best_before.max(prefix.total());
            let (repeat, step) = (score_of(prefix.last.step.token), &mut prefix.last.step);
            (prefix.blank, prefix.non_blank) = (prefix.acoustic + blank, prefix.non_blank + repeat);
            if prefix.non_blank > prefix.blank {
                (step.end, step.peak) = (frame + 1, step.peak.max(repeat as f32));
            }
            // A lower bound, until `prune` sums the two.
            prefix.acoustic = prefix.blank.max(prefix.non_blank);
            best = best.max(prefix.assured_total());
        }
        self.cutoff = best - f64::from(beam);
        best_before
    }

    /// Extends each active hypothesis with those of `tokens` that can stay within the beam.
    fn add_tokens(&mut self, decoder: &LmDecoder, frame: usize) {
        if self.tokens.is_empty() {
            return;
        }
        let mut language = Language { decoder, histories: &mut self.histories };
        let beam = f64::from(decoder.options().beam);
        for source in &self.active {
            let (estimate, mut before) = (source.text.estimate(), None);
            for &(score, token) in &self.tokens {
                if source.acoustic + estimate + score <= self.cutoff {
                    break;
                }
                let acoustic = source.acoustic_before(token) + score;
                if acoustic + estimate <= self.cutoff {
                    continue;
                }
                let unbiased = acoustic + estimate - f64::from(source.text.provisional_bonus);
                let is_biased = source.needs_hotword || unbiased <= self.cutoff;
                for &starts_word in language.boundary_choices(&source.text, token) {
                    let Some(text) = language.extend(&source.text, token, starts_word) else {
                        continue;
                    };
                    let needs_hotword = is_biased && text.hotwords == source.text.hotwords;
                    let has_lost_hotword = needs_hotword && text.provisional_bonus == 0.0;
                    if has_lost_hotword || acoustic + text.estimate() <= self.cutoff {
                        continue;
                    }
                    let step = Step::new(token, starts_word, score, frame);
                    let before = *before.get_or_insert_with(|| self.traceback.push(source.last));
                    let new =
                        Prefix::new(acoustic, text, Backpointer { step, before }, needs_hotword);
                    self.cutoff = self.cutoff.max(new.assured_total() - beam);
                    merge(&mut self.next, &mut self.positions, new);
                }
            }
        }
    }

    /// Makes the survivors of `next` active.
    fn prune(&mut self, decoder: &LmDecoder) {
        self.next
            .iter_mut()
            .for_each(|prefix| prefix.acoustic = log_add(prefix.blank, prefix.non_blank));
        let has_grown = self.next.len() > self.active.len();
        let survivors = self.pruner.select(&mut self.next, decoder.options(), has_grown);
        self.has_no_path = survivors.len() == 0;
        if self.has_no_path {
            return;
        }
        self.active.clear();
        self.active.extend(survivors.map(|position| self.next[position]));
        self.traceback.collect_garbage(self.active.iter_mut().map(|prefix| &mut prefix.last));
        self.histories
            .collect_garbage(self.active.iter_mut().map(|prefix| &mut prefix.text.history));
    }
}

/// Adds `new` to `prefixes`, or its probability to the one that has the same text and last token.
#[inline]
fn merge(prefixes: &mut Vec<Prefix>, positions: &mut HashMap<u64, u32>, new: Prefix) {
    if positions.is_empty() {
        positions.extend(prefixes.iter().map(Prefix::identity).zip(0..));
    }
    match positions.entry(new.identity()) {
        Entry::Vacant(slot) => {
            slot.insert(prefixes.len() as u32);
            prefixes.push(new);
        }
        Entry::Occupied(slot) => {
            let prefix = &mut prefixes[*slot.get() as usize];
            prefix.non_blank = log_add(prefix.non_blank, new.non_blank);
            prefix.needs_hotword &= new.needs_hotword;
            if new.acoustic > prefix.acoustic {
                (prefix.acoustic, prefix.last) = (new.acoustic, new.last);
            }
        }
    }
}
