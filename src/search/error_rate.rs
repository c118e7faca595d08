//! The word error rate (WER) and the character error rate (CER) of texts.

use std::fmt;

use unicode_width::UnicodeWidthChar;

use super::warning::SearchWarning;
use super::{Lattice, WordErrors};
use crate::NormalForm;

/// What an error rate counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[non_exhaustive]
pub enum ErrorUnit {
    /// Runs of text between white space
    #[default]
    Word,
    /// Characters other than white space, as for Chinese
    Char,
}

/// Sums the errors of utterances. It displays as Kaldi's `%WER` line, with `%CER` for characters.
#[derive(Clone, Debug, Default)]
pub struct ErrorRate {
    unit: ErrorUnit,
    form: Option<NormalForm>,
    errors: WordErrors,
    utterances: usize,
    /// The references that seem to have several words, but no spaces.
    unspaced: usize,
}

impl ErrorRate {
    /// Counts `unit`, after converting both sides to the Unicode normal `form`, if one is given.
    pub fn new(unit: ErrorUnit, form: Option<NormalForm>) -> Self {
        Self { unit, form, ..Self::default() }
    }

    /// Compares the texts of one utterance.
    pub fn add(&mut self, reference: &str, hypothesis: &str) {
        let texts = [reference, hypothesis].map(|t| self.form.map_or(t.into(), |f| f.apply(t)));
        self.utterances += 1;
        crate::threads::check_interrupt_at(self.utterances);
        self.errors += match self.unit {
            ErrorUnit::Word => {
                let [said, found] =
                    texts.each_ref().map(|t| t.split_whitespace().collect::<Vec<_>>());
                self.unspaced += usize::from(seems_unspaced(&said, &found));
                WordErrors::between(&said, &found)
            }
            ErrorUnit::Char => {
                let [said, found] = texts.each_ref().map(|text| characters(text));
                WordErrors::between(&said, &found)
            }
        };
    }

    /// Counts the oracle errors of one utterance: those of the lattice's path that is nearest to
    /// `reference`. Without a word table, a word is its id.
    pub fn add_oracle(&mut self, reference: &str, lattice: &Lattice) {
        let normal =
            |text: &str| self.form.map_or(text.into(), |form| form.apply(text)).into_owned();
        let name = |word| match lattice.decoder().words().and_then(|words| words.symbol(word)) {
            Some(name) => normal(name),
            None => word.to_string(),
        };
        let errors = match self.unit {
            ErrorUnit::Word => {
                let said: Vec<String> =
                    normal(reference).split_whitespace().map(Into::into).collect();
                lattice.oracle_in_units(&said, |word| [name(word)])
            }
            ErrorUnit::Char => lattice
                .oracle_in_units(&characters(&normal(reference)), |word| characters(&name(word))),
        };
        self.errors += errors;
    }

    /// The sum so far. With [`ErrorUnit::Char`], its words are characters.
    pub fn errors(&self) -> WordErrors {
        self.errors
    }

    /// A one-line warning if most references seem to be written without spaces, which makes a word
    /// error rate meaningless.
    pub fn warning(&self) -> Option<String> {
        let Self { unspaced, utterances, .. } = *self;
        let warning = SearchWarning::UnspacedReferences { unspaced, utterances };
        (2 * unspaced > utterances).then(|| warning.to_string())
    }
}

fn characters(text: &str) -> Vec<char> {
    text.chars().filter(|c| !c.is_whitespace()).collect()
}

fn seems_unspaced(reference: &[&str], hypothesis: &[&str]) -> bool {
    // Chinese and Japanese characters are double-width. The ranges are Thai and Lao, Burmese, and
    // Khmer.
    let needs_no_spaces = |c: char| {
        c.width() == Some(2)
            || matches!(c, '\u{e00}'..='\u{eff}' | '\u{1000}'..='\u{109f}' | '\u{1780}'..='\u{17ff}')
    };
    let [word] = reference else { return false };
    word.chars().count() > 1 && (hypothesis.len() > 1 || word.contains(needs_no_spaces))
}

impl fmt::Display for ErrorRate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.errors.write_line(if self.unit == ErrorUnit::Char { "CER" } else { "WER" }, f)
    }
}
