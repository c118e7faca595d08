use crate::{Excerpt, Label, StateId};

/// Why a graph or a result cannot be read or written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages say it")]
pub enum FormatError {
    #[error(
        "this format needs the times of words, which only a graph that `ctcgraph hlg` built can give"
    )]
    NoWordTimes,
    #[error("the label {0} has no symbol in the table")]
    UnnamedLabel(Label),
    #[error("{} is not in the symbol table", Excerpt(.0))]
    UnknownSymbol(String),
    #[error(
        "the state id {state} is far too large for a graph of {lines} lines or arcs; the \
             limit is two states for each, and 1048576 more"
    )]
    HugeState { state: StateId, lines: usize },
    #[error("state {0} is made final twice")]
    RepeatedFinal(StateId),
    #[error("in k2's format, an arc must enter the final state if and only if its label is -1")]
    BadFinalArc,
    #[error("k2's form ends with a line that holds only the final state, which has no arcs")]
    BadFinalState,
    #[error("state {0} has an arc with two different labels, so the graph is not an acceptor")]
    NotAcceptor(StateId),
    #[error(
        "{0}; choose the labels: shifted (each id plus one, so that 0 is epsilon), ids (as k2 prints \
         them) or symbols; for the words of a transducer, the library also needs output_labels, as epsilon-zero"
    )]
    LabelsNeeded(&'static str),
    #[error("this is not an OpenFst binary file")]
    NotOpenFst,
    #[error("the OpenFst {what} {} is not supported; expected {expected}", Excerpt(found))]
    UnsupportedOpenFst { what: &'static str, found: String, expected: &'static str },
    #[error("the OpenFst file is damaged: {0}")]
    DamagedOpenFst(&'static str),
    #[error("an OpenFst binary file holds one graph, with no key")]
    KeyedBinary,
    #[error("{0} is not a frame shift, which is a time in seconds such as 0.02")]
    BadFrameShift(f64),
    #[error("{} is empty or has white space, which a CTM file cannot hold", Excerpt(.0))]
    UnfitForCtm(String),
    #[error("{} is empty or has white space, so it cannot be a key in Kaldi's files", Excerpt(.0))]
    UnfitForKaldi(String),
    #[error("the graph writes the label 0, which Kaldi's lattices take for epsilon")]
    WordIdZero,
    #[error("the scores do not have the frames and classes of the alignment")]
    UnfitScores,
    #[error("{0}")]
    K2Arcs(String),
    #[error("segment {0} is empty or out of order, or has a word outside it")]
    SegmentOutOfOrder(usize),
}

/// Checks that `text` is one field of a line that is split at white space.
pub(super) fn check_field(text: &str, unfit: fn(String) -> FormatError) -> Result<(), FormatError> {
    match text.is_empty() || text.contains(char::is_whitespace) {
        true => Err(unfit(text.into())),
        false => Ok(()),
    }
}
