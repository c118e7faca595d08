//! The warnings that commands give themselves. The others come from the library.

use crate::{Excerpt, Place, SearchWarning};

#[derive(Debug, thiserror::Error)]
pub(super) enum CliWarning {
    #[error("token 0 and epsilon are both written as 0; --labels shifted tells them apart")]
    AmbiguousZero,
    #[error(
        "files that are not taken for audio, by their extensions: {0}; a list in --audio may name any file"
    )]
    NotAudio(crate::WordSample),
    #[error("skipped {skipped} of {total} utterances")]
    SkippedUtterances { skipped: usize, total: usize },
    #[error("{place}: only {columns} of the {words} words have scores")]
    TooFewScores { place: Place, columns: usize, words: usize },
    #[error(
        "the result for {} is partial: no path in the beam reaches a final state",
        Excerpt(key)
    )]
    PartialResult { key: String },
    #[error("{}: {warning}", Excerpt(key))]
    OfUtterance { key: String, warning: SearchWarning },
}
