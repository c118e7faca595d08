use std::io;
use std::path::PathBuf;

use crate::{Error, Excerpt, Place, Result};

/// What is wrong with transcripts, a script or features.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages say it")]
pub enum CorpusError {
    #[error("the key {} is repeated from line {first_line}", Excerpt(key))]
    RepeatedKey { key: String, first_line: u64 },
    #[error(
        "{} and {} would both get the transcript at {transcript}; give its key a directory",
        Excerpt(first),
        Excerpt(second)
    )]
    AmbiguousKey { first: String, second: String, transcript: Place },
    #[error("this looks like an MLF, but its first line is not #!MLF!#")]
    NoMlfHeader,
    #[error("the key {} is repeated from {first}", Excerpt(key))]
    RepeatedFileKey { key: String, first: Place },
    #[error("this is not a lhotse cut or supervision on one line: {0}")]
    BadManifest(String),
    #[error("the supervision {} has no text", Excerpt(id))]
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
    #[error(
        "the escapes in {} are not {encoding}; name the encoding with --encoding",
        Excerpt(field)
    )]
    BadEscapes { field: String, encoding: &'static str },
    #[error(
        "{} has white space; pass --scp-dialect cntk if it is one name, htk if it is several, \
         or kaldi if it is a key and a file",
        Excerpt(line)
    )]
    AmbiguousScriptLine { line: String },
    #[error("cannot read {}: {cause}{}", path.display(), if path.is_relative() { RELATIVE } else { "" })]
    UnreadableFeatures { path: PathBuf, cause: io::Error },
    #[error("{} is not an HTK feature file", path.display())]
    NotFeatures { path: PathBuf },
    #[error("{} has {found} bytes, but its header calls for {expected}", path.display())]
    WrongSize { path: PathBuf, expected: u64, found: u64 },
    #[error("{axis} {first} to {last} are not within the {len} {axis} of {}", path.display())]
    BadRange { path: PathBuf, axis: &'static str, first: usize, last: usize, len: usize },
    #[error("{} is damaged: its checksum is {stored}, but its bytes give {computed}", path.display())]
    BadChecksum { path: PathBuf, stored: u16, computed: u16 },
    #[error("{}: {what}", path.display())]
    DamagedFeatures { path: PathBuf, what: String },
    #[error(
        "{} is a command, and commands are never run; store its output and list that",
        Excerpt(line)
    )]
    Command { line: String },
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
    #[error("the times {start} and {end} do not run forward from 0")]
    BadTimes { start: f64, end: f64 },
}

const RELATIVE: &str =
    "; paths in a script start from the working directory, or from the script's after `.../`";

impl CorpusError {
    /// Says that `key`, now met at `here`, was at `first` already.
    pub(super) fn repeated(key: &str, first: Place, here: &Place) -> Self {
        match (first, here) {
            (Place::Line(file, first_line), Place::Line(same, _)) if file == *same => {
                Self::RepeatedKey { key: key.into(), first_line }
            }
            (first, _) => Self::RepeatedFileKey { key: key.into(), first },
        }
    }
}

/// Is told of a fault that spoils one utterance, with its key if that is known. Reading goes on
/// unless it gives an error back.
pub(crate) type OnFault<'a> = &'a mut dyn FnMut(Option<&str>, Error) -> Result<()>;
