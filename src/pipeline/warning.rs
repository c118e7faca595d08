//! Problems that do not stop a job, but that the user should know about.

use std::path::PathBuf;

use crate::corpus::CorpusWarning;
use crate::{Excerpt, Place, Unknowns, WordSample};

/// A warning from a job. It displays as one line.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages say it")]
pub enum PipelineWarning {
    #[error(transparent)]
    Corpus(#[from] CorpusWarning),
    #[error("{0}")]
    Unknowns(Unknowns),
    /// The text of [`Unknowns::advice`](crate::Unknowns::advice).
    #[error("{0}")]
    OovAdvice(String),

    // Targets, minibatches and the corpus check.
    #[error(
        "left out {skipped} of {total} utterances: {without_transcript} with no transcript, {}",
        match without_matrix {
            0 => format!("{too_short} with too few frames"),
            _ => format!("{without_matrix} with no matrix"),
        }
    )]
    SkippedUtterances {
        skipped: usize,
        total: usize,
        without_transcript: usize,
        without_matrix: usize,
        too_short: usize,
    },
    #[error("the script does not list {0} of the transcripts")]
    UnlistedTranscripts(usize),
    #[error(
        "{empty} of {total} targets are empty{}",
        if empty == total { "; is this a file of transcripts, in the table's units?" } else { "" }
    )]
    EmptyTargets { empty: usize, total: usize },
    #[error(
        "{count} utterances exceed the budget of {max_frames} frames; each is a batch of its own"
    )]
    LongUtterances { count: usize, max_frames: usize },
    #[error("--frame-shift has no effect, since no utterance has a duration")]
    UnusedFrameShift,
    #[error(
        "{count} of {timed} timed entries have gaps or overlaps, which is normal only for word \
         alignments; for example {example}"
    )]
    LabelGaps { count: usize, timed: usize, example: String },
    #[error("the vocabulary of {} lacks {}", Excerpt(output), Excerpt(word))]
    NoOovWord { output: String, word: String },

    // Losses and forced alignment.
    #[error("{place}: the scores have {columns} columns, and the table {classes} classes")]
    ScoreWidth { place: Place, columns: usize, classes: usize },
    #[error("{place}: the scores of {} hold NaN or infinity", Excerpt(key))]
    NonFiniteScores { place: Place, key: String },
    #[error(
        "{place}: {} has no path in its {frames} frames: its graph needs {needed}",
        Excerpt(key)
    )]
    TooFewFrames { place: Place, key: String, frames: usize, needed: usize },
    #[error(
        "{place}: {} has no path in its {frames} frames: every path has a score of minus infinity",
        Excerpt(key)
    )]
    ZeroProbability { place: Place, key: String, frames: usize },
    #[error(
        "{place}: too little of the text of {} is heard to align it; if that is only in part its \
         transcript, run segment with a CTC model",
        Excerpt(key)
    )]
    TextIsNotHeard { place: Place, key: String },
    #[error("{place}: this is left out, since it has no {lacks}")]
    Unpaired { place: Place, lacks: &'static str },

    // Decoding graphs.
    #[error("{}: the labels are read as ids of the word table, not as words", .0.display())]
    LabelsReadAsIds(PathBuf),
    #[error("words left out because they have no pronunciation: {0}")]
    NoPronunciation(WordSample),
    #[error("words left out because the language model lacks them: {0}")]
    NotInLanguageModel(WordSample),
    #[error("{} is not written, since a symbol does not fit on a line", .0.display())]
    TokensNotWritten(PathBuf),
    #[error(
        "{} is kept, but sherpa-onnx needs this graph's own token table, with the blank named \
         <blk>",
        .0.display()
    )]
    TokensNotReplaced(PathBuf),
}
