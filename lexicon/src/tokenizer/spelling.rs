//! Spelling each word of a list separately, to build a lexicon.

use std::borrow::Cow;

use rayon::prelude::*;

use super::Tokenizer;
use crate::interrupt::check_interrupt;
use crate::{ErrorKind, Label, OnOov, Result, is_tag};

pub(crate) struct SpelledWord {
    /// Includes the delimiter, if one follows every word.
    pub(crate) tokens: Vec<Label>,
    /// The first unit that the table lacked.
    pub(crate) unknown: Option<String>,
}

impl Tokenizer {
    /// Applies the case conversion, Unicode normalization and punctuation removal that precede
    /// lookup.
    #[doc(hidden)]
    pub fn prepare<'a>(&self, word: &'a str) -> Cow<'a, str> {
        let speller = &self.speller;
        // Only on request is a model's `<unk>` taken for a lexicon's `<UNK>`.
        let is_kept = self.description.given.case.is_none() || speller.token(word).is_some();
        let prepared = match is_tag(word) && is_kept {
            true => word.into(),
            false => speller.prepare(word, ""),
        };
        self.as_listed(prepared)
    }

    /// Applies Unicode normalization only. With a lexicon, returns the lexicon's spelling of the
    /// result.
    #[doc(hidden)]
    pub fn normalize<'a>(&self, word: &'a str) -> Cow<'a, str> {
        let normal = self.speller.options.normalize.map_or(word.into(), |form| form.apply(word));
        if self.speller.spells_words() { self.as_listed(normal) } else { normal }
    }

    fn as_listed<'a>(&self, normal: Cow<'a, str>) -> Cow<'a, str> {
        let speller = &self.speller;
        let listed = speller.options.normalize.and_then(|_| speller.lookup.listed(&normal));
        listed.map_or(normal, |listed| listed.to_owned().into())
    }

    /// A copy of this tokenizer that counts OOV units and never fails on them.
    #[doc(hidden)]
    #[must_use]
    pub fn lenient(&self) -> Self {
        Self {
            speller: self.speller.clone().lenient(),
            for_raw_text: Default::default(),
            ..self.clone()
        }
    }

    /// How OOV units are handled.
    #[doc(hidden)]
    pub fn on_oov(&self) -> OnOov {
        self.speller.on_oov()
    }

    /// An OOV unit becomes the OOV symbol if there is one, and otherwise the wildcard. A word that
    /// contains the blank symbol gives `None`.
    pub(crate) fn spell_each(&self, words: &[&str]) -> Result<Vec<Option<SpelledWord>>> {
        let speller = self.speller.with_options(|options| options.on_oov(OnOov::Map));
        let lenient = Self { speller: speller.lenient(), ..self.clone() };
        let spell = |word: &&str| {
            check_interrupt();
            let (flat, unknowns) = match lenient.encode_chunk(&[word], 0) {
                Err(error) if matches!(error.kind(), ErrorKind::BlankInText { .. }) => {
                    return Ok(None);
                }
                other => other?,
            };
            let unknown = unknowns.iter().next().map(|(unit, _)| unit.to_owned());
            Ok(Some(SpelledWord { tokens: flat.ids, unknown }))
        };
        // Collected in full, so that the error is the first word's at any thread count.
        words.par_iter().map(spell).collect::<Vec<_>>().into_iter().collect()
    }

    pub(crate) fn delimiter_between(&self) -> Option<Label> {
        self.delimiter_between
    }
}
