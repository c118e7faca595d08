//! Interpolated modified Kneser-Ney smoothing (Chen and Goodman 1998), as streams over sorted n-grams
//! (Heafield et al. 2013).

use super::counts::{Counts, Pruning, adjusted, is_whole};
use super::lexis::START;
use super::record::{Layout, NO_WORD, Record};
use super::sorted::{Sorted, Sorter};
use super::tape::Tape;
use super::writer::Section;
use crate::Result;

/// What is taken from an adjusted count of 0, 1, 2, and 3 or more.
#[derive(Clone, Copy)]
pub(super) struct Discounts([f64; 4]);

impl Discounts {
    /// For a text that is too small or too regular for an estimate.
    pub(super) const FIXED: Self = Self([0.0, 0.5, 1.0, 1.5]);

    /// Chen and Goodman's equation 26, unless it gives a discount that is out of range.
    pub(super) fn estimate(counts_of_counts: [u64; 6]) -> Option<Self> {
        let n = counts_of_counts.map(|count| count as f64);
        let y = n[1] / (n[1] + 2.0 * n[2]);
        let discount = |k: usize| {
            let amount = k as f64 - (k + 1) as f64 * y * n[k + 1] / n[k];
            (amount > 0.0 && amount <= k as f64).then_some(amount)
        };
        Some(Self([0.0, discount(1)?, discount(2)?, discount(3)?]))
    }
}

/// One order of a model.
pub(super) struct Level<'a, const L: usize> {
    pub(super) order: usize,
    pub(super) counts: Counts<L>,
    pub(super) discounts: Discounts,
    pub(super) layout: &'a Layout,
    pub(super) pruning: &'a Pruning,
}

impl<const L: usize> Level<'_, L> {
    /// The weight of each history, under its key in the order below.
    pub(super) fn backoffs(&self, mut sorter: Sorter<L>) -> Result<Sorted<L>> {
        self.for_each_history(|kept, backoff| {
            sorter
                .push(Record::of_probability(self.layout.prefix(&kept[0].key, self.order), backoff))
        })?;
        sorter.finish()
    }

    /// Gives each n-gram to `section`, and to `keep`. `lower` has the probabilities of the order below.
    pub(super) fn interpolate(
        &self,
        (lower, num_words): (&Sorted<L>, usize),
        section: &mut Section<'_, '_, L>,
        mut keep: Option<&mut Tape<Record<L>>>,
    ) -> Result<()> {
        let (layout, mut lower) = (self.layout, lower.read()?);
        // Unigrams back off to the uniform distribution over all words but `<s>`.
        let mut of_word = vec![1.0 / (self.counts.kept as f64 - 1.0); num_words];
        self.for_each_history(|kept, backoff| {
            if self.order > 1 {
                let shorter = layout.with_word(layout.suffix(kept[0].key, self.order), NO_WORD);
                while let Some(record) =
                    lower.next_if(|&key| layout.with_word(key, NO_WORD) <= shorter)?
                {
                    of_word[layout.word(&record.key) as usize] = record.probability();
                }
            }
            for record in kept {
                let probability = match layout.word(&record.key) {
                    START => 1.0,
                    word => record.probability() + backoff * of_word[word as usize],
                };
                section.push(record.key, probability)?;
                if let Some(tape) = &mut keep {
                    tape.push(Record::of_probability(record.key, probability))?;
                }
            }
            Ok(())
        })
    }

    /// Visits the n-grams that each history keeps, if it keeps any, with their discounted probabilities
    /// and what is left for the shorter history. That includes all of any pruned n-gram.
    fn for_each_history(
        &self,
        mut visit: impl FnMut(&[Record<L>], f64) -> Result<()>,
    ) -> Result<()> {
        let (mut reader, mut group) = (self.counts.ngrams.read()?, Vec::new());
        while reader.next_history(self.layout, &mut group)? {
            if !is_whole(self.layout, self.order, &group[0].key) {
                continue;
            }
            let total: u64 = group.iter().map(|record| u64::from(adjusted(record))).sum();
            let (scale, mut left) = (1.0 / total as f64, total as f64);
            group.retain(|record| self.pruning.keeps(self.layout, self.order, record));
            for record in &mut group {
                let count = adjusted(record);
                let discounted = f64::from(count) - self.discounts.0[count.min(3) as usize];
                left -= discounted;
                *record = Record::of_probability(record.key, discounted * scale);
            }
            if !group.is_empty() {
                visit(&group, left * scale)?;
            }
        }
        Ok(())
    }
}
