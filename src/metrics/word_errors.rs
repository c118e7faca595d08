//! The word error rate.

use std::fmt;
use std::ops::AddAssign;

use crate::threads::check_interrupt_at;

const FIRST_MARGIN: usize = 16;
/// A cell has its errors in the high 32 bits and its insertions in the low 32, so one comparison
/// orders both.
const ERROR: u64 = 1 << 32;

/// The minimum edit (Levenshtein) distance from references to hypotheses, by kind of edit. It
/// displays as Kaldi's `compute-wer` does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct WordErrors {
    /// The words of the references.
    pub words: u64,
    /// Words that only the hypotheses have.
    pub insertions: u64,
    /// Words that only the references have.
    pub deletions: u64,
    /// Reference words that were recognised as other words.
    pub substitutions: u64,
}

impl WordErrors {
    /// Compares one utterance, in time proportional to its length times its errors. Among
    /// alignments with the fewest errors, the one with the most substitutions is chosen.
    pub fn between<T: PartialEq>(reference: &[T], hypothesis: &[T]) -> Self {
        // Ukkonen's banded edit distance. A path that leaves the band has more errors than the band
        // has diagonals.
        let mut margin = FIRST_MARGIN;
        let (errors, insertions) = loop {
            let cell = last_row(reference, hypothesis, band(reference, hypothesis, margin))
                [hypothesis.len()];
            let found = (cell / ERROR, cell % ERROR);
            let needed = (found.0 as usize - reference.len().abs_diff(hypothesis.len())) / 2;
            if needed <= margin {
                break found;
            }
            margin = needed.min(2 * margin);
        };
        let words = reference.len() as u64;
        let deletions = words + insertions - hypothesis.len() as u64;
        Self { words, insertions, deletions, substitutions: errors - insertions - deletions }
    }

    /// All edits.
    pub fn errors(&self) -> u64 {
        self.insertions + self.deletions + self.substitutions
    }

    /// The number of errors divided by the number of reference words. With no reference words, any
    /// error makes it infinite.
    pub fn rate(&self) -> f64 {
        if self.errors() == 0 { 0.0 } else { self.errors() as f64 / self.words as f64 }
    }

    pub(super) fn write_line(&self, measure: &str, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { words, insertions, deletions, substitutions } = self;
        let (percent, errors) = (100.0 * self.rate(), self.errors());
        let percent = if percent.is_finite() { format!("{percent:.2}") } else { "n/a".into() };
        write!(
            f,
            "%{measure} {percent} [ {errors} / {words}, {insertions} ins, {deletions} del, \
             {substitutions} sub ]"
        )
    }
}

impl AddAssign for WordErrors {
    fn add_assign(&mut self, other: Self) {
        self.words += other.words;
        self.insertions += other.insertions;
        self.deletions += other.deletions;
        self.substitutions += other.substitutions;
    }
}

impl fmt::Display for WordErrors {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write_line("WER", f)
    }
}

/// One step of an alignment of a reference with a hypothesis.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Edit {
    Match,
    Substitution,
    Deletion,
    Insertion,
}

/// An alignment with the errors that [`WordErrors::between`] counts.
pub(crate) fn edits<T: PartialEq + Copy>(reference: &[T], hypothesis: &[T]) -> Vec<Edit> {
    let mut found = Vec::new();
    append_edits(
        reference,
        hypothesis,
        WordErrors::between(reference, hypothesis).errors(),
        &mut found,
    );
    found
}

/// Hirschberg's method, which needs linear memory: it finds where the best path crosses the middle
/// row, and aligns the halves.
fn append_edits<T: PartialEq + Copy>(
    reference: &[T],
    hypothesis: &[T],
    errors: u64,
    found: &mut Vec<Edit>,
) {
    match (reference, hypothesis) {
        _ if errors == 0 => found.extend(reference.iter().map(|_| Edit::Match)),
        ([], _) => found.extend(hypothesis.iter().map(|_| Edit::Insertion)),
        (_, []) => found.extend(reference.iter().map(|_| Edit::Deletion)),
        ([word], _) => {
            let equal = hypothesis.iter().position(|other| other == word);
            let paired = equal.map_or((0, Edit::Substitution), |at| (at, Edit::Match));
            found.extend(
                (0..hypothesis.len())
                    .map(|at| if at == paired.0 { paired.1 } else { Edit::Insertion }),
            );
        }
        _ => {
            let (len, (upper, lower)) = (hypothesis.len(), reference.split_at(reference.len() / 2));
            let margin = (errors as usize - reference.len().abs_diff(len)) / 2;
            let band @ (below, above) = band(reference, hypothesis, margin);
            let reversed = |words: &[T]| words.iter().rev().copied().collect::<Vec<_>>();
            let before = last_row(upper, hypothesis, band);
            let after = last_row(&reversed(lower), &reversed(hypothesis), band);
            let columns = upper.len().saturating_sub(below)..=len.min(upper.len() + above);
            let cut = columns.min_by_key(|&at| before[at] + after[len - at]).unwrap_or(0);
            append_edits(upper, &hypothesis[..cut], before[cut] / ERROR, found);
            append_edits(lower, &hypothesis[cut..], after[len - cut] / ERROR, found);
        }
    }
}

/// The diagonals below and above the main one. They reach the table's other corner, and `margin`
/// further on each side.
fn band<T>(reference: &[T], hypothesis: &[T], margin: usize) -> (usize, usize) {
    let (rows, columns) = (reference.len(), hypothesis.len());
    (margin + rows.saturating_sub(columns), margin + columns.saturating_sub(rows))
}

/// For each prefix of `hypothesis` within the band, the minimum errors and, among ties, insertions.
fn last_row<T: PartialEq>(
    reference: &[T],
    hypothesis: &[T],
    (lower_bandwidth, upper_bandwidth): (usize, usize),
) -> Vec<u64> {
    const OUTSIDE: u64 = u64::MAX / 4;
    let first = |prefix: usize| {
        if prefix <= upper_bandwidth { prefix as u64 * (ERROR + 1) } else { OUTSIDE }
    };
    let mut row: Vec<u64> = (0..=hypothesis.len()).map(first).collect();
    for (done, word) in (1_usize..).zip(reference) {
        check_interrupt_at(done * 16);
        let (start, end) = (
            done.saturating_sub(lower_bandwidth).max(1),
            hypothesis.len().min(done + upper_bandwidth),
        );
        let mut diagonal = row[start - 1];
        let mut left = if done <= lower_bandwidth { diagonal + ERROR } else { OUTSIDE };
        row[start - 1] = left;
        for (cell, found) in row[start..=end].iter_mut().zip(&hypothesis[start - 1..]) {
            let paired = diagonal + ERROR * u64::from(word != found);
            diagonal = *cell;
            left = paired.min(diagonal + ERROR).min(left + ERROR + 1);
            *cell = left;
        }
    }
    row
}
