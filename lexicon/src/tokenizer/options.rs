//! Options for tokenization.

use super::speller::listed;
use crate::{ErrorKind, Label, NormalForm, Result, SymbolTable};

/// The modelling unit: how text is split into tokens.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
#[non_exhaustive]
pub enum Unit {
    /// A Unicode code point
    #[default]
    Char,
    /// A letter with its combining marks
    Grapheme,
    /// A white-space-separated token, such as a phone or a BPE piece
    Token,
    /// Greedy longest match, for tables with units such as `ch`
    Longest,
}

/// How to handle an out-of-vocabulary (OOV) unit. It is counted in every case.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
#[non_exhaustive]
pub enum OnOov {
    /// Replace it with the OOV symbol
    #[default]
    Map,
    /// Leave it out
    Skip,
    /// Stop with an error
    Error,
    /// Replace each run of OOV units in a word with one wildcard
    Wildcard,
}

/// The case conversion before lookup.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
#[non_exhaustive]
pub enum Case {
    /// No change
    #[default]
    Keep,
    /// To upper case
    Upper,
    /// To lower case
    Lower,
}

/// How to handle punctuation that is not in the table.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
#[non_exhaustive]
pub enum Punctuation {
    /// Treat it like any other OOV unit
    #[default]
    Keep,
    /// Remove it
    Drop,
}

/// The characters that separate words and produce no token.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
#[non_exhaustive]
pub enum Whitespace {
    /// All that Unicode calls white space
    #[default]
    Unicode,
    /// Space and tab only, as in icefall
    SpaceTab,
}

/// Where the word delimiter goes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
#[non_exhaustive]
pub enum DelimiterAt {
    /// Between words
    #[default]
    Between,
    /// After every word, as wav2vec2 expects
    After,
}

/// The options of a [`Tokenizer`](crate::Tokenizer), named as on the command line.
///
/// ```
/// # use ctcgraph_lexicon::{Case, DelimiterAt, TokenizerOptions};
/// let wav2vec2 = TokenizerOptions::default()
///     .case(Case::Upper)
///     .delimiter("|")
///     .delimiter_at(DelimiterAt::After);
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "clap", derive(clap::Args), command(about = None, long_about = None))]
#[must_use]
pub struct TokenizerOptions {
    #[cfg_attr(feature = "clap", arg(long, value_enum))]
    #[cfg_attr(feature = "clap", arg(help = "How text is split into tokens [default: char]"))]
    pub(super) unit: Option<Unit>,

    /// The table to take from a vocab.json that has one for each language
    #[cfg_attr(feature = "clap", arg(long, value_name = "CODE"))]
    pub(super) language: Option<String>,

    #[cfg_attr(
        feature = "clap",
        arg(
            long,
            value_name = "SYMBOL",
            help = "The blank [default: the first listed of <blk>, <blank>, <pad>, [PAD], <eps>]"
        )
    )]
    pub(super) blank: Option<String>,

    /// The id of the blank, which the table need not list; NeMo's follows the last token
    #[cfg_attr(feature = "clap", arg(long, value_name = "N", conflicts_with = "blank"))]
    pub(super) blank_id: Option<Label>,

    #[cfg_attr(
        feature = "clap",
        arg(
            long,
            value_name = "SYMBOL",
            help = "The symbol for OOV units or words [default: <unk> or [UNK]; <UNK> for words]"
        )
    )]
    pub(super) oov: Option<String>,

    /// How to handle an out-of-vocabulary (OOV) unit
    #[cfg_attr(feature = "clap", arg(long, value_enum, default_value_t))]
    pub(super) on_oov: OnOov,

    #[cfg_attr(feature = "clap", arg(long, value_enum))]
    #[cfg_attr(
        feature = "clap",
        arg(help = "Change the case before lookup [default: keep, or a model folder's]")
    )]
    pub(super) case: Option<Case>,

    /// Compare text, tables, lexicons and models in this Unicode normal form
    #[cfg_attr(feature = "clap", arg(long, value_enum, value_name = "FORM"))]
    pub(super) normalize: Option<NormalForm>,

    /// Match listed symbols in angle or square brackets as a whole
    #[cfg_attr(feature = "clap", arg(long))]
    pub(super) special_tokens: bool,

    /// How to handle punctuation that is not in the table
    #[cfg_attr(feature = "clap", arg(long, value_enum, default_value_t))]
    pub(super) punctuation: Punctuation,

    /// The characters that separate words and produce no token
    #[cfg_attr(feature = "clap", arg(long, value_enum, default_value_t))]
    pub(super) whitespace: Whitespace,

    /// The word delimiter token, such as '|' or ' '
    #[cfg_attr(feature = "clap", arg(long, value_name = "SYMBOL"))]
    pub(super) delimiter: Option<String>,

    #[cfg_attr(feature = "clap", arg(long, value_enum))]
    #[cfg_attr(
        feature = "clap",
        arg(help = "Where the delimiter goes [default: between, or a model folder's]")
    )]
    pub(super) delimiter_at: Option<DelimiterAt>,
}

