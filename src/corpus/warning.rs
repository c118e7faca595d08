//! Problems in a corpus that do not stop it from being read.

use super::CorpusError;
use super::error::NUMBER_AS_WORD;
use crate::{Excerpt, Place};

/// A warning from a reader of transcripts, labels or configuration files. It displays as one line.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages say it")]
pub enum CorpusWarning {
    /// The text of an [`IndexSkip`](super::IndexSkip), whose error cannot be cloned.
    #[error("{0}")]
    MalformedEntry(String),
    #[error("{0}: the file holds no settings")]
    NoSettings(Place),
    #[error("{place}: {} has no effect here", Excerpt(key))]
    IgnoredKey { place: Place, key: String },
    #[error(
        "the stream {} has keys of the other type of stream, which have no effect",
        Excerpt(stream)
    )]
    IgnoredStreamKeys { stream: String },
    #[error("{first}: {NUMBER_AS_WORD} (entries with such a line: {entries})")]
    NumberAsWord { first: Place, entries: usize },
    #[error("{place}: {}; the first is used", CorpusError::repeated(key, first.clone(), place))]
    RepeatedKey { place: Place, key: String, first: Place },
    #[error("{place}: {} is left out: {reason}", Excerpt(key))]
    LeftOut { place: Place, key: String, reason: Exclusion },
    #[error("{place}: {frames} frames of labels are past the end of {}", Excerpt(key))]
    ExcessLabels { place: Place, key: String, frames: usize },
}

/// Why a [`CntkReader`](super::CntkReader) leaves an utterance out.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "the messages say it")]
#[doc(hidden)]
pub enum Exclusion {
    #[error("it has {frames} frames")]
    EmptyOrTooLong { frames: usize },
    #[error("the stream {} has no frames for it", Excerpt(stream))]
    MissingFromStream { stream: String },
    #[error("it has {frames} frames, and {other} in the stream {}", Excerpt(stream))]
    LengthMismatch { frames: usize, other: usize, stream: String },
}
