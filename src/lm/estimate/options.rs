//! The order, the pruning and the memory of an estimate.

use foldhash::HashSet;

use super::record::MAX_ORDER;
use super::sorted::Sorter;
use super::tape::Budget;
use crate::lm::{GrammarError, LmText};

/// The options of [`NgramLm::estimate`](crate::NgramLm::estimate).
#[derive(Clone, Debug)]
#[must_use]
pub struct EstimateOptions {
    pub(super) order: usize,
    prune: Vec<u64>,
    pub(super) words: Option<HashSet<String>>,
    pub(super) memory: usize,
    pub(super) text: LmText,
}

impl Default for EstimateOptions {
    fn default() -> Self {
        Self {
            order: 3,
            prune: Vec::new(),
            words: None,
            memory: 384_000_000,
            text: LmText::default(),
        }
    }
}

impl EstimateOptions {
    /// The length of the longest n-grams: 3 by default, and at most 16.
    pub fn order(self, order: usize) -> Self {
        Self { order, ..self }
    }

    /// Drops the n-grams that occur at most so often: a count for each order from unigrams up, as for
    /// lmplz. The last serves any higher orders.
    pub fn prune(self, counts: impl IntoIterator<Item = u64>) -> Self {
        Self { prune: counts.into_iter().collect(), ..self }
    }

    /// Drops the n-grams that have any other word.
    pub fn words(self, words: impl IntoIterator<Item: Into<String>>) -> Self {
        Self { words: Some(words.into_iter().map(Into::into).collect()), ..self }
    }

    /// The bytes that n-grams may take: 384 MB by default. The rest go to temporary files.
    pub fn memory(self, bytes: usize) -> Self {
        Self { memory: bytes, ..self }
    }

    /// Says how the text is read.
    pub fn text(self, text: LmText) -> Self {
        Self { text, ..self }
    }

    /// The pruning threshold of each order.
    pub(super) fn thresholds(&self) -> Result<Vec<u64>, GrammarError> {
        if !(1..=MAX_ORDER).contains(&self.order) {
            return Err(GrammarError::BadOrder { order: self.order, most: MAX_ORDER });
        } else if self.prune.len() > self.order || !self.prune.is_sorted() {
            return Err(GrammarError::BadPruning);
        }
        let last = self.prune.last().copied().unwrap_or(0);
        Ok((0..self.order).map(|at| self.prune.get(at).copied().unwrap_or(last)).collect())
    }
}

/// The limit on memory, in shares: a quarter each for two sorters and for all tapes. The rest is for
/// the words, for buffers, and for what the allocator keeps.
pub(super) struct Memory {
    sorter_bytes: usize,
    pub(super) tapes: Budget,
}

impl Memory {
    pub(super) fn new(bytes: usize) -> Self {
        Self { sorter_bytes: bytes / 4, tapes: Budget::new(bytes / 4) }
    }

    /// One of so many `sorters` that fill at the same time.
    pub(super) fn sorter<const L: usize>(&self, expected: u64, sorters: usize) -> Sorter<L> {
        Sorter::new(self.sorter_bytes / sorters, expected as usize, &self.tapes)
    }
}
