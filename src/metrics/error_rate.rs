//! The word error rate (WER) and the character error rate (CER) of texts.

use std::borrow::Cow;
use std::fmt;

use ctcgraph_lexicon::is_unspaced_script;

use super::WordErrors;
use crate::{Lattice, MetricsWarning, NormalForm, TextStyle};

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

impl ErrorUnit {
    /// Characters if most `references` are written without spaces, as Chinese is, and else words.
    #[doc(hidden)]
    pub fn suited_to<'a>(references: impl IntoIterator<Item = &'a str>) -> Self {
        Self::chars_if_most(references, is_unspaced)
    }

    pub(crate) fn chars_if_most<'a>(
        references: impl IntoIterator<Item = &'a str>,
        need: impl Fn(&str) -> bool,
    ) -> Self {
        let lead: isize = references.into_iter().map(|text| if need(text) { 1 } else { -1 }).sum();
        if lead > 0 { Self::Char } else { Self::Word }
    }
}

/// Whether `text` is one run of a script without spaces, or has one that is too long for a word.
pub(crate) fn is_unspaced(text: &str) -> bool {
    const LONGEST_WORD: usize = 8;
    let longest = if text.split_whitespace().nth(1).is_none() { 1 } else { LONGEST_WORD };
    !text.is_ascii()
        && text.split_whitespace().any(|run| run.matches(is_unspaced_script).count() > longest)
}

/// The terms in which a reference and a hypothesis are compared.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[non_exhaustive]
#[doc(hidden)]
pub enum Compare {
    /// A letter case or punctuation that the model cannot write is no error
    #[default]
    Model,
    /// As they are written
    Exact,
    /// In small letters, with no punctuation but apostrophes
    Plain,
}

impl Compare {
    /// The style to give an [`ErrorRate`], if that of the model is `own`.
    #[doc(hidden)]
    pub fn style(self, own: impl FnOnce() -> Option<TextStyle>) -> Option<TextStyle> {
        match self {
            Self::Model => own(),
            Self::Exact => None,
            Self::Plain => Some(TextStyle::plain()),
        }
    }
}

/// Sums the errors of utterances. It displays as Kaldi's `%WER` line, with `%CER` for characters.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct ErrorRate {
    unit: ErrorUnit,
    form: Option<NormalForm>,
    style: Option<TextStyle>,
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

    /// Writes both sides in `style` before they are compared.
    #[doc(hidden)]
    pub fn style(self, style: impl Into<Option<TextStyle>>) -> Self {
        Self { style: style.into(), ..self }
    }

    /// One that compares as this does, and has counted nothing.
    pub(crate) fn restarted(&self) -> Self {
        Self::new(self.unit, self.form).style(self.style.clone())
    }

    /// Compares the texts of one utterance.
    pub fn add(&mut self, reference: &str, hypothesis: &str) {
        let texts = [reference, hypothesis].map(|text| self.comparable(text));
        self.utterances += 1;
        crate::threads::check_interrupt_at(self.utterances);
        self.errors += match self.unit {
            ErrorUnit::Word => {
                let [said, found] = texts.each_ref().map(|text| self.units_of(text));
                let is_split = |word: &&str| word.chars().nth(1).is_some() && found.len() > 1;
                let seems_joined = matches!(&said[..], [word] if is_split(word));
                self.unspaced += usize::from(seems_joined || is_unspaced(&texts[0]));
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
        let units = |text: &str| {
            self.units_of(&self.comparable(text)).into_iter().map(String::from).collect::<Vec<_>>()
        };
        let name = |word| match lattice.decoder().words().and_then(|words| words.symbol(word)) {
            Some(name) => units(name),
            None => units(&word.to_string()),
        };
        self.errors += lattice.oracle_in_units(&units(reference), name);
    }

    pub(super) fn comparable<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let text = self.form.map_or(text.into(), |form| form.apply(text));
        let Some(style) = &self.style else { return text };
        let styled = style.apply(&text);
        self.form.map(|form| form.apply(&styled).into_owned()).unwrap_or(styled).into()
    }

    pub(super) fn units_of<'a>(&self, text: &'a str) -> Vec<&'a str> {
        match self.unit {
            ErrorUnit::Word => text.split_whitespace().collect(),
            ErrorUnit::Char => text.matches(|c: char| !c.is_whitespace()).collect(),
        }
    }

    /// The sum so far. With [`ErrorUnit::Char`], its words are characters.
    pub fn errors(&self) -> WordErrors {
        self.errors
    }

    /// A warning if most references seem to be written without spaces, which makes a word error rate
    /// meaningless.
    #[doc(hidden)]
    pub fn warning(&self) -> Option<MetricsWarning> {
        let Self { unspaced, utterances, .. } = *self;
        (2 * unspaced > utterances)
            .then_some(MetricsWarning::UnspacedReferences { unspaced, utterances })
    }

    /// A warning if the `references` that have been added have a letter case or punctuation that none
    /// of the `hypotheses` has, and that caused errors.
    #[doc(hidden)]
    pub fn style_warning<T: AsRef<str>>(
        &self,
        references: &[T],
        hypotheses: &[T],
    ) -> Option<MetricsWarning> {
        let is_mark = |c: char| !(c.is_alphanumeric() || c.is_whitespace() || c == '\'');
        let kinds: [fn(char) -> bool; 3] = [char::is_uppercase, char::is_lowercase, is_mark];
        let has = |texts: &[T], kind| texts.iter().any(|text| text.as_ref().contains(kind));
        let errors = Some(self.errors.errors()).filter(|&errors| errors > 0)?;
        kinds.into_iter().find(|&kind| !has(hypotheses, kind) && has(references, kind))?;
        let mut plain = self.restarted().style(TextStyle::plain());
        references
            .iter()
            .zip(hypotheses)
            .for_each(|(said, found)| plain.add(said.as_ref(), found.as_ref()));
        let spared = errors.saturating_sub(plain.errors.errors());
        (spared > 0).then_some(MetricsWarning::ErrorsOfStyle { spared, errors })
    }
}

fn characters(text: &str) -> Vec<char> {
    text.chars().filter(|c| !c.is_whitespace()).collect()
}

impl fmt::Display for ErrorRate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.errors.write_line(if self.unit == ErrorUnit::Char { "CER" } else { "WER" }, f)
    }
}
