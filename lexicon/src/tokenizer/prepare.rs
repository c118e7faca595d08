//! Text normalization before lookup: case, Unicode normal form and punctuation.

use std::borrow::Cow;

use super::punctuation::{drop_marks, is_apostrophe, is_punctuation, respell_apostrophes};
use super::speller::Speller;
use crate::pieces::Part;
use crate::{Case, Unit};

impl Speller {
    /// Calls `take` on each part of `word`. `before` is the text that precedes the word.
    pub(super) fn for_each_part<'a, E>(
        &self,
        mut word: &'a str,
        before: &str,
        mut take: impl FnMut(Part<'a>) -> Result<(), E>,
    ) -> Result<(), E> {
        while let Some((text, tag, rest)) = self.split_at_tag(word) {
            take(Part::Text(self.prepare(text, before)))?;
            take(Part::Tag(tag))?;
            word = rest;
        }
        take(Part::Text(self.prepare(word, before)))
    }

    fn split_at_tag<'a>(&self, word: &'a str) -> Option<(&'a str, Cow<'a, str>, &'a str)> {
        let word = Some(word).filter(|_| self.options.matches_tags())?;
        word.match_indices(['<', '[']).find_map(|(start, _)| {
            let end = start + 2 + word[start + 1..].find(['<', '[', '>', ']'])?;
            let written = &word[start..end];
            let mut forms = [written.into(), self.fold(written)].into_iter();
            let tag = forms.find(|tag| self.lookup.id(tag).is_some())?;
            Some((&word[..start], tag, &word[end..]))
        })
    }

    /// Normalizes `word` and drops punctuation as the options say. Where the punctuation separated
    /// two words, a space replaces it.
    pub(super) fn prepare<'a>(&self, word: &'a str, before: &str) -> Cow<'a, str> {
        let word = self.fold(word);
        let is_mark = |c: char| is_punctuation(c) || is_apostrophe(c);
        let drops = self.drops_punctuation() && word.contains(is_mark);
        if !drops || self.token(&word).is_some() {
            return word;
        }
        let is_foreign = |c: char| self.spells_words() || !self.lists(c);
        let word = match self.apostrophe.filter(|_| word.contains(is_apostrophe)) {
            Some(apostrophe) => respell_apostrophes(&word, before, apostrophe, is_foreign).into(),
            None => word,
        };
        match self.options.chosen_unit() {
            Unit::Token => self.nearest_listed(&word).into(),
            _ => drop_marks(&word, |c| self.is_mark(c)).into(),
        }
    }

    /// Drops as little punctuation as possible: `"DON'T,` becomes DON'T, `'TIS,` becomes 'TIS, and
    /// `WELL-OFF` stays one word if it is in the table.
    fn nearest_listed(&self, word: &str) -> String {
        let is_listed = |word: &str| self.token(word).is_some();
        let trimmed = self.trim_marks(word);
        if is_listed(trimmed) || !trimmed.contains(is_punctuation) {
            return trimmed.into();
        }
        let split = drop_marks(word, |c| self.is_mark(c) && Some(c) != self.apostrophe);
        let parts: Vec<_> = split.split(' ').map(|part| self.trim_marks(part)).collect();
        // `E-MAIL` may be listed as EMAIL alone.
        let joined = Some(parts.concat()).filter(|joined| is_listed(joined));
        joined
            .filter(|_| !parts.iter().all(|part| is_listed(part)))
            .unwrap_or_else(|| parts.join(" "))
    }

    /// Trims punctuation from both ends. An apostrophe stays if the table has the word with it.
    fn trim_marks<'a>(&self, word: &'a str) -> &'a str {
        let bare = word.trim_matches(|c| self.is_mark(c));
        let with_apostrophes = word.trim_matches(|c| self.is_mark(c) && Some(c) != self.apostrophe);
        let is_listed =
            with_apostrophes.len() > bare.len() && self.token(with_apostrophes).is_some();
        if is_listed { with_apostrophes } else { bare }
    }

    fn is_mark(&self, c: char) -> bool {
        is_punctuation(c) && (self.spells_words() || !self.lists(c))
    }

    /// `text` in its normal form and case.
    #[inline]
    pub(super) fn fold<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let is_folded = match self.options.chosen_case() {
            Case::Keep => self.options.normalize.is_none() || text.is_ascii(),
            Case::Upper => text.bytes().all(|byte| byte.is_ascii() && !byte.is_ascii_lowercase()),
            Case::Lower => text.bytes().all(|byte| byte.is_ascii() && !byte.is_ascii_uppercase()),
        };
        if is_folded { text.into() } else { self.fold_any(text) }
    }

    fn fold_any<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let text = self.options.normalize.map_or(text.into(), |form| form.apply(text));
        let changed = match self.options.chosen_case() {
            Case::Keep => return text,
            Case::Upper => text.to_uppercase(),
            // Unicode lowers Turkish İ to an i and a combining dot, which few tables have.
            Case::Lower if !self.has_dot_above && text.contains(['İ', '\u{307}']) => {
                text.to_lowercase().replace("i\u{307}", "i")
            }
            Case::Lower => text.to_lowercase(),
        };
        match self.options.normalize.map(|form| form.apply(&changed)) {
            Some(Cow::Owned(normal)) => normal.into(),
            _ => changed.into(),
        }
    }

    fn lists(&self, c: char) -> bool {
        self.token(c.encode_utf8(&mut [0; 4])).is_some()
    }
}
