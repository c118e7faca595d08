//! The choices that decide how text becomes ids.

use super::speller::listed;
use crate::{ErrorKind, Label, Result, SymbolTable};

/// What one token of the table stands for in the text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
#[non_exhaustive]
pub enum Unit {
    /// A Unicode code point
    #[default]
    Char,
    /// A letter with its combining marks
    Grapheme,
    /// A run of text between white space, such as a phone or a piece
    Token,
}

/// What becomes of a unit that the table lacks. It is counted in every case.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
#[non_exhaustive]
pub enum OnOov {
    /// It becomes the OOV symbol
    #[default]
    Map,
    /// It is left out
    Skip,
    /// It is an error
    Error,
    /// It becomes the wildcard, once for each run of unknown units in a word
    Wildcard,
}

/// The change of case before lookup.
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

/// What becomes of punctuation that the table does not list.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
#[non_exhaustive]
pub enum Punctuation {
    /// It is an unknown unit like any other
    #[default]
    Keep,
    /// It is dropped
    Drop,
}

/// The characters that part words and give no token.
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
    /// What one token stands for in the text
    #[cfg_attr(feature = "clap", arg(long, value_enum, default_value_t))]
    pub(super) unit: Unit,

    #[cfg_attr(
        feature = "clap",
        arg(
            long,
            value_name = "SYMBOL",
            help = "The blank [default: the first listed of <blk>, <blank>, <pad>, [PAD], <eps>]"
        )
    )]
    pub(super) blank: Option<String>,

    #[cfg_attr(
        feature = "clap",
        arg(
            long,
            value_name = "SYMBOL",
            help = "What stands for unknown units or words [default: <unk> or [UNK]; <UNK> for words]"
        )
    )]
    pub(super) oov: Option<String>,

    /// What becomes of a unit that the table lacks
    #[cfg_attr(feature = "clap", arg(long, value_enum, default_value_t))]
    pub(super) on_oov: OnOov,

    /// Change the case before lookup
    #[cfg_attr(feature = "clap", arg(long, value_enum, default_value_t))]
    pub(super) case: Case,

    /// What becomes of punctuation that the table does not list
    #[cfg_attr(feature = "clap", arg(long, value_enum, default_value_t))]
    pub(super) punctuation: Punctuation,

    /// The characters that part words and give no token
    #[cfg_attr(feature = "clap", arg(long, value_enum, default_value_t))]
    pub(super) whitespace: Whitespace,

    /// The token that stands for word ends, such as '|' or ' '
    #[cfg_attr(feature = "clap", arg(long, value_name = "SYMBOL"))]
    pub(super) delimiter: Option<String>,

    /// Where the delimiter goes
    #[cfg_attr(feature = "clap", arg(long, value_enum, default_value_t, requires = "delimiter"))]
    pub(super) delimiter_at: DelimiterAt,
}

impl TokenizerOptions {
    /// Sets what one token stands for.
    pub fn unit(self, unit: Unit) -> Self {
        Self { unit, ..self }
    }

    /// Names the blank. The default is [`SymbolTable::blank_id`](crate::SymbolTable::blank_id).
    pub fn blank(self, symbol: impl Into<String>) -> Self {
        Self { blank: Some(symbol.into()), ..self }
    }

    /// Names the OOV symbol. The default is [`SymbolTable::oov_id`](crate::SymbolTable::oov_id).
    pub fn oov(self, symbol: impl Into<String>) -> Self {
        Self { oov: Some(symbol.into()), ..self }
    }

    /// Sets what becomes of unknown units.
    pub fn on_oov(self, on_oov: OnOov) -> Self {
        Self { on_oov, ..self }
    }

    /// Sets the change of case before lookup.
    pub fn case(self, case: Case) -> Self {
        Self { case, ..self }
    }

    /// Sets what becomes of unlisted punctuation.
    pub fn punctuation(self, punctuation: Punctuation) -> Self {
        Self { punctuation, ..self }
    }

    /// Sets the characters that part words.
    pub fn whitespace(self, whitespace: Whitespace) -> Self {
        Self { whitespace, ..self }
    }

    /// Names the token that stands for word ends. By default there is none.
    pub fn delimiter(self, symbol: impl Into<String>) -> Self {
        Self { delimiter: Some(symbol.into()), ..self }
    }

    /// Sets where the delimiter goes.
    pub fn delimiter_at(self, delimiter_at: DelimiterAt) -> Self {
        Self { delimiter_at, ..self }
    }

    /// The id in `tokens` of the blank that these options name or imply.
    pub fn blank_in(&self, tokens: &SymbolTable) -> Result<Label> {
        Ok(match &self.blank {
            Some(symbol) => listed(tokens, "the blank", symbol)?,
            None => tokens.blank_id().ok_or(ErrorKind::NoBlank)?,
        })
    }
}
