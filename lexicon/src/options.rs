//! Options for tokenization.

use serde::{Deserialize, Serialize};

use crate::{Label, NormalForm, WordMark};

/// The modelling unit: how text is split into tokens.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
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
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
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
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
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
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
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
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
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
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
#[non_exhaustive]
pub enum DelimiterAt {
    /// Between words
    #[default]
    Between,
    /// After every word, as wav2vec2 expects
    After,
    /// Nowhere: targets have no delimiter
    Never,
}

/// The options of a [`Tokenizer`](crate::Tokenizer), named as on the command line. Those that are
/// not set follow from the model.
///
/// ```
/// # use ctcgraph_lexicon::{Case, DelimiterAt, TokenizerOptions};
/// let wav2vec2 = TokenizerOptions::default()
///     .case(Case::Upper)
///     .delimiter("|")
///     .delimiter_at(DelimiterAt::After);
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[cfg_attr(feature = "clap", derive(clap::Args), command(about = None, long_about = None))]
#[must_use]
pub struct TokenizerOptions {
    #[cfg_attr(feature = "clap", arg(long, value_enum))]
    #[cfg_attr(
        feature = "clap",
        arg(
            help = "How text is split into tokens [default: as the tokens are: char, longest, or their pieces]"
        )
    )]
    pub(super) unit: Option<Unit>,

    /// The table to take from a vocab.json that has one for each language
    #[cfg_attr(feature = "clap", arg(long, value_name = "CODE"))]
    pub(crate) language: Option<String>,

    #[cfg_attr(
        feature = "clap",
        arg(
            long,
            value_name = "SYMBOL",
            help = "The blank [default: the model's own, such as <blk> or <pad>]"
        )
    )]
    pub(crate) blank: Option<String>,

    /// The id of the blank, which the table need not list; NeMo's follows the last token
    #[cfg_attr(feature = "clap", arg(long, value_name = "N", conflicts_with = "blank"))]
    pub(crate) blank_id: Option<Label>,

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
        arg(
            help = "Change the case before lookup [default: that of the tokens or the lexicon, if they have one]"
        )
    )]
    pub(super) case: Option<Case>,

    /// Compare text, tables, lexicons and models in this Unicode normal form
    #[cfg_attr(feature = "clap", arg(long, value_enum, value_name = "FORM"))]
    pub(super) normalize: Option<NormalForm>,

    #[cfg_attr(feature = "clap", arg(long, value_name = "BOOL", require_equals = true))]
    #[cfg_attr(feature = "clap", arg(num_args = 0..=1, default_missing_value = "true"))]
    #[cfg_attr(
        feature = "clap",
        arg(help = "Match listed symbols in angle or square brackets as a whole [default: true]")
    )]
    pub(super) special_tokens: Option<bool>,

    #[cfg_attr(feature = "clap", arg(long, value_enum))]
    #[cfg_attr(
        feature = "clap",
        arg(help = "How to handle punctuation that is not in the table [default: keep]")
    )]
    pub(super) punctuation: Option<Punctuation>,

    /// The characters that separate words and produce no token
    #[cfg_attr(feature = "clap", arg(long, value_enum, default_value_t))]
    pub(super) whitespace: Whitespace,

    #[cfg_attr(feature = "clap", arg(long, value_name = "SYMBOL"))]
    #[cfg_attr(
        feature = "clap",
        arg(
            help = "The word delimiter token [default: the '|', ' ' or <space> that the table lists]"
        )
    )]
    pub(super) delimiter: Option<String>,

    #[cfg_attr(feature = "clap", arg(long, value_enum))]
    #[cfg_attr(
        feature = "clap",
        arg(help = "Where the delimiter goes [default: between, or a model folder's]")
    )]
    pub(super) delimiter_at: Option<DelimiterAt>,

    #[cfg_attr(feature = "clap", arg(long, value_name = "KIND:MARK"))]
    #[cfg_attr(
        feature = "clap",
        arg(
            help = "How pieces mark words, such as start:▁, end:</w>, join-left:## or join-right:@@; or none [default: as the tokens show]"
        )
    )]
    pub(super) word_mark: Option<WordMark>,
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

    /// Picks the table that [`ModelUnits::read`](crate::ModelUnits::read) takes from a nested `vocab.json`.
    pub fn language(self, code: impl Into<String>) -> Self {
        Self { language: Some(code.into()), ..self }
    }

    /// Compares text and symbols in this normal form. By default they are compared as they are.
    pub fn normalize(self, form: NormalForm) -> Self {
        Self { normalize: Some(form), ..self }
    }

    /// Matches listed symbols in brackets, such as `<noise>` or `[laughter]`, as a whole, as it does by default.
    pub fn special_tokens(self, special_tokens: bool) -> Self {
        Self { special_tokens: Some(special_tokens), ..self }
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
        Self { punctuation: Some(punctuation), ..self }
    }

    /// Sets the characters that separate words.
    pub fn whitespace(self, whitespace: Whitespace) -> Self {
        Self { whitespace, ..self }
    }

    /// Names the word delimiter token.
    pub fn delimiter(self, symbol: impl Into<String>) -> Self {
        Self { delimiter: Some(symbol.into()), ..self }
    }

    /// Sets where the delimiter goes.
    pub fn delimiter_at(self, delimiter_at: DelimiterAt) -> Self {
        Self { delimiter_at: Some(delimiter_at), ..self }
    }

    /// Says how pieces mark words.
    pub fn word_mark(self, mark: WordMark) -> Self {
        Self { word_mark: Some(mark), ..self }
    }

    /// The language that has been set.
    #[doc(hidden)]
    pub fn named_language(&self) -> Option<&str> {
        self.language.as_deref()
    }

    /// The normal form that has been set.
    #[doc(hidden)]
    pub fn normal_form(&self) -> Option<NormalForm> {
        self.normalize
    }

    pub(super) fn matches_tags(&self) -> bool {
        self.special_tokens != Some(false)
    }

    pub(super) fn chosen_unit(&self) -> Unit {
        self.unit.unwrap_or_default()
    }

    pub(super) fn chosen_case(&self) -> Case {
        self.case.unwrap_or_default()
    }
}