impl TokenizerOptions {
    /// Sets how text is split into tokens.
    pub fn unit(self, unit: Unit) -> Self {
        Self { unit: Some(unit), ..self }
    }

    /// Names the blank. The default is [`SymbolTable::blank_id`](crate::SymbolTable::blank_id).
    pub fn blank(self, symbol: impl Into<String>) -> Self {
        Self { blank: Some(symbol.into()), blank_id: None, ..self }
    }

    /// Gives the id of the blank. If the table does not list it, it is added as `<blk>`.
    pub fn blank_id(self, id: Label) -> Self {
        Self { blank_id: Some(id), blank: None, ..self }
    }

    /// Picks the table that [`read_table`](Self::read_table) takes from a nested `vocab.json`.
    pub fn language(self, code: impl Into<String>) -> Self {
        Self { language: Some(code.into()), ..self }
    }

    /// Compares text and symbols in this normal form. By default they are compared as they are.
    pub fn normalize(self, form: NormalForm) -> Self {
        Self { normalize: Some(form), ..self }
    }

    /// Matches listed symbols in brackets, such as `<noise>` or `[laughter]`, as a whole.
    pub fn special_tokens(self, special_tokens: bool) -> Self {
        Self { special_tokens, ..self }
    }

    /// Names the OOV symbol. The default is [`SymbolTable::oov_id`](crate::SymbolTable::oov_id).
    pub fn oov(self, symbol: impl Into<String>) -> Self {
        Self { oov: Some(symbol.into()), ..self }
    }

    /// Sets how OOV units are handled.
    pub fn on_oov(self, on_oov: OnOov) -> Self {
        Self { on_oov, ..self }
    }

    /// Sets the change of case before lookup.
    pub fn case(self, case: Case) -> Self {
        Self { case: Some(case), ..self }
    }

    /// Sets how punctuation that is not in the table is handled.
    pub fn punctuation(self, punctuation: Punctuation) -> Self {
        Self { punctuation, ..self }
    }

    /// Sets the characters that separate words.
    pub fn whitespace(self, whitespace: Whitespace) -> Self {
        Self { whitespace, ..self }
    }

    /// Names the word delimiter token. By default there is none.
    pub fn delimiter(self, symbol: impl Into<String>) -> Self {
        Self { delimiter: Some(symbol.into()), ..self }
    }

    /// Sets where the delimiter goes.
    pub fn delimiter_at(self, delimiter_at: DelimiterAt) -> Self {
        Self { delimiter_at: Some(delimiter_at), ..self }
    }

    /// The id in `tokens` of the blank that these options name or imply.
    ///
    /// # Errors
    /// Fails if the named blank is not in `tokens` or is a disambiguation symbol, or if none is
    /// named and `tokens` has none of the usual blank symbols.
    pub fn blank_in(&self, tokens: &SymbolTable) -> Result<Label> {
        Ok(match (self.blank_id, &self.blank) {
            (Some(id), _) => id,
            (_, Some(symbol)) => listed(tokens, "the blank", symbol)?,
            _ => tokens.blank_id().ok_or(ErrorKind::NoBlank)?,
        })
    }

    /// Returns `tokens` and the blank's id, adding the blank to the table if only its id was given.
    #[doc(hidden)]
    pub fn with_blank(&self, tokens: SymbolTable) -> Result<(SymbolTable, Label)> {
        let blank = self.blank_in(&tokens)?;
        let Some(symbol) = tokens.symbol(blank) else {
            return Ok((tokens.with_symbol("<blk>", blank)?, blank));
        };
        listed(&tokens, "the blank", symbol)?;
        Ok((tokens, blank))
    }

    /// Whether the delimiter's position is set, but no delimiter.
    #[doc(hidden)]
    pub fn lacks_delimiter(&self) -> bool {
        self.delimiter.is_none() && self.delimiter_at.is_some()
    }

    /// Whether a language has been picked.
    #[doc(hidden)]
    pub fn names_a_language(&self) -> bool {
        self.language.is_some()
    }

    /// The delimiter that has been named.
    #[doc(hidden)]
    pub fn delimiter_symbol(&self) -> Option<&str> {
        self.delimiter.as_deref()
    }

    /// The normal form that has been set.
    #[doc(hidden)]
    pub fn normal_form(&self) -> Option<NormalForm> {
        self.normalize
    }

    pub(super) fn chosen_unit(&self) -> Unit {
        self.unit.unwrap_or_default()
    }

    pub(super) fn chosen_case(&self) -> Case {
        self.case.unwrap_or_default()
    }
}
