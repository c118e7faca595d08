//! Errors, and their locations in the input.

use std::fmt;
use std::io;
use std::path::Path;
use std::sync::Arc;

use unicode_properties::{GeneralCategory, UnicodeGeneralCategory};

use crate::stress::without_stress;
use crate::{Label, MAX_ID};

/// A result whose error is an [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A location in the input.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Place {
    /// A file as a whole.
    File(Arc<Path>),
    /// A line of a file, counted from 1.
    Line(Arc<Path>, u64),
    /// A word in a batch of texts.
    Text {
        /// The position of the text in the batch.
        index: usize,
        /// The byte of the text at which the word starts.
        offset: usize,
    },
}

impl Place {
    /// The file at `path` as a whole.
    #[doc(hidden)]
    pub fn file(path: impl AsRef<Path>) -> Self {
        Self::File(path.as_ref().into())
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) if path.as_os_str() == "-" => f.write_str("standard input"),
            Self::File(path) => path.display().fmt(f),
            Self::Line(path, line) => write!(f, "{}:{line}", Self::File(path.clone())),
            Self::Text { index, offset } => write!(f, "text {index}, byte {offset}"),
        }
    }
}

/// Quotes user text in a message, truncating it and escaping invisible characters.
#[derive(Clone, Copy, Debug)]
pub struct Excerpt<'a>(pub &'a str);

impl fmt::Display for Excerpt<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const MAX_CHARS: usize = 100;
        let end = self.0.char_indices().nth(MAX_CHARS);
        let shown = &self.0[..end.map_or(self.0.len(), |(at, _)| at)];
        f.write_str("`")?;
        for piece in shown.split_inclusive(['\\', '\'', '"']) {
            let plain = piece.strip_suffix(['\\', '\'', '"']).unwrap_or(piece);
            write!(f, "{}{}", plain.escape_debug(), &piece[plain.len()..])?;
        }
        f.write_str(if end.is_some() { "…`" } else { "`" })
    }
}

/// A hint for messages about OOV `units`. A letter followed by a combining mark looks the same as
/// the precomposed character that the table may list.
pub(crate) fn advice_on_marks<'a>(units: impl IntoIterator<Item = &'a str>) -> &'static str {
    let is_mark =
        |c: char| !is_ideograph(c) && c.general_category() == GeneralCategory::NonspacingMark;
    match units.into_iter().any(|unit| unit.contains(is_mark)) {
        true => "; the text has combining marks, so check its Unicode normalisation (--normalize)",
        false => "",
    }
}

/// Most OOV characters are CJK ideographs, for which the Unicode lookups can be skipped.
pub(crate) fn is_ideograph(c: char) -> bool {
    ('\u{4e00}'..='\u{9fff}').contains(&c)
}

fn advice_on_stress(unit: &str) -> &'static str {
    without_stress(unit)
        .map_or("", |_| "; if the table's vowels have no stress digits, use --strip-stress")
}

