//! The slow path of the tokenizer, for a word that the per-character table cannot encode.

use super::punctuation::{is_apostrophe, is_punctuation};
use super::{NO_SHORTCUT, Tokenizer, Unknowns};
use crate::pieces::{Part, words_in};
use crate::{ErrorKind, Label, Place, Result, Unit, WILDCARD};

/// Appends the ids of a word, and counts its units.
pub(crate) struct WordWriter<'a> {
    pub(super) tokenizer: &'a Tokenizer,
    pub(super) word: &'a str,
    pub(super) place: Place,
    /// Where the word's ids begin.
    pub(super) start: usize,
    pub(super) ids: &'a mut Vec<Label>,
    pub(super) unknowns: &'a mut Unknowns,
}

impl<'a> WordWriter<'a> {
    /// Splits the word into units and appends their ids. `before` is the text that precedes it.
    pub(super) fn spell(&mut self, before: &str) -> Result<()> {
        let (speller, word) = (&self.tokenizer.speller, self.word);
        if let Some(id) = speller.whole_word(word) {
            self.push_known(id);
            return Ok(());
        }
        if let Some(text) = self.plain_text() {
            return self.push_chars(text, |writer, character| {
                speller.for_each_unit(&speller.fold(character), |unit| writer.push_unit(unit))
            });
        }
        speller.for_each_part(word, before, |part| match part {
            Part::Tag(tag) => self.push_unit(&tag),
            Part::Text(text) => words_in(&text)
                .enumerate()
                .try_for_each(|(index, word)| self.push_word(word, index > 0)),
        })
    }

    /// The word with droppable punctuation trimmed, if the rest can be encoded character by
    /// character.
    fn plain_text(&self) -> Option<&'a str> {
        let (tokenizer, speller) = (self.tokenizer, &self.tokenizer.speller);
        let is_plain = speller.spells_each_char_alone(self.word) && !speller.matches_longest();
        let word = is_plain.then_some(self.word)?;
        if !speller.drops_punctuation() {
            return Some(word);
        }
        let is_listed = |c: char| tokenizer.shortcut(c) != NO_SHORTCUT;
        let text = word.trim_matches(|c| !is_listed(c) && is_punctuation(c) && !is_apostrophe(c));
        text.chars().all(is_listed).then_some(text)
    }

    /// Appends normalized text. If it `follows` another word and both have ids, a delimiter goes
    /// between.
    fn push_word(&mut self, word: &str, follows: bool) -> Result<()> {
        let (tokenizer, previous_end) = (self.tokenizer, self.ids.len());
        self.ids.extend(
            tokenizer
                .delimiter_between
                .or(tokenizer.delimiter_after)
                .filter(|_| follows && previous_end > self.start),
        );
        let start = self.ids.len();
        match tokenizer.speller.options.chosen_unit() {
            Unit::Char if !tokenizer.speller.matches_longest() => {
                self.push_chars(word, Self::push_unit)
            }
            _ => tokenizer.speller.for_each_unit(word, |unit| self.push_unit(unit)),
        }?;
        if self.ids.len() == start {
            self.ids.truncate(previous_end);
        }
        Ok(())
    }

    /// Uses the per-character table where it can, and calls `push_other` for the other characters.
    #[inline]
    fn push_chars(
        &mut self,
        text: &str,
        push_other: impl Fn(&mut Self, &str) -> Result<()>,
    ) -> Result<()> {
        for (at, c) in text.char_indices() {
            match self.tokenizer.shortcut(c) {
                NO_SHORTCUT.. => push_other(self, &text[at..at + c.len_utf8()])?,
                id => self.push_known(id),
            }
        }
        Ok(())
    }

    #[inline]
    fn push_known(&mut self, id: Label) {
        self.unknowns.known += 1;
        self.ids.push(id);
    }

    pub(super) fn push_unit(&mut self, unit: &str) -> Result<()> {
        let speller = &self.tokenizer.speller;
        if let Some(id) = speller.token(unit) {
            self.push_known(id);
            return Ok(());
        }
        let Some(id) = speller.oov_replacement().filter(|_| !speller.is_blank(unit)) else {
            return Err(self.unit_error(unit).at(self.place.clone()));
        };
        self.unknowns.record(unit, self.word, &self.place);
        let extends_run = id == Some(WILDCARD) && self.ids[self.start..].last() == id.as_ref();
        self.ids.extend(id.filter(|_| !extends_run));
        Ok(())
    }

    #[cold]
    fn unit_error(&self, unit: &str) -> ErrorKind {
        let Tokenizer { speller, adviser, .. } = self.tokenizer;
        if speller.is_blank(unit) {
            return ErrorKind::BlankInText { symbol: unit.into() };
        }
        let remedy = adviser.remedy(&[(unit, self.word, 1)]);
        speller.oov_error(unit, self.word, remedy.map(|remedy| remedy.advice))
    }
}
