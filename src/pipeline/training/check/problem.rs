//! What a check reports.

use std::fmt;
use std::io::Write;

use crate::corpus::CorpusError;
use crate::{Error, ErrorKind, Excerpt, Result, TextError};

/// What sort of problem it is. It displays as the name that the command line prints.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
#[doc(hidden)]
pub enum ProblemKind {
    /// A line or an entry cannot be parsed, or a text cannot be encoded.
    Malformed,
    /// A key is in one file twice, or two keys would share a transcript.
    RepeatedKey,
    /// No key of the features matches a transcript.
    NothingJoins,
    /// Features have no transcript.
    MissingTranscript,
    /// A transcript has no features, or their file is not there.
    MissingFeatures,
    /// A feature file is truncated or damaged, or lacks the frames that the script names.
    BadFeatures,
    /// Features differ from most others in size, kind or period.
    MismatchedFeatures,
    /// Features hold NaN or an infinity.
    NotFinite,
    /// Timed labels do not cover the frames.
    LabelCoverage,
    /// A unit or word is out of vocabulary (OOV).
    UnknownUnit,
    /// The utterance has fewer frames after subsampling than its graph needs.
    TooFewFrames,
    /// The text is empty, or far too long or too short for its frames.
    TextLength,
}

impl fmt::Display for ProblemKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Malformed => "malformed",
            Self::RepeatedKey => "repeated-key",
            Self::NothingJoins => "nothing-joins",
            Self::MissingTranscript => "missing-transcript",
            Self::MissingFeatures => "missing-features",
            Self::BadFeatures => "bad-features",
            Self::MismatchedFeatures => "mismatched-features",
            Self::NotFinite => "not-finite",
            Self::LabelCoverage => "label-coverage",
            Self::UnknownUnit => "unknown-unit",
            Self::TooFewFrames => "too-few-frames",
            Self::TextLength => "text-length",
        })
    }
}

/// One thing that is wrong with a corpus.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[doc(hidden)]
pub struct Problem {
    /// The utterance, or the first of several. A line that cannot be parsed may have none.
    pub key: Option<String>,
    /// What sort of problem it is.
    pub kind: ProblemKind,
    /// The place and the evidence.
    pub detail: String,
}

impl Problem {
    pub(super) fn new(key: &str, kind: ProblemKind, detail: String) -> Self {
        Self { key: Some(key.into()), kind, detail }
    }

    pub(super) fn of_error(key: Option<&str>, error: &Error) -> Self {
        use CorpusError as Cause;
        let kind = match error.kind() {
            ErrorKind::Corpus(cause) => match cause {
                Cause::RepeatedKey { .. }
                | Cause::RepeatedFileKey { .. }
                | Cause::RepeatedStem { .. }
                | Cause::AmbiguousKey { .. } => ProblemKind::RepeatedKey,
                Cause::NothingJoins { .. } => ProblemKind::NothingJoins,
                Cause::UnreadableFeatures { .. } => ProblemKind::MissingFeatures,
                Cause::NotFeatures { .. }
                | Cause::WrongSize { .. }
                | Cause::BadRange { .. }
                | Cause::BadChecksum { .. }
                | Cause::DamagedFeatures { .. } => ProblemKind::BadFeatures,
                Cause::MismatchedFeatures { .. } => ProblemKind::MismatchedFeatures,
                _ => ProblemKind::Malformed,
            },
            ErrorKind::Text(TextError::UnknownUnit { .. } | TextError::UnknownWord { .. }) => {
                ProblemKind::UnknownUnit
            }
            _ => ProblemKind::Malformed,
        };
        Self { key: key.map(Into::into), kind, detail: error.to_string() }
    }

    /// Writes a line `key: problem: detail`, or a JSON object of those three.
    ///
    /// # Errors
    /// Fails if writing to `out` fails.
    pub(crate) fn write(&self, json: bool, mut out: impl Write) -> Result<()> {
        let Self { key, kind, detail } = self;
        if json {
            let object =
                serde_json::json!({"key": key, "problem": kind.to_string(), "detail": detail});
            return Ok(writeln!(out, "{object}")?);
        }
        Ok(match key.as_deref().unwrap_or("-") {
            key if key.contains(char::is_control) => {
                writeln!(out, "{}: {kind}: {detail}", Excerpt(key))
            }
            key => writeln!(out, "{key}: {kind}: {detail}"),
        }?)
    }
}
