//! The fewest errors that any path of a lattice makes.

use crate::threads::check_interrupt;
use crate::{EPSILON, Label, Lattice, NOT_FINAL, WordErrors};

/// A cell packs its errors, insertions and deletions, so one comparison orders them.
const FIELD_BITS: u32 = 21;
const SUBSTITUTION: u64 = 1 << (2 * FIELD_BITS);
const INSERTION: u64 = SUBSTITUTION + (1 << FIELD_BITS);
const DELETION: u64 = SUBSTITUTION + 1;

impl Lattice {
    /// The oracle errors: those of the path whose words are nearest to `reference`. Give a word that
    /// the graph lacks any id that it does not write.
    ///
    /// It takes time in proportion to the number of arcs times the length of the reference.
    pub fn oracle(&self, reference: &[Label]) -> WordErrors {
        self.oracle_in_units(reference, |word| [word])
    }

    /// The same, with each word as the `units` that it is counted in.
    pub(crate) fn oracle_in_units<T: PartialEq, Units: IntoIterator<Item = T>>(
        &self,
        reference: &[T],
        units: impl Fn(Label) -> Units,
    ) -> WordErrors {
        // For each state that has been reached but not left, the edit distance to each prefix of the
        // reference.
        let mut rows = vec![Vec::new(); self.fsa.num_states()];
        rows[0] = (0..=reference.len() as u64).map(|deleted| deleted * DELETION).collect();
        let mut best = u64::MAX;
        for state in self.fsa.states() {
            check_interrupt();
            let row = std::mem::take(&mut rows[state as usize]);
            if self.fsa.final_score(state) != NOT_FINAL {
                best = best.min(row[reference.len()]);
            }
            for arc in self.fsa.arcs_from(state) {
                let next = &mut rows[arc.next as usize];
                if arc.output == EPSILON {
                    lower(next, &row);
                } else {
                    let mut row = row.clone();
                    units(arc.output)
                        .into_iter()
                        .for_each(|unit| advance(&mut row, reference, &unit));
                    lower(next, &row);
                }
            }
        }
        let field = |index: u32| best >> (index * FIELD_BITS) & ((1 << FIELD_BITS) - 1);
        let (insertions, deletions) = (field(1), field(0));
        let substitutions = field(2).saturating_sub(insertions + deletions);
        WordErrors { words: reference.len() as u64, insertions, deletions, substitutions }
    }
}

fn lower(row: &mut Vec<u64>, other: &[u64]) {
    if row.is_empty() {
        row.extend(other);
    } else {
        row.iter_mut().zip(other).for_each(|(cell, &other)| *cell = other.min(*cell));
    }
}

/// One step of the Levenshtein recursion: the hypothesis gains `unit`.
fn advance<T: PartialEq>(row: &mut [u64], reference: &[T], unit: &T) {
    let mut diagonal = row[0];
    row[0] += INSERTION;
    for (position, said) in (1..).zip(reference) {
        let paired = diagonal + if said == unit { 0 } else { SUBSTITUTION };
        diagonal = row[position];
        row[position] = paired.min(diagonal + INSERTION).min(row[position - 1] + DELETION);
    }
}
