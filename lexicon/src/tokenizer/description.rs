//! The one description of a model's units: the options, with each default filled in from the model's
//! files or from the names of its tokens. Encoding and every search read it.

use serde::{Deserialize, Serialize};

use crate::marks::{BYTE_LEVEL_MARK, is_spoken, usual_delimiter};
use crate::pieces::PieceModel;
use crate::{
    Case, DelimiterAt, ErrorKind, Label, ModelUnits, NormalForm, Result, SymbolTable,
    TokenizerOptions, Unit, WordMark,
};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Description {
    /// As the user gave them.
    pub(super) given: TokenizerOptions,
    /// With the blank's id, the unit, the case and the word mark set.
    pub(super) options: TokenizerOptions,
    /// Whether words are split into marked pieces.
    pub(super) splits_pieces: bool,
    pub(super) synonyms: Vec<(Label, Label)>,
    pub(super) frame_shift: Option<f64>,
}

impl Description {
    /// The description, and the table of the classes.
    pub(super) fn of(units: &ModelUnits, given: &TokenizerOptions) -> Result<(Self, SymbolTable)> {
        let (table, blank) = units.classes(given)?;
        let mark = match (&given.word_mark, units.pieces.as_ref().and_then(PieceModel::word_mark)) {
            (Some(mark), _) => mark.clone(),
            (None, Some(mark)) => mark,
            _ if given.delimiter.is_some() || units.takes_phones => WordMark::None,
            _ => WordMark::of(&table)?,
        };
        let is_split_already = given.unit.map_or(units.takes_phones, |unit| unit == Unit::Token);
        let implied =
            || units.delimiter.clone().or_else(|| Some(usual_delimiter(&table, blank)?.into()));
        let implied = (mark == WordMark::None && !is_split_already).then(implied).flatten();
        let delimiter = given.delimiter.clone().or(implied);
        if delimiter.is_none() && given.delimiter_at.is_some_and(|at| at != DelimiterAt::Never) {
            return Err(ErrorKind::NoDelimiter.into());
        }

        let is_text = |&(name, id): &(&str, Label)| {
            id != blank && is_spoken(name) && Some(name) != delimiter.as_deref()
        };
        let texts =
            || table.tokens().filter(is_text).map(|(name, _)| mark.strip(name).unwrap_or(name));
        let unit = match texts().any(|text| text.chars().nth(1).is_some()) {
            _ if is_split_already => Unit::Token,
            true => Unit::Longest,
            false => Unit::Char,
        };
        let case = match case_of(texts()) {
            _ if mark.text() == BYTE_LEVEL_MARK => None,
            // In SAMPA, `S` is another phone than `s`.
            Some(Case::Lower) if is_split_already && mark == WordMark::None => None,
            case => case,
        };
        let splits_pieces =
            mark != WordMark::None && matches!(given.unit, None | Some(Unit::Longest));
        // A piece model normalizes for itself.
        let spells = !is_split_already && units.pieces.is_none();
        let composed = || (spells && is_composed(texts())).then_some(NormalForm::Nfc);
        let options = TokenizerOptions {
            normalize: given.normalize.or_else(composed),
            oov: given.oov.clone().or(units.oov.clone().filter(|oov| table.id(oov) != Some(blank))),
            delimiter,
            delimiter_at: given.delimiter_at.or(units.delimiter_at),
            case: given.case.or(case),
            unit: given.unit.or(Some(unit)),
            word_mark: Some(mark),
            ..given.clone().blank_id(blank)
        };
        let (synonyms, frame_shift) = (units.synonyms.clone(), units.frame_shift);
        Ok((Self { given: given.clone(), options, splits_pieces, synonyms, frame_shift }, table))
    }

    /// For a table whose tokens are whole words.
    pub(super) fn of_words(words: &SymbolTable, given: &TokenizerOptions) -> Self {
        let spoken = words.tokens().map(|(word, _)| word).filter(|word| is_spoken(word));
        let options = TokenizerOptions {
            case: given.case.or_else(|| case_of(spoken)),
            delimiter: None,
            word_mark: None,
            ..given.clone().unit(Unit::Token)
        };
        Self { given: given.clone(), options, ..Self::default() }
    }
}

/// The case of the letters in `symbols`, if all have the same.
fn case_of<'a>(symbols: impl Iterator<Item = &'a str>) -> Option<Case> {
    let (mut has_upper, mut has_lower) = (false, false);
    for symbol in symbols {
        has_upper |= symbol.contains(char::is_uppercase);
        // Upper-case vocabularies list `ß`, which has no single upper-case letter.
        has_lower |= symbol.contains(|c: char| c.is_lowercase() && c != 'ß');
    }
    (has_upper != has_lower).then_some(if has_upper { Case::Upper } else { Case::Lower })
}

/// Whether `symbols` have a letter such as `é`, and no mark that could follow an `e` in its place.
fn is_composed<'a>(symbols: impl Iterator<Item = &'a str>) -> bool {
    let chars: Vec<char> = symbols.flat_map(str::chars).filter(|c| !c.is_ascii()).collect();
    let all_stable_in = |form: NormalForm| chars.iter().all(|&c| form.is_stable(c));
    all_stable_in(NormalForm::Nfc) && !all_stable_in(NormalForm::Nfd)
}
