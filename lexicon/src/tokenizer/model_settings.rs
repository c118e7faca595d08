//! The options that a Hugging Face model folder implies.

use std::path::Path;

use super::{Case, DelimiterAt, TokenizerOptions, Unit};
use crate::symbols::ModelFolder;
use crate::{Result, SymbolTable};

/// The first four symbols of a fairseq dictionary.
const FAIRSEQ_SPECIALS: [&str; 4] = ["<pad>", "<s>", "</s>", "<unk>"];

/// The tokenizer settings of a Hugging Face model folder. For a plain table file, none is set.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ModelSettings {
    /// Its padding token.
    pub blank: Option<String>,
    /// Its unknown token.
    pub oov: Option<String>,
    /// Its word delimiter.
    pub delimiter: Option<String>,
    /// Where the delimiter goes, if not only between words.
    pub delimiter_at: Option<DelimiterAt>,
    /// The case of its letters, if all have the same.
    pub case: Option<Case>,
    /// How text is split into units, if not into characters.
    pub unit: Option<Unit>,
    /// Whether it matches symbols such as `<unk>` as a whole.
    pub special_tokens: bool,
}

impl TokenizerOptions {
    /// Reads a table as [`SymbolTable::read`] does, in the [language](Self::language) that is set.
    ///
    /// ```no_run
    /// # use ctcgraph_lexicon::{Tokenizer, TokenizerOptions};
    /// let options = TokenizerOptions::default().language("deu");
    /// let (table, settings) = options.read_table("mms-1b-all")?;
    /// let tokenizer = Tokenizer::new(table, &options.with_defaults(settings))?;
    /// # Ok::<(), ctcgraph_lexicon::Error>(())
    /// ```
    ///
    /// # Errors
    /// Fails as [`SymbolTable::read`] does, or if the file has no table for the selected language.
    pub fn read_table(&self, path: impl AsRef<Path>) -> Result<(SymbolTable, ModelSettings)> {
        let (path, language) = (path.as_ref(), self.language.as_deref());
        if !path.is_dir() {
            return Ok((SymbolTable::read_file(path, language)?, ModelSettings::default()));
        }
        let ModelFolder { table, blank, oov, delimiter, takes_phones } =
            ModelFolder::read(path, language)?;
        let has_role =
            |symbol| [&blank, &oov, &delimiter].iter().any(|s| s.as_deref() == Some(symbol));
        let spoken =
            || table.tokens().map(|(symbol, _)| symbol).filter(|s| !has_role(s) && !is_tag(s));
        let case = case_of(spoken()).filter(|&case| case == Case::Upper || !takes_phones);
        let unit = match takes_phones {
            true => Some(Unit::Token),
            false => spoken().any(|symbol| symbol.chars().count() > 1).then_some(Unit::Longest),
        };
        // Models from fairseq, such as wav2vec2, HuBERT and MMS, were trained with a delimiter
        // after the last word.
        let is_fairseqs = FAIRSEQ_SPECIALS.iter().all(|s| table.id(s).is_some_and(|id| id < 4));
        let delimiter_at = (is_fairseqs && delimiter.is_some()).then_some(DelimiterAt::After);
        Ok((
            table,
            ModelSettings { blank, oov, delimiter, delimiter_at, case, unit, special_tokens: true },
        ))
    }

    /// Fills in every unset option from `settings`.
    pub fn with_defaults(self, settings: ModelSettings) -> Self {
        Self {
            blank: self.blank.or(settings.blank.filter(|_| self.blank_id.is_none())),
            oov: self.oov.or(settings.oov),
            delimiter: self.delimiter.or(settings.delimiter),
            delimiter_at: self.delimiter_at.or(settings.delimiter_at),
            case: self.case.or(settings.case),
            unit: self.unit.or(settings.unit),
            special_tokens: self.special_tokens || settings.special_tokens,
            ..self
        }
    }
}

impl ModelSettings {
    /// The settings that still apply when a lexicon spells the words.
    #[must_use]
    pub fn for_lexicon(self) -> Self {
        Self { blank: self.blank, ..Self::default() }
    }

    /// The settings that still apply when a SentencePiece model splits the text.
    #[must_use]
    pub fn for_pieces(self) -> Self {
        Self { delimiter: None, delimiter_at: None, unit: None, ..self }
    }
}

fn is_tag(symbol: &str) -> bool {
    symbol.starts_with(['<', '[']) && symbol.ends_with(['>', ']'])
}

/// The case of the letters in `symbols`, if all have the same. Tags such as `<unk>` do not count.
pub(super) fn case_of<'a>(symbols: impl Iterator<Item = &'a str>) -> Option<Case> {
    let (mut has_upper, mut has_lower) = (false, false);
    for symbol in symbols.filter(|symbol| !is_tag(symbol)) {
        has_upper |= symbol.contains(char::is_uppercase);
        // Upper-case vocabularies list `ß`, which has no single upper-case letter.
        has_lower |= symbol.contains(|c: char| c.is_lowercase() && c != 'ß');
    }
    (has_upper != has_lower).then_some(if has_upper { Case::Upper } else { Case::Lower })
}
