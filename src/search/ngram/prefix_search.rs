//! CTC prefix beam search. A hypothesis is a text, and sums the probabilities of its alignments.

use std::collections::hash_map::Entry;

use foldhash::HashMap;

use crate::search::Hypothesis;
use crate::search::frames::Frame;
use crate::search::histories::mix;
use crate::search::scanner::best_above;
use crate::search::scorer::{Candidate, Contender, Pruner, Step, Texts, WordScorer, log_add};
use crate::{Float, Label};

/// However few hypotheses may be active, this many tokens may be tried at a frame.
const MIN_TOKEN_LIMIT: usize = 32;

#[derive(Clone, Copy)]
struct Prefix {
    /// The log-probabilities of the alignments that end in a blank, and of those that end in the last token.
    blank: f64,
    non_blank: f64,
    all: Candidate,
}

impl Prefix {
    #[inline]
    fn identity(&self) -> u64 {
        mix(self.all.text.hash, self.all.last.step.token)
    }
}

impl Contender for Prefix {
    #[inline]
    fn candidate(&mut self) -> &mut Candidate {
        &mut self.all
    }

    #[inline]
    fn acoustic_state(&self) -> u64 {
        self.all.last.step.token.into()
    }
}

pub(super) struct PrefixSearch {
    /// Never empty.
    active: Vec<Prefix>,
    texts: Texts,
    /// Whether the search reached a frame that no hypothesis could consume.
    is_stuck: bool,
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
    pub(super) fn start(scorer: &WordScorer) -> Self {
        let (texts, all) = Texts::start(scorer);
        Self {
            active: vec![Prefix { blank: 0.0, non_blank: f64::NEG_INFINITY, all }],
            texts,
            is_stuck: false,
            frames: 0,
            next: Vec::new(),
            cutoff: f64::NEG_INFINITY,
            positions: HashMap::default(),
            tokens: Vec::new(),
            pruner: Pruner::default(),
        }
    }

    pub(super) fn partial(&self, scorer: &WordScorer) -> Hypothesis {
        self.texts.partial(scorer, &self.candidates(), self.frames)
    }

    pub(super) fn finish(self, scorer: &WordScorer) -> Hypothesis {
        let active = self.candidates();
        self.texts.finish(scorer, &active, self.frames, self.is_stuck)
    }

    fn candidates(&self) -> Vec<Candidate> {
        self.active.iter().map(|prefix| prefix.all).collect()
    }

    pub(super) fn advance<F: Float>(&mut self, scorer: &WordScorer, frame: &Frame<'_, F>) {
        if self.is_stuck {
            return;
        }
        let Frame { scores, normalizer, best, .. } = *frame;
        let (scores, frame) = (&scores[..scorer.num_classes()], self.frames);
        self.frames += 1;
        let (options, blank) = (scorer.options(), scorer.tokenizer().blank());
        let score_of = |class: Label| {
            scores.get(class as usize).map_or(f64::NEG_INFINITY, |score| score.wide() - normalizer)
        };
        let best_total = self.keep_texts(frame, score_of, blank, options.beam_width());
        // The best class goes first, as it most likely sets a tight cutoff for the others.
        self.tokens.clear();
        self.tokens.extend((best != blank).then(|| (score_of(best), best)));
        self.add_tokens(scorer, frame);

        let threshold = (self.cutoff - best_total).max(options.min_token_score.into());
        let limit = scorer.max_active().max(MIN_TOKEN_LIMIT);
        best_above((scores, normalizer), threshold, [blank, best], limit, &mut self.tokens);
        self.add_tokens(scorer, frame);
        self.prune(scorer);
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
            best_before = best_before.max(prefix.all.total());
            let (repeat, step) = (score_of(prefix.all.last.step.token), &mut prefix.all.last.step);
            (prefix.blank, prefix.non_blank) =
                (prefix.all.acoustic + blank, prefix.non_blank + repeat);
            if prefix.non_blank > prefix.blank {
                (step.end, step.peak) = (frame + 1, step.peak.max(repeat as f32));
            }
            // A lower bound, until `prune` sums the two.
            prefix.all.acoustic = prefix.blank.max(prefix.non_blank);
            best = best.max(prefix.all.assured_total());
        }
        self.cutoff = best - f64::from(beam);
        best_before
    }

    /// Extends each active hypothesis with those of `tokens` that can stay within the beam.
    fn add_tokens(&mut self, scorer: &WordScorer, frame: usize) {
        if self.tokens.is_empty() {
            return;
        }
        let beam = f64::from(scorer.options().beam_width());
        for Prefix { blank, all: source, .. } in &self.active {
            let (estimate, mut recorded) = (source.text.estimate(), None);
            for &(score, token) in &self.tokens {
                if source.acoustic + estimate + score <= self.cutoff {
                    break;
                }
                // A token that equals the last is new only after a blank.
                let acoustic =
                    score + if token == source.last.step.token { *blank } else { source.acoustic };
                if acoustic + estimate <= self.cutoff {
                    continue;
                }
                for &starts_word in self.texts.boundary_choices(scorer, source, token) {
                    let step = Step::new(token, starts_word, score, frame);
                    let extended = self.texts.extend(
                        scorer,
                        (source, &mut recorded),
                        step,
                        acoustic,
                        self.cutoff,
                    );
                    let Some(all) = extended else { continue };
                    self.cutoff = self.cutoff.max(all.assured_total() - beam);
                    let new = Prefix { blank: f64::NEG_INFINITY, non_blank: acoustic, all };
                    merge(&mut self.next, &mut self.positions, new);
                }
            }
        }
    }

    /// Makes the survivors of `next` active.
    fn prune(&mut self, scorer: &WordScorer) {
        self.next
            .iter_mut()
            .for_each(|prefix| prefix.all.acoustic = log_add(prefix.blank, prefix.non_blank));
        let has_grown = self.next.len() > self.active.len();
        let survivors = self.pruner.select(&mut self.next, scorer, has_grown);
        self.is_stuck = survivors.is_empty();
        if self.is_stuck {
            return;
        }
        self.active.clear();
        self.active.extend(survivors.iter().map(|&(_, position)| self.next[position as usize]));
        self.texts.collect_garbage(self.active.iter_mut().map(Prefix::candidate));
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
            let Prefix { non_blank, all, .. } = &mut prefixes[*slot.get() as usize];
            *non_blank = log_add(*non_blank, new.non_blank);
            all.needs_hotword &= new.all.needs_hotword;
            if new.all.acoustic > all.acoustic {
                (all.acoustic, all.last) = (new.all.acoustic, new.all.last);
            }
        }
    }
}
