//! Spelling the words of a list, each by itself.

use std::borrow::Cow;

use rayon::prelude::*;

use super::{OnOov, Tokenizer};
use crate::{Label, Result};

pub(crate) struct SpelledWord {
    /// With any delimiter that follows every word.
    pub(crate) tokens: Vec<Label>,
    /// The first unit that the table lacked.
    pub(crate) unknown: Option<String>,
}

impl Tokenizer {
    /// `word` as it is looked up: with its case changed, and less any punctuation that is dropped.
    #[doc(hidden)]
    pub fn prepare<'a>(&self, word: &'a str) -> Cow<'a, str> {
        self.speller.prepare(word)
    }

    /// What becomes of unknown units.
    pub fn on_oov(&self) -> OnOov {
        self.speller.on_oov()
    }

    /// The id of the token that stands for word ends, if the options name one.
    pub fn delimiter(&self) -> Option<Label> {
        self.delimiter_between.or(self.delimiter_after)
    }

    /// An unknown unit gives the OOV symbol if there is one, and else nothing.
    pub(crate) fn spell_each(&self, words: &[&str]) -> Result<Vec<SpelledWord>> {
        let lenient = Self { speller: self.speller.clone().lenient(), ..self.clone() };
        let spell = |word: &&str| {
            let (flat, unknowns) = lenient.encode_piece(&[word], 0)?;
            let unknown = unknowns.iter().next().map(|(unit, _)| unit.to_owned());
            Ok(SpelledWord { tokens: flat.ids, unknown })
        };
        // Collected in full, so that the error is the first word's at any thread count.
        words.par_iter().map(spell).collect::<Vec<_>>().into_iter().collect()
    }

    pub(crate) fn delimiter_between(&self) -> Option<Label> {
        self.delimiter_between
    }
}
