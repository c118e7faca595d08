use std::io;
use std::path::PathBuf;

use super::ParameterKind;
use crate::{Error, Excerpt, Label, Place, Result, TextError};

/// What is wrong with transcripts, a script or features.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages say it")]
pub enum CorpusError {
    #[error("this names a command or a URL, and neither is ever used; give the path of a file")]
    AudioIsNoFile,
    #[error("{0}")]
    BadAudio(String),
    #[error("the key {} is repeated from line {first_line}", Excerpt(key))]
    RepeatedKey { key: String, first_line: u64 },
    #[error(
        "{} and {} would both get the transcript at {transcript}; give its key a directory",
        Excerpt(first),
        Excerpt(second)
    )]
    AmbiguousKey { first: String, second: String, transcript: Place },
    #[error(
        "no key of the features has a transcript: the features have {}, and the transcripts have \
         {}; {remedy}",
        Excerpt(script_key),
        Excerpt(transcript_key)
    )]
    NothingJoins { script_key: String, transcript_key: String, remedy: &'static str },
    #[error("this looks like an MLF, but its first line is not #!MLF!#")]
    NoMlfHeader,
    #[error("the key {} is repeated from {first}", Excerpt(key))]
    RepeatedFileKey { key: String, first: Place },
    #[error("this is not an entry of a lhotse, NeMo or WeNet manifest: {0}")]
    BadManifest(String),
    #[error("the entry or supervision {} has no text", Excerpt(id))]
    NoText { id: String },
    #[error("the entry {} from line {line} has not been closed by a line `.`", Excerpt(pattern))]
    UnclosedEntry { pattern: String, line: u64 },
    #[error(
        "a line without times has several labels; pass --level all if they are words in a row, \
         or --level N to take the Nth of each line"
    )]
    AmbiguousLevel,
    #[error("the entry has no labels at level {level}; its highest is {highest}")]
    NoSuchLevel { level: usize, highest: usize },
    #[error("{0} with --encoding")]
    BadEscapes(TextError),
    #[error("{NUMBER_AS_WORD}")]
    NumberAsWord,
    #[error("only label files have levels above 1")]
    NoLevels,
    #[error(
        "{} has white space; pass --scp-dialect cntk if it is one name, htk if it is several, \
         or kaldi if it is a key and a file",
        Excerpt(line)
    )]
    AmbiguousScriptLine { line: String },
    #[error(
        "cannot read {}: {cause}{}",
        path.display(), if path.is_relative() { RELATIVE } else { "" }
    )]
    UnreadableFeatures { path: PathBuf, cause: io::Error },
    #[error("{} is not an HTK feature file", path.display())]
    NotFeatures { path: PathBuf },
    #[error("{} has {found} bytes, but its header implies {expected}", path.display())]
    WrongSize { path: PathBuf, expected: u64, found: u64 },
    #[error("{axis} {first} to {last} are not within the {len} {axis} of {}", path.display())]
    BadRange { path: PathBuf, axis: &'static str, first: usize, last: usize, len: usize },
    #[error(
        "{} is damaged: its checksum is {stored}, but its bytes give {computed}",
        path.display()
    )]
    BadChecksum { path: PathBuf, stored: u16, computed: u16 },
    #[error("{}: {what}", path.display())]
    DamagedFeatures { path: PathBuf, what: String },
    #[error(
        "{} is a command, and commands are never run; store its output and list that",
        Excerpt(line)
    )]
    Command { line: String },
    #[error("{} has NaN in row {row}, column {col}", Excerpt(key))]
    NotANumber { key: String, row: usize, col: usize },
    #[error("{values} values do not make {rows} rows of {cols}")]
    MatrixSize { rows: usize, cols: usize, values: usize },
    #[error("{format} cannot hold {what}")]
    Unwritable { format: &'static str, what: &'static str },
    #[error("{format} cannot hold the name {}", Excerpt(name))]
    UnwritableName { format: &'static str, name: String },
    #[error("{} has frames of {found}, but {} has {expected}", Excerpt(key), Excerpt(first))]
    MismatchedFeatures { key: String, found: String, first: String, expected: String },
    #[error("the key {} has white space, which this output cannot hold; use --json", Excerpt(.0))]
    KeyNeedsJson(String),
    #[error("the times {start} and {end} do not satisfy 0 <= start <= end")]
    BadTimes { start: f64, end: f64 },
    #[error("the labels end at {0}, which looks like seconds; times are in units of 100 ns")]
    Seconds(f64),
    #[error("this line starts at frame {start}, but the frames before it end at {expected}")]
    NotContiguous { start: usize, expected: usize },
    #[error("{} is not in the state list", Excerpt(.0))]
    UnknownState(String),
    #[error("the class {class} is out of range for a stream of dim {dim}")]
    ClassBeyondDim { class: Label, dim: usize },
    #[error("{} has no entry in the stream {}", Excerpt(key), Excerpt(stream))]
    NoLabels { key: String, stream: String },
    #[error("the labels of {} cover {labelled} frames, but it has {rows} rows", Excerpt(key))]
    ShortLabels { key: String, labelled: usize, rows: usize },
    #[error("a binary or UTF-16 file cannot be indexed; save the MLF as UTF-8")]
    Unindexable,
    #[error("a redirection has no labels to index")]
    Redirected,
    #[error("a file has changed since it was indexed")]
    Changed,
    #[error("{from} cannot be converted to {to}: {why}")]
    Unconvertible { from: ParameterKind, to: ParameterKind, why: &'static str },
    #[error("the mask {} does not match {}", Excerpt(mask), Excerpt(name))]
    MaskMismatch { mask: String, name: String },
    #[error("there are {found} values where {expected} are needed")]
    VectorLength { found: usize, expected: usize },
    #[error("a context of {window} frames of {cols} values is too wide")]
    WideContext { window: usize, cols: usize },
    #[error("{trim} rows cannot be trimmed from each end of {rows}")]
    OverTrimmed { trim: usize, rows: usize },
    #[error("{0}")]
    Config(String),
    #[error("the stream {} {what}", Excerpt(name))]
    Stream { name: String, what: String },
    #[error(
        "the stream {} has the unknown type {}; the types are HTKFeatureDeserializer and \
         HTKMLFDeserializer",
        Excerpt(stream),
        Excerpt(found)
    )]
    UnknownStreamType { stream: String, found: String },
    #[error("this {what} has version {found}, which needs a later release")]
    Version { what: &'static str, found: u32 },
    #[error(
        "the key {} is repeated from {first}; it is the audio file's stem, unless the entry has an \
         `id`",
        Excerpt(key)
    )]
    RepeatedStem { key: String, first: Place },
}

pub(super) const NUMBER_AS_WORD: &str = "on a line without both times, a whole number is read as a \
    start time or a score, not as a word; put it in double quotes if it is a word";
const RELATIVE: &str =
    "; paths in a script start from the working directory, or from the script's after `.../`";

impl CorpusError {
    pub(super) fn stream(name: &str, what: &str) -> Self {
        Self::Stream { name: name.into(), what: what.into() }
    }

    /// The error for a `key` at `here` that already occurred at `first`.
    pub(super) fn repeated(key: &str, first: Place, here: &Place) -> Self {
        match (first, here) {
            (Place::Line(file, first_line), Place::Line(same, _)) if file == *same => {
                Self::RepeatedKey { key: key.into(), first_line }
            }
            (first, _) => Self::RepeatedFileKey { key: key.into(), first },
        }
    }
}

/// A callback for an error that affects one utterance, with its key if that is known. Reading
/// continues unless the callback returns an error.
pub(crate) type OnFault<'a> = &'a mut dyn FnMut(Option<&str>, Error) -> Result<()>;
