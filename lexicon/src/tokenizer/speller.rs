//! The rules by which one word becomes ids.

use std::borrow::Cow;

use unicode_properties::{GeneralCategoryGroup, UnicodeGeneralCategory};
use unicode_segmentation::UnicodeSegmentation;

use super::{Case, OnOov, Punctuation, TokenizerOptions, Unit, Unknowns};
use crate::symbols::is_disambiguation;
use crate::{ErrorKind, Label, Place, Result, SymbolTable, WILDCARD};

#[derive(Clone)]
pub(super) struct Speller {
    table: SymbolTable,
    blank: Label,
    oov: Option<Label>,
    options: TokenizerOptions,
}

impl Speller {
    pub(super) fn new(table: SymbolTable, options: &TokenizerOptions) -> Result<Self> {
        let blank = match &options.blank {
            Some(symbol) => listed(&table, "the blank", symbol)?,
            None => table.blank_id().ok_or(ErrorKind::NoBlank)?,
        };
        let oov = table.oov_id().filter(|&id| id != blank);
        let mut speller = Self { table, blank, oov, options: options.clone() };
        if let Some(symbol) = &options.oov {
            speller.oov = Some(speller.special("the OOV symbol", symbol)?);
        }
        Ok(speller)
    }

    pub(super) fn table(&self) -> &SymbolTable {
        &self.table
    }

    pub(super) fn blank(&self) -> Label {
        self.blank
    }

    /// The id of a symbol that the tokenizer itself will put into targets.
    pub(super) fn special(&self, role: &'static str, symbol: &str) -> Result<Label, ErrorKind> {
        match listed(&self.table, role, symbol)? {
            id if id == self.blank => Err(ErrorKind::Reserved { role, symbol: symbol.into() }),
            id => Ok(id),
        }
    }

    /// The one id that `c` gives in any word, if there is such an id.
    pub(super) fn shortcut(&self, c: char) -> Option<Label> {
        // The lower case of sigma depends on its place in the word.
        if self.options.unit != Unit::Char || (c == 'Σ' && self.options.case == Case::Lower) {
            return None;
        }
        let mut buffer = [0; 4];
        let unit = self.change_case(c.encode_utf8(&mut buffer));
        self.token(&unit).filter(|_| unit.chars().count() == 1)
    }

    /// Appends the ids of `word`.
    pub(super) fn spell(
        &self,
        word: &str,
        place: &Place,
        ids: &mut Vec<Label>,
        unknowns: &mut Unknowns,
    ) -> Result<()> {
        let word_start = ids.len();
        let push_unit = |unit: &str| {
            let unit = self.drop_punctuation(unit);
            if let Some(id) = self.token(&unit) {
                unknowns.known += 1;
                ids.push(id);
            } else if !unit.is_empty() {
                let id = self.stand_in(&unit, word).map_err(|kind| kind.at(place.clone()))?;
                unknowns.record(&unit, place);
                let extends_run = id == Some(WILDCARD) && ids[word_start..].last() == id.as_ref();
                ids.extend(id.filter(|_| !extends_run));
            }
            Ok(())
        };
        let text = self.change_case(word);
        match self.options.unit {
            Unit::Char => text.split_inclusive(|_| true).try_for_each(push_unit),
            Unit::Grapheme => text.graphemes(true).try_for_each(push_unit),
            Unit::Token => [&*text].into_iter().try_for_each(push_unit),
        }
    }

    /// The id of `unit`, if text may yield it.
    fn token(&self, unit: &str) -> Option<Label> {
        self.table.id(unit).filter(|&id| id != self.blank && !is_disambiguation(unit))
    }

    fn change_case<'a>(&self, text: &'a str) -> Cow<'a, str> {
        match self.options.case {
            Case::Keep => text.into(),
            Case::Upper => text.to_uppercase().into(),
            Case::Lower => text.to_lowercase().into(),
        }
    }

    fn drop_punctuation<'a>(&self, unit: &'a str) -> Cow<'a, str> {
        if self.options.punctuation == Punctuation::Keep || self.token(unit).is_some() {
            return unit.into();
        }
        let stays = |&c: &char| {
            c.general_category_group() != GeneralCategoryGroup::Punctuation
                || self.token(c.encode_utf8(&mut [0; 4])).is_some()
        };
        unit.chars().filter(stays).collect()
    }

    /// What takes the place of a unit that is not a token.
    fn stand_in(&self, unit: &str, word: &str) -> Result<Option<Label>, ErrorKind> {
        if self.table.id(unit) == Some(self.blank) {
            return Err(ErrorKind::BlankInText { symbol: unit.into() });
        }
        let reason = match (self.options.on_oov, self.oov) {
            (OnOov::Map, Some(oov)) => return Ok(Some(oov)),
            (OnOov::Skip, _) => return Ok(None),
            (OnOov::Wildcard, _) => return Ok(Some(WILDCARD)),
            (OnOov::Error, _) => "and --on-oov is error",
            (OnOov::Map, None) => {
                "which has no OOV symbol; see --oov, --on-oov, --case and --punctuation"
            }
        };
        Err(ErrorKind::UnknownUnit { unit: unit.into(), word: word.into(), reason })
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
