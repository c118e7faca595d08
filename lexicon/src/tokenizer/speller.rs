//! Splitting one word into units and looking them up.

use std::sync::Arc;

use foldhash::HashSet;
use unicode_segmentation::UnicodeSegmentation;

use super::punctuation::APOSTROPHES;
use crate::pieces::{Part, Splitter, words_in};
use crate::symbols::{Lookup, is_disambiguation};
use crate::{
    Case, ErrorKind, Label, ModelUnits, OnOov, Punctuation, Result, SymbolTable, TokenizerOptions,
    Unit, Vocabulary, WILDCARD,
};

#[derive(Clone)]
pub(super) struct Speller {
    pub(super) lookup: Lookup,
    blank: Label,
    oov: Option<Label>,
    /// Present if the units are the words of this vocabulary.
    pub(super) vocabulary: Option<Vocabulary>,
    pub(super) options: TokenizerOptions,
    /// Properties of the table, computed only if the options need them.
    pub(super) apostrophe: Option<char>,
    pub(super) has_dot_above: bool,
    /// The longest unit in bytes if text is split by longest match, and otherwise 0.
    longest_match: usize,
    /// With [`Unit::Longest`], the characters that start a longer unit.
    starts_longer: Arc<HashSet<char>>,
}

impl Speller {
    pub(super) fn new(table: SymbolTable, options: &TokenizerOptions) -> Result<Self> {
        let (table, blank) = ModelUnits::from(table).classes(options)?;
        Self { oov: table.oov_id(), ..Self::plain(table, blank, options.clone()) }.with_named_oov()
    }

    /// Each word is one unit, and the id 0, which no word has, serves as the blank.
    pub(super) fn for_words(vocabulary: &Vocabulary, options: &TokenizerOptions) -> Result<Self> {
        let plain = Self::plain(vocabulary.words().clone(), 0, options.clone());
        let mut speller = Self { vocabulary: Some(vocabulary.clone()), ..plain };
        speller.oov = ["<UNK>", "<unk>", "[UNK]"].iter().find_map(|word| speller.token(word));
        speller.with_named_oov()
    }

    pub(super) fn plain(table: SymbolTable, blank: Label, options: TokenizerOptions) -> Self {
        let has = |c: char| table.iter().any(|(symbol, _)| symbol.contains(c));
        let lookup = Lookup::new(table.clone(), options.normalize);
        Self {
            apostrophe: APOSTROPHES
                .into_iter()
                .find(|&c| options.punctuation == Some(Punctuation::Drop) && has(c)),
            has_dot_above: options.case == Some(Case::Lower) && has('\u{307}'),
            longest_match: match options.chosen_unit() {
                Unit::Longest => lookup.names().map(str::len).max().unwrap_or(0),
                Unit::Char => lookup.longest_decomposed_char(),
                _ => 0,
            },
            starts_longer: Arc::new(match options.chosen_unit() {
                Unit::Longest => lookup
                    .names()
                    .filter(|name| name.chars().nth(1).is_some())
                    .filter_map(|name| name.chars().next())
                    .collect(),
                _ => HashSet::default(),
            }),
            lookup,
            blank,
            oov: None,
            vocabulary: None,
            options,
        }
    }

    /// This speller with other options.
    pub(super) fn with_options(
        &self,
        change: impl FnOnce(TokenizerOptions) -> TokenizerOptions,
    ) -> Self {
        let plain = Self::plain(self.table().clone(), self.blank, change(self.options.clone()));
        Self { oov: self.oov, vocabulary: self.vocabulary.clone(), ..plain }
    }

    /// Uses `oov` as the OOV symbol, unless the options name one.
    pub(super) fn default_oov(self, oov: &str) -> Self {
        let unnamed = self.token(oov).filter(|_| self.options.oov.is_none());
        Self { oov: unnamed.or(self.oov), ..self }
    }

    fn with_named_oov(self) -> Result<Self> {
        let oov = match &self.options.oov {
            Some(symbol) => Some(self.special("the OOV symbol", symbol)?),
            None => self.oov.filter(|&id| id != self.blank),
        };
        Ok(Self { oov, ..self })
    }

    /// Makes OOV units never an error.
    pub(super) fn lenient(mut self) -> Self {
        if self.oov_replacement().is_none() {
            self.options.on_oov = OnOov::Wildcard;
        }
        self
    }

    pub(super) fn oov(&self) -> Option<Label> {
        self.oov
    }

    pub(super) fn on_oov(&self) -> OnOov {
        self.options.on_oov
    }

    pub(super) fn spells_words(&self) -> bool {
        self.vocabulary.is_some()
    }

    pub(super) fn table(&self) -> &SymbolTable {
        &self.lookup.table
    }

    pub(super) fn blank(&self) -> Label {
        self.blank
    }

    /// The id of a symbol that the tokenizer itself will put into targets.
    pub(super) fn special(&self, role: &'static str, symbol: &str) -> Result<Label, ErrorKind> {
        match listed(self.table(), role, symbol)? {
            id if id == self.blank => Err(ErrorKind::Reserved { role, symbol: symbol.into() }),
            _ if self.token(symbol).is_none() => {
                let reason = "so it cannot be the OOV word";
                Err(ErrorKind::UnknownWord { word: symbol.into(), reason })
            }
            id => Ok(id),
        }
    }

    /// The id of `c`, if it is the same in every context.
    pub(super) fn shortcut(&self, c: char) -> Option<Label> {
        let mut buffer = [0; 4];
        let character = c.encode_utf8(&mut buffer);
        if !self.spells_each_char_alone(character) {
            return None;
        }
        let unit = self.fold(character);
        let is_alone = unit.parse().is_ok_and(|c: char| !self.starts_longer.contains(&c));
        self.token(&unit).filter(|_| is_alone)
    }

