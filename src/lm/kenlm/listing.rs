//! Lists the n-grams of a trie, as an ARPA file would.

use std::f32::consts::LN_10;
use std::ops::Range;

use super::Trie;
use super::{Binary, Ngrams};
use crate::lm::error::KenlmError;
use crate::lm::sink::{Ngram, NgramSink};
use crate::lm::store::{MISSING_UNKNOWN_LOG10, UNKNOWN_WORD, Weights};
use crate::threads::check_interrupt_at;
use crate::{Place, Result};

/// Gives `sink` the n-grams of each order in turn, up to `max_order`. `progress` is called with the
/// fraction of the orders that are done.
pub(in crate::lm) fn list_into(
    model: &Binary,
    sink: &mut impl NgramSink,
    max_order: usize,
    place: &Place,
    mut progress: impl FnMut(f64),
) -> Result<()> {
    let Ngrams::Trie(trie) = &model.ngrams else { return Err(KenlmError::NotListable.into()) };
    let words: Vec<&str> = model.words.words().iter().map(|word| &**word).collect();
    if words.is_empty() {
        return Err(KenlmError::NotListable.into());
    }
    let orders = model.order.min(max_order);
    for order in 1..=orders {
        let mut emit = |history: &str, word: &str, Weights { score, backoff }| {
            if !(score < f32::INFINITY && backoff < f32::INFINITY) {
                return Err(KenlmError::Damaged("a weight").into());
            }
            sink.push(&Ngram { order, score, history, word, backoff }, || place.clone())
        };
        let mut walk = Walk { trie, words: &words, order, visited: vec![0; order - 1] };
        for (id, &word) in (0..).zip(&words) {
            let (weights, children) = trie.unigram(id);
            match order {
                1 if id == UNKNOWN_WORD && weights.score == MISSING_UNKNOWN_LOG10 * LN_10 => {}
                1 => emit("", word, weights)?,
                _ => walk.descend(0, children, "", &mut |history, weights| {
                    emit(history, word, weights)
                })?,
            }
        }
        sink.end_section()?;
        progress(order as f64 / orders as f64);
    }
    Ok(())
}

/// A depth-first walk to the n-grams of one order.
struct Walk<'a> {
    trie: &'a Trie,
    words: &'a [&'a str],
    order: usize,
    /// For each level, the number of its records that have been visited.
    visited: Vec<u64>,
}

impl Walk<'_> {
    fn descend(
        &mut self,
        depth: usize,
        records: Range<u64>,
        newer_words: &str,
        emit: &mut impl FnMut(&str, Weights) -> Result<()>,
    ) -> Result<()> {
        let level = &self.trie.levels[depth];
        if records.start != self.visited[depth]
            || !(records.start..=level.len).contains(&records.end)
        {
            return Err(KenlmError::Damaged("a pointer of the trie").into());
        }
        self.visited[depth] = records.end;
        let mut history = String::new();
        for record in records {
            check_interrupt_at(record as usize);
            let word = self.words.get(level.word(record) as usize);
            history.clear();
            history.extend([*word.ok_or(KenlmError::Damaged("a word id"))?, " ", newer_words]);
            match depth + 2 == self.order {
                true => emit(&history, level.weights(record))?,
                false => self.descend(depth + 1, level.children(record), &history, emit)?,
            }
        }
        Ok(())
    }
}
