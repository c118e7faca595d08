//! The word error rate.

use std::fmt;
use std::ops::AddAssign;

/// The fewest edits that turn references into hypotheses. It displays as Kaldi's `compute-wer` does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct WordErrors {
    /// The words of the references.
    pub words: u64,
    /// Words that only the hypotheses have.
    pub insertions: u64,
    /// Words that only the references have.
    pub deletions: u64,
    /// Words that were taken for others.
    pub substitutions: u64,
}

impl WordErrors {
    /// Compares one utterance. Of equally few edits, those with the most substitutions count.
    pub fn between<T: PartialEq>(reference: &[T], hypothesis: &[T]) -> Self {
        // Errors and insertions, for each prefix of the hypothesis.
        let mut row: Vec<(u64, u64)> = (0..=hypothesis.len() as u64).map(|n| (n, n)).collect();
        for word in reference {
            let mut diagonal = row[0];
            row[0].0 += 1;
            for (at, found) in hypothesis.iter().enumerate() {
                let paired = (diagonal.0 + u64::from(word != found), diagonal.1);
                diagonal = row[at + 1];
                let (deleted, inserted) =
                    ((diagonal.0 + 1, diagonal.1), (row[at].0 + 1, row[at].1 + 1));
                row[at + 1] = paired.min(deleted).min(inserted);
            }
        }
        let (words, (errors, insertions)) = (reference.len() as u64, row[hypothesis.len()]);
        let deletions = words + insertions - hypothesis.len() as u64;
        Self { words, insertions, deletions, substitutions: errors - insertions - deletions }
    }

    /// All edits.
    pub fn errors(&self) -> u64 {
        self.insertions + self.deletions + self.substitutions
    }

    /// Edits for each word of the references. With no words, any edit makes it infinite.
    pub fn rate(&self) -> f64 {
        if self.errors() == 0 { 0.0 } else { self.errors() as f64 / self.words as f64 }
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
        let Self { words, insertions, deletions, substitutions } = self;
        let (percent, errors) = (100.0 * self.rate(), self.errors());
        let percent = if percent.is_finite() { format!("{percent:.2}") } else { "n/a".into() };
        write!(
            f,
            "%WER {percent} [ {errors} / {words}, {insertions} ins, {deletions} del, \
             {substitutions} sub ]"
        )
    }
}
