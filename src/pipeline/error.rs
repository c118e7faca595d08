use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::{Excerpt, Place};

/// Why the inputs of a job do not fit each other, or its results cannot be written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages say it")]
pub enum PipelineError {
    #[error("all {0} utterances were left out")]
    NothingRemains(usize),
    #[error("there is no {what} {index} among {count}, which are numbered from 0")]
    NoSuchShard { what: &'static str, index: usize, count: usize },
    #[error("{0} must be above 0")]
    Zero(&'static str),
    #[error("the position is from another corpus, or was saved with different batching options")]
    ForeignPosition,
    #[error("there is no output named {}", Excerpt(.0))]
    NoSuchOutput(String),
    #[error("there are {0} matrices, and this file can hold one; name a folder or a .ark file")]
    SeveralMatrices(usize),
    #[error("the corpus has problems: {0}")]
    Problems(String),
    #[error("two results would get this file, as the file system does not tell their names apart")]
    FileNameTaken,
    #[error("{} has the token {label}, but its scores have {classes} classes", Excerpt(key))]
    TooFewClasses { key: String, label: u32, classes: usize },
    #[error("the result is several files, which standard output cannot take; name a directory")]
    DirectoryNeeded,
    #[error("a TextGrid holds one utterance; -o DIR writes a file for each")]
    SeveralTextGrids,
    #[error("no utterance could be aligned")]
    NothingAligned,
    #[error("{} was not aligned, so it cannot be plotted", Excerpt(.0))]
    NothingToPlot(String),
    #[error("there are {keys} keys for {graphs} graphs")]
    KeyCount { keys: usize, graphs: usize },
    #[error("this file has changed since the model was read from it")]
    ChangedModel,
    #[error("{flag} has no effect without {needs}")]
    NeedlessFlag { flag: &'static str, needs: &'static str },
    #[error("--interpolate mixes two models: give it once with a text, or twice with none")]
    NotTwoModels,
    #[error("the limits on lines and cues have no effect without --format srt or vtt")]
    LimitsWithoutCues,
    #[error(
        "running a model needs the Python package with its audio extra: pip install 'ctcgraph[audio]'"
    )]
    NoAudioSupport,
    #[error(
        "this model is over tokens, and a graph needs one over words; search with it by decode --lm"
    )]
    ModelOverTokens,
    #[error("none of the audio could be read")]
    NoAudioRead,
    #[error(
        "the model's output does not grow with its input, or does not fit it, so it is not a model of frames"
    )]
    NotFrames,
    #[error("{0} needs a CTC model, and this is a transducer, which has no scores for each frame")]
    NeedsCtc(&'static str),
    #[error("lists of weights need --reference, by which their results are compared")]
    SweepWithoutReference,
    #[error("two results would go to this one place; give each output its own")]
    OutputNamedTwice,
    #[error("this output would replace the input {}; name another", Place::File(.0.clone()))]
    OutputIsInput(Arc<Path>),
    #[error(
        "this file would be replaced, and an earlier run of this job did not write it; name another \
         directory, or pass --overwrite"
    )]
    ForeignFile,
    #[error(
        "this file would be replaced, and it has been changed since it was written; name another \
         directory, or pass --overwrite"
    )]
    EditedFile,
    #[error(
        "this format has times in seconds, so it needs --frame-shift, such as 0.02 for wav2vec2"
    )]
    NoFrameShift,
    #[error("{} is a text for the same recording", .0.display())]
    SecondText(PathBuf),
    #[error(
        "no text has the key of a recording: the first text is {}, and the first recording {}",
        Excerpt(text),
        Excerpt(scores)
    )]
    NoTextMatches { text: String, scores: String },
}