/// The cause of an [`Error`].
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages say it")]
pub enum ErrorKind {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(
        "this line is not {encoding}; save the file as UTF-8 or, for transcripts, scripts and \
         language models, name its encoding with --encoding"
    )]
    Encoding { encoding: &'static str },
    #[error("a NUL character: this is a binary file, or UTF-16 without a byte order mark")]
    Nul,
    #[error("a CR without an LF, in a file whose other lines end with LF; remove it")]
    StrayCr,
    #[error("{what} has more than {limit} {units}, which is the limit")]
    BeyondLimit { what: &'static str, limit: usize, units: &'static str },
    #[error("expected {expected}, found {}", Excerpt(found))]
    Syntax { expected: &'static str, found: String },
    #[error("not valid JSON of the expected shape: {0}")]
    Json(String),
    #[error("the file holds no {0}")]
    Empty(&'static str),
    #[error(
        "{} is a score, not an id: a SentencePiece .vocab file is not a token table; \
         number its pieces from 0 instead",
        Excerpt(found)
    )]
    ScoreForId { found: String },
    #[error("{} is not an id, which is a whole number from 0 to {MAX_ID}", Excerpt(found))]
    BadId { found: String },
    #[error(
        "the file has a table for each language ({}); pick one with --language",
        Excerpt(language)
    )]
    NestedTables { language: String },
    #[error("{} is listed twice, with the ids {first} and {second}", Excerpt(symbol))]
    RepeatedSymbol { symbol: String, first: Label, second: Label },
    #[error("the id {id} is given to both {} and {}", Excerpt(first), Excerpt(second))]
    RepeatedId { id: Label, first: String, second: String },
    #[error("{} cannot be written in a table of `symbol id` lines", Excerpt(symbol))]
    UnwritableSymbol { symbol: String },
    #[error(
        "the table lists none of the usual blank symbols; name the blank with --blank or, if it is \
         not listed, give its id with --blank-id (NeMo's follows the last token)"
    )]
    NoBlank,
    #[error("{role} {} is not in the table", Excerpt(symbol))]
    MissingSymbol { role: &'static str, symbol: String },
    #[error("{} is reserved, so it cannot be {role}", Excerpt(symbol))]
    Reserved { role: &'static str, symbol: String },
    #[error(
        "{} in {} is not in the table, {reason}{}",
        Excerpt(unit), Excerpt(word), advice_on_marks([&**word])
    )]
    UnknownUnit { unit: String, word: String, reason: &'static str },
    #[error("{} is the blank, which cannot appear in a target", Excerpt(symbol))]
    BlankInText { symbol: String },
    #[error("target {target} holds the blank id {blank} at position {position}")]
    BlankInTarget { target: usize, position: usize, blank: Label },
    #[error("the batches have different blank ids, {0} and {1}")]
    MixedBlanks(Label, Label),
    #[error("index {index} is out of range for a batch of {len}")]
    OutOfRange { index: usize, len: usize },
    #[error(
        "this line is not {encoding}; save the file as UTF-8, or name its encoding with \
         --lexicon-encoding"
    )]
    LexiconEncoding { encoding: &'static str },
    #[error("the escaped bytes of {} are not {encoding}; name their encoding", Excerpt(field))]
    BadEscapes { field: String, encoding: &'static str },
    #[error(
        "{} looks like {what}; use --lexicon-format {format}, or --lexicon-format plain to read it \
         literally",
        Excerpt(found)
    )]
    OtherFormat { found: String, what: &'static str, format: &'static str },
    #[error(
        "{} is not a probability above 0 and at most 1; check --lexicon-format",
        Excerpt(found)
    )]
    BadProbability { found: String },
    #[error("the probability of silence must lie between 0 and 1, which {0} does not")]
    BadSilenceProbability(f64),
    #[error(
        "{} is empty or holds white space, so a lexicon or a lang directory cannot list it",
        Excerpt(symbol)
    )]
    SpaceInSymbol { symbol: String },
    #[error(
        "the token table lacks {}, a unit of {}{}",
        Excerpt(unit),
        Excerpt(word),
        advice_on_stress(unit)
    )]
    UnlistedUnit { unit: String, word: String },
    #[error("the word table lacks {}", Excerpt(word))]
    UnlistedWord { word: String },
    #[error("the word table gives {} the id 0, which is reserved for <eps>", Excerpt(word))]
    WordZero { word: String },
    #[error("{role} {id} is not in the table, or is reserved")]
    UnlistedId { role: &'static str, id: Label },
    #[error("{} has no pronunciation, {reason}{}", Excerpt(word), advice_on_marks([&**word]))]
    UnknownWord { word: String, reason: &'static str },
    #[error("not a usable SentencePiece model: {0}")]
    SentencePiece(String),
    #[error("a text or target of length {0} is beyond the limit of 2 GiB")]
    TooLong(usize),
    #[error(
        "the file has no table for {}; its languages are {}",
        Excerpt(language),
        Excerpt(listed)
    )]
    NoSuchLanguage { language: String, listed: String },
    #[error(
        "the file has a single table rather than one per language, so --language does not apply"
    )]
    OneLanguage,
    #[error(
        "this list has an empty line, which makes the ids ambiguous; remove it, or put one space \
         on it if it is the space symbol"
    )]
    EmptyLineInList,
    #[error(
        "this folder has no vocab.json, tokenizer.json, tokens.txt or other list of a model's classes"
    )]
    NoTable,
    #[error("not a usable tokenizer.json: {0}")]
    TokenizerJson(String),
    #[error("the tokens mark words in two ways; choose with --word-mark '{}' or '{}'", .0[0], .0[1])]
    AmbiguousMarks([String; 2]),
    #[error(
        "--delimiter-at needs a word delimiter, and the table lists no usual one; see --delimiter"
    )]
    NoDelimiter,
}

impl ErrorKind {
    /// A syntax error: the format requires `expected`, but the input has `found`.
    #[doc(hidden)]
    pub fn syntax(expected: &'static str, found: &str) -> Self {
        let found = found.to_owned();
        Self::Syntax { expected, found }
    }

    /// A limit error: `what` has more than `limit` `units`.
    #[doc(hidden)]
    pub fn beyond(what: &'static str, limit: usize, units: &'static str) -> Self {
        Self::BeyondLimit { what, limit, units }
    }

    /// Attaches a location to this cause.
    #[doc(hidden)]
    pub fn at(self, place: Place) -> Error {
        Error(Box::new((Some(place), self)))
    }
}

/// An error: its cause and its location.
#[derive(Debug)]
pub struct Error(Box<(Option<Place>, ErrorKind)>);

impl Error {
    /// The location of the error, if it has one.
    pub fn place(&self) -> Option<&Place> {
        self.0.0.as_ref()
    }

    /// What went wrong.
    pub fn kind(&self) -> &ErrorKind {
        &self.0.1
    }

    /// The place and the cause.
    #[doc(hidden)]
    pub fn into_parts(self) -> (Option<Place>, ErrorKind) {
        *self.0
    }
}

impl From<ErrorKind> for Error {
    fn from(kind: ErrorKind) -> Self {
        Self(Box::new((None, kind)))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.place() {
            Some(place) => write!(f, "{place}: {}", self.kind()),
            None => self.kind().fmt(f),
        }
    }
}

impl std::error::Error for Error {}
