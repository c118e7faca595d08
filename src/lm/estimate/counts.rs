//! Counting the n-grams of every order, with Kneser and Ney's adjusted counts.

use super::lexis::{END, START, UNKNOWN};
use super::record::{Key, Layout, NO_WORD, Record};
use super::sorted::{Sorted, Sorter};
use super::tape::{Budget, Tape};
use crate::Result;
use crate::lm::WordId;

/// One occurrence. A record's value has the number of occurrences in its upper half. Its lower half is the
/// adjusted count: below the highest order, the number of distinct words before the n-gram.
const ONCE: u64 = 1 << 32 | 1;

fn occurrences<const L: usize>(record: &Record<L>) -> u64 {
    record.value >> 32
}

pub(super) fn adjusted<const L: usize>(record: &Record<L>) -> u32 {
    record.value as u32
}

/// Which n-grams a model keeps.
pub(super) struct Pruning {
    /// For each order, the most occurrences with which an n-gram is dropped.
    pub(super) thresholds: Vec<u64>,
    /// For each word, whether no n-gram may have it. It is empty if all may.
    pub(super) is_excluded: Vec<bool>,
}

impl Pruning {
    #[inline]
    pub(super) fn keeps<const L: usize>(
        &self,
        layout: &Layout,
        order: usize,
        record: &Record<L>,
    ) -> bool {
        let word = layout.word(&record.key);
        let mut words = layout.history(&record.key, order).chain([word]);
        (occurrences(record) > self.thresholds[order - 1] || order == 1 && word <= END)
            && (self.is_excluded.is_empty() || !words.any(|word| self.is_excluded[word as usize]))
    }
}

/// The n-grams of one order.
pub(super) struct Counts<const L: usize> {
    /// It also has the shorter n-grams that start a sentence; see [`is_whole`].
    pub(super) ngrams: Sorted<L>,
    /// How many have each adjusted count from 0 to 4, and how many more.
    pub(super) counts_of_counts: [u64; 6],
    pub(super) kept: u64,
}

/// Whether the history has as many words as `order` needs.
#[inline]
pub(super) fn is_whole<const L: usize>(layout: &Layout, order: usize, key: &Key<L>) -> bool {
    order == 1 || layout.before(key, order - 2) != NO_WORD
}

/// Sorts the n-grams of the highest order in `text`, whose sentences end with `END`.
pub(super) fn count_longest<const L: usize>(
    text: Tape<WordId>,
    layout: &Layout,
    mut sorter: Sorter<L>,
    progress: &mut dyn FnMut(&str, f64),
) -> Result<Sorted<L>> {
    // Every model lists these two.
    for word in [UNKNOWN, START] {
        sorter.push(Record { key: layout.key([], word), value: 0 })?;
    }
    let mut sentence = vec![START];
    for chunk in 0..text.num_chunks() {
        progress("counting n-grams", chunk as f64 / text.num_chunks() as f64);
        for &word in text.chunk(chunk)?.iter() {
            sorter.push(Record {
                key: layout.key(sentence.iter().rev().copied(), word),
                value: ONCE,
            })?;
            if word == END { sentence.truncate(1) } else { sentence.push(word) }
        }
    }
    drop(text);
    sorter.finish()
}

/// The n-grams of each order, from unigrams up, which follow from the `longest`.
pub(super) fn count_all<const L: usize>(
    longest: Sorted<L>,
    (layout, num_words): (&Layout, usize),
    pruning: &Pruning,
    budget: &Budget,
    progress: &mut dyn FnMut(&str, f64),
) -> Result<Vec<Counts<L>>> {
    let (mut all, mut ngrams, mut group) = (Vec::new(), longest, Vec::new());
    for order in (1..=layout.order()).rev() {
        progress("adjusting counts", all.len() as f64 / layout.order() as f64);
        let (mut counts_of_counts, mut kept) = ([0; 6], 0);
        let mut suffixes = Suffixes::new(layout, num_words, budget);
        let mut reader = ngrams.read()?;
        while reader.next_history(layout, &mut group)? {
            if is_whole(layout, order, &group[0].key) {
                for record in &group {
                    counts_of_counts[adjusted(record).min(5) as usize] += 1;
                    kept += u64::from(pruning.keeps(layout, order, record));
                }
            }
            if order > 1 {
                suffixes.add(&group, order)?;
            }
        }
        drop(reader);
        let ngrams = std::mem::replace(&mut ngrams, suffixes.finish()?);
        all.push(Counts { ngrams, counts_of_counts, kept });
    }
    all.reverse();
    Ok(all)
}

/// Adds up the n-grams that differ only in their oldest word, one shorter history at a time.
struct Suffixes<'a, const L: usize> {
    layout: &'a Layout,
    history: Key<L>,
    /// The words that follow it, and the value of each word or `None`.
    words: Vec<WordId>,
    values: Vec<Option<u64>>,
    done: Tape<Record<L>>,
}

impl<'a, const L: usize> Suffixes<'a, L> {
    fn new(layout: &'a Layout, num_words: usize, budget: &Budget) -> Self {
        Self {
            layout,
            history: [0; L],
            words: Vec::new(),
            values: vec![None; num_words],
            done: Tape::new(budget),
        }
    }

    #[inline]
    fn add(&mut self, group: &[Record<L>], order: usize) -> Result<()> {
        let history = self.layout.with_word(self.layout.suffix(group[0].key, order), NO_WORD);
        if history != self.history {
            self.end_history()?;
            self.history = history;
        }
        // No word can come before `<s>`, so the n-grams that start with it keep their counts.
        let has_older_word = is_whole(self.layout, order, &group[0].key);
        for record in group {
            let word = self.layout.word(&record.key);
            let sum = self.values[word as usize].get_or_insert_with(|| {
                self.words.push(word);
                0
            });
            *sum += if has_older_word { occurrences(record) << 32 | 1 } else { record.value };
        }
        Ok(())
    }

    fn end_history(&mut self) -> Result<()> {
        self.words.sort_unstable();
        for word in self.words.drain(..) {
            let value = self.values[word as usize].take().unwrap_or(0);
            self.done.push(Record { key: self.layout.with_word(self.history, word), value })?;
        }
        Ok(())
    }

    fn finish(mut self) -> Result<Sorted<L>> {
        self.end_history()?;
        Sorted::of_tape(self.done)
    }
}
