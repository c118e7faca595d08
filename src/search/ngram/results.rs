//! From the hypotheses of a search to texts.

use foldhash::HashSet;
use indexmap::IndexMap;

use super::LmDecoder;
use super::language::Language;
use super::prefix::{Prefix, log_add};
use super::prefix_search::PrefixSearch;
use crate::search::Hypothesis;
use crate::search::timed_words::{TimedToken, timed_words};

impl PrefixSearch {
    /// The best hypothesis so far, with the word that it is in the middle of.
    pub(super) fn partial(&self, decoder: &LmDecoder) -> Hypothesis {
        self.hypothesis(decoder, self.best(), true, 0)
    }

    pub(super) fn finish(mut self, decoder: &LmDecoder) -> Hypothesis {
        let mut ended = self.end_texts(decoder);
        ended.sort_by(|a, b| (b.acoustic + b.text.score).total_cmp(&(a.acoustic + a.text.score)));
        // Texts that differ only in their tokens, or in boundaries that no token marks, are one.
        let (is_unspaced, mut seen) =
            (decoder.alphabet().tokenizer.is_unspaced(), HashSet::default());
        let mut is_new = |found: &Hypothesis| {
            seen.insert(if is_unspaced { found.text().replace(' ', "") } else { found.text() })
        };
        let found =
            ended.iter().map(|prefix| self.hypothesis(decoder, prefix, self.has_no_path, 0));
        let mut nbest: Vec<_> = match decoder.options().nbest {
            Some(nbest) => found.filter(|found| is_new(found)).take(nbest).collect(),
            None => found.take(1).collect(),
        };
        if nbest.is_empty() {
            // Every hypothesis is inside a word that may not end here.
            let best = self.best();
            nbest.push(self.hypothesis(decoder, best, true, best.text.tokens_in_word()));
        }
        match decoder.options().nbest {
            Some(_) => Hypothesis { nbest: nbest.clone(), ..nbest.swap_remove(0) },
            None => nbest.swap_remove(0),
        }
    }

    fn best(&self) -> &Prefix {
        let better =
            |best, prefix| if Prefix::total(prefix) > Prefix::total(best) { prefix } else { best };
        self.active.iter().fold(&self.active[0], better)
    }

    /// Ends each text, and merges those that are then equal.
    fn end_texts(&mut self, decoder: &LmDecoder) -> Vec<Prefix> {
        let mut language = Language { decoder, histories: &mut self.histories };
        let mut ended: IndexMap<u64, Prefix> = IndexMap::new();
        for prefix in &self.active {
            let Some(text) = language.finish(&prefix.text) else { continue };
            let add = |same: &mut Prefix| {
                same.last = if prefix.acoustic > same.acoustic { prefix.last } else { same.last };
                same.acoustic = log_add(same.acoustic, prefix.acoustic);
            };
            ended.entry(text.hash).and_modify(add).or_insert_with(|| {
                let mut ended = *prefix;
                ended.text = text;
                ended
            });
        }
        ended.into_values().collect()
    }

    /// The last `left_out` tokens are no part of it.
    fn hypothesis(
        &self,
        decoder: &LmDecoder,
        prefix: &Prefix,
        partial: bool,
        left_out: usize,
    ) -> Hypothesis {
        let mut steps = self.traceback.path(prefix.last);
        steps.truncate(steps.len() - left_out);
        let timed = steps.iter().map(|step| TimedToken {
            id: step.token,
            span: step.start..step.end,
            // Where tokens mark boundaries, the text has only those.
            starts_word: step.starts_word && decoder.alphabet().tokenizer.is_unspaced(),
            probability: Some(step.peak.min(0.0).exp()),
        });
        Hypothesis {
            words: timed_words(&decoder.alphabet().tokenizer, &timed.collect::<Vec<_>>()),
            tokens: steps.iter().map(|step| step.token).collect(),
            score: prefix.acoustic + prefix.text.score,
            graph_score: prefix.text.score,
            partial,
            ..Hypothesis::default()
        }
    }
}
