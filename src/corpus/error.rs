use std::io;
use std::path::PathBuf;

use crate::{Excerpt, Place};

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
    #[error("this looks like JSON, but transcripts must be Kaldi text or an MLF")]
    JsonTranscripts,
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
        "{} has white space; pass --scp-dialect cntk if it is one name, or htk if it is several",
        Excerpt(line)
    )]
    AmbiguousScriptLine { line: String },
    #[error("cannot read {}: {cause}{}", path.display(), if path.is_relative() { RELATIVE } else { "" })]
    UnreadableFeatures { path: PathBuf, cause: io::Error },
    #[error("{} is not an HTK feature file", path.display())]
    NotFeatures { path: PathBuf },
    #[error("{} has {found} bytes, but its header calls for {expected}", path.display())]
    WrongSize { path: PathBuf, expected: u64, found: u64 },
    #[error("frames {first} to {last} are not within the {frames} frames of {}", path.display())]
    BadRange { path: PathBuf, first: usize, last: usize, frames: usize },
}

const RELATIVE: &str =
    "; paths in a script start from the working directory, or from the script's after `.../`";