    /// The id of `word`, if after normalization it is a single unit of the table.
    #[inline]
    pub(super) fn whole_word(&self, word: &str) -> Option<Label> {
        let is_whole = self.options.unit == Some(Unit::Token) && !self.may_hold_tag(word);
        is_whole.then(|| self.token(&self.fold(word)))?
    }

    fn may_hold_tag(&self, word: &str) -> bool {
        self.options.matches_tags() && word.contains(['<', '['])
    }

    /// Whether each character of `word` can be encoded without regard to its neighbours, unless it
    /// starts a longer unit.
    pub(super) fn spells_each_char_alone(&self, word: &str) -> bool {
        let TokenizerOptions { unit, case, normalize, .. } = self.options;
        matches!(unit.unwrap_or_default(), Unit::Char | Unit::Longest)
            // The lower case of sigma depends on its place in the word.
            && !(case == Some(Case::Lower) && word.contains(['Σ', '\u{307}']))
            && normalize.is_none_or(|form| word.chars().all(|c| form.is_stable(c)))
            && !self.may_hold_tag(word)
    }

    pub(super) fn matches_longest(&self) -> bool {
        self.longest_match > 0
    }

    pub(super) fn drops_punctuation(&self) -> bool {
        self.options.punctuation == Some(Punctuation::Drop)
    }

    /// Calls `take` on each unit of `text`, which is normalized and has no spaces.
    pub(super) fn for_each_unit<E>(
        &self,
        mut text: &str,
        mut take: impl FnMut(&str) -> Result<(), E>,
    ) -> Result<(), E> {
        match self.options.chosen_unit() {
            Unit::Char if !self.matches_longest() => {
                text.split_inclusive(|_| true).try_for_each(take)
            }
            Unit::Grapheme => text.graphemes(true).try_for_each(take),
            Unit::Token => take(text),
            unit @ (Unit::Char | Unit::Longest) => {
                let is_unit = |start: &&str| {
                    (unit == Unit::Longest || self.lookup.is_decomposed_char(start))
                        && self.token(start).is_some()
                };
                while let Some(first) = text.chars().next() {
                    let mut starts =
                        (1..=self.longest_match).rev().filter_map(|end| text.get(..end));
                    let unit = starts.find(is_unit).unwrap_or(&text[..first.len_utf8()]);
                    take(unit)?;
                    text = &text[unit.len()..];
                }
                Ok(())
            }
        }
    }

    /// The units of `word` that the table lacks.
    pub(super) fn unknown_in(&self, word: &str, splitter: Option<&Splitter>) -> Vec<String> {
        let mut unknown = Vec::new();
        let mut note = |unit: &str| -> Result<()> {
            unknown.extend(self.token(unit).is_none().then(|| unit.to_owned()));
            Ok(())
        };
        // Only a damaged model fails, and then there is no advice to give.
        let _ = self.for_each_part(word, "", |part| match (part, splitter) {
            (Part::Tag(tag), _) => note(&tag),
            (Part::Text(text), Some(splitter)) => {
                splitter.split(&text, true)?.iter().try_for_each(|p| note(p))
            }
            (Part::Text(text), None) => {
                words_in(&text).try_for_each(|word| self.for_each_unit(word, &mut note))
            }
        });
        unknown
    }

    /// The id of `unit`, unless it is one that must not appear in a target.
    #[inline]
    pub(super) fn token(&self, unit: &str) -> Option<Label> {
        self.lookup.id(unit).filter(|&id| match &self.vocabulary {
            Some(vocabulary) => vocabulary.spellings(id).len() > 0,
            None => id != self.blank && !is_disambiguation(unit),
        })
    }

    pub(super) fn is_blank(&self, unit: &str) -> bool {
        !self.spells_words() && self.lookup.id(unit) == Some(self.blank)
    }

    /// The replacement for an OOV unit: `Some(None)` skips it, and `None` makes it an error.
    pub(super) fn oov_replacement(&self) -> Option<Option<Label>> {
        match self.options.on_oov {
            OnOov::Map => self.oov.map(Some),
            OnOov::Skip => Some(None),
            OnOov::Wildcard => Some(Some(WILDCARD)),
            OnOov::Error => None,
        }
    }

    /// The error for an unknown `unit` of `word`, with any `advice`.
    pub(super) fn oov_error(
        &self,
        unit: &str,
        word: &str,
        advice: Option<&'static str>,
    ) -> ErrorKind {
        let reason = advice.unwrap_or(match self.options.on_oov {
            OnOov::Map if self.spells_words() => {
                "and the lexicon has no OOV word; see --oov, --on-oov, --case and --punctuation"
            }
            OnOov::Map => "which has no OOV symbol; see --oov, --on-oov, --case and --punctuation",
            _ => "and --on-oov is error",
        });
        match self.spells_words() {
            true => ErrorKind::UnknownWord { word: unit.into(), reason },
            false => ErrorKind::UnknownUnit { unit: unit.into(), word: word.into(), reason },
        }
    }
}

/// The id of a symbol that an option names.
fn listed(table: &SymbolTable, role: &'static str, symbol: &str) -> Result<Label, ErrorKind> {
    match table.id(symbol) {
        None => Err(ErrorKind::MissingSymbol { role, symbol: symbol.into() }),
        Some(_) if is_disambiguation(symbol) => {
            Err(ErrorKind::Reserved { role, symbol: symbol.into() })
        }
        Some(id) => Ok(id),
    }
}
