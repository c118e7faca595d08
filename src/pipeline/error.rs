use crate::Excerpt;

/// Why the inputs of a job do not fit each other, or its results cannot be written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages say it")]
pub enum PipelineError {
    #[error(
        "no key of the script has a transcript: the script has {}, and the transcripts have {}; \
         --keys stem drops the directories on both sides",
        Excerpt(script_key),
        Excerpt(transcript_key)
    )]
    NothingJoins { script_key: String, transcript_key: String },
    #[error("all {0} utterances were left out")]
    NothingRemains(usize),
    #[error("the key {} has white space, which this output cannot hold; use --json", Excerpt(.0))]
    KeyWithSpace(String),
    #[error("two results would get this file, as the file system does not tell their names apart")]
    FileNameTaken,
    #[error("{} has the token {label}, but its scores have {classes} classes", Excerpt(key))]
    TooFewClasses { key: String, label: u32, classes: usize },
    #[error("a TextGrid holds one utterance; -o DIR writes a file for each")]
    SeveralTextGrids,
    #[error("no utterance could be aligned")]
    NothingAligned,
    #[error("{} was not aligned, so it cannot be plotted", Excerpt(.0))]
    NothingToPlot(String),
    #[error("there are {keys} keys for {graphs} graphs")]
    KeyCount { keys: usize, graphs: usize },
}
