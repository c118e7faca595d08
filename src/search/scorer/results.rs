//! From the candidates of a search to texts.

use foldhash::HashSet;
use indexmap::IndexMap;

use super::candidate::{Candidate, Texts};
use super::language::Language;
use super::word_scorer::WordScorer;
use crate::search::Hypothesis;
use crate::search::timed_words::{TimedToken, timed_words};

impl Texts {
    /// The best of the `active` candidates after so many `frames`, with the word that it is in the middle of.
    pub(in crate::search) fn partial(
        &self,
        scorer: &WordScorer,
        active: &[Candidate],
        frames: usize,
    ) -> Hypothesis {
        Hypothesis { partial: true, ..self.hypothesis(scorer, best(active), frames, 0) }
    }

    /// `is_stuck` says that the search came to a frame that no candidate could consume.
    pub(in crate::search) fn finish(
        mut self,
        scorer: &WordScorer,
        active: &[Candidate],
        frames: usize,
        is_stuck: bool,
    ) -> Hypothesis {
        let mut ended = self.end_texts(scorer, active);
        ended.sort_by(|a, b| (b.acoustic + b.text.score).total_cmp(&(a.acoustic + a.text.score)));
        // Texts that differ only in their tokens, or in boundaries that no token marks, are one.
        let (is_unspaced, mut seen) = (scorer.tokenizer().is_unspaced(), HashSet::default());
        let mut is_new = |found: &Hypothesis| {
            seen.insert(if is_unspaced { found.text().replace(' ', "") } else { found.text() })
        };
        let found = ended
            .iter()
            .map(|it| Hypothesis { partial: is_stuck, ..self.hypothesis(scorer, it, frames, 0) });
        let mut nbest: Vec<_> = match scorer.options().nbest {
            Some(nbest) => found.filter(|found| is_new(found)).take(nbest).collect(),
            None => found.take(1).collect(),
        };
        if nbest.is_empty() {
            // Every hypothesis is inside a word that may not end here.
            let best = best(active);
            nbest.push(Hypothesis {
                partial: true,
                ..self.hypothesis(scorer, best, frames, best.text.tokens_in_word())
            });
        }
        match scorer.options().nbest {
            Some(_) => {
                let first = nbest[0].clone();
                Hypothesis { nbest, ..first }
            }
            None => nbest.swap_remove(0),
        }
    }

    /// Ends each text, and merges those that are then equal.
    fn end_texts(&mut self, scorer: &WordScorer, active: &[Candidate]) -> Vec<Candidate> {
        let mut language = Language { scorer, histories: &mut self.histories };
        let mut ended: IndexMap<u64, Candidate> = IndexMap::new();
        for candidate in active {
            let Some(text) = language.finish(&candidate.text) else { continue };
            let new = Candidate { text, ..*candidate };
            ended.entry(text.hash).and_modify(|same| same.absorb(&new)).or_insert(new);
        }
        ended.into_values().collect()
    }

    /// The last `left_out` tokens are no part of it.
    fn hypothesis(
        &self,
        scorer: &WordScorer,
        candidate: &Candidate,
        frames: usize,
        left_out: usize,
    ) -> Hypothesis {
        let mut steps = self.traceback.path(candidate.last);
        steps.truncate(steps.len() - left_out);
        let (tokenizer, mut end) = (scorer.tokenizer(), None);
        let timed = steps.iter().map(|step| {
            // Punctuation may come long after its word, and takes no time.
            let span = match end.filter(|_| scorer.is_mark(step.token)) {
                Some(end) => end..end,
                None => step.start..step.end.min(frames),
            };
            end = Some(span.end);
            TimedToken {
                id: step.token,
                span,
                // Where tokens mark boundaries, the text has only those.
                starts_word: step.starts_word && tokenizer.is_unspaced(),
                probability: Some(if scorer.is_mark(step.token) {
                    1.0
                } else {
                    step.peak.min(0.0).exp()
                }),
            }
        });
        Hypothesis {
            words: timed_words(tokenizer, &timed.collect::<Vec<_>>()),
            tokens: steps.iter().map(|step| step.token).collect(),
            score: candidate.acoustic + candidate.text.score,
            graph_score: candidate.text.score,
            ..Hypothesis::default()
        }
    }
}

fn best(active: &[Candidate]) -> &Candidate {
    active.iter().fold(&active[0], |best, it| if it.total() > best.total() { it } else { best })
}
