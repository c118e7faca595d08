use crate::simd::instruction_set::NoSuchInstructionSet;
use crate::{Device, Label, StateId};

/// Why graphs cannot be scored. Utterances are numbered from 0 within their batch.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages say it")]
pub enum ScoreError {
    #[error("{len} scores do not make an array of shape {shape:?}")]
    Shape { len: usize, shape: [usize; 3] },
    #[error("there are {found} {what} for {utterances} utterances")]
    Count { what: &'static str, found: usize, utterances: usize },
    #[error("utterance {utterance} has the length {length}, but there are {frames} frames")]
    TooLong { utterance: usize, length: usize, frames: usize },
    #[error("utterance {utterance} has the label {label}, but the scores have {classes} classes")]
    LabelOutOfRange { utterance: usize, label: Label, classes: usize },
    #[error(
        "the graph of utterance {utterance} has a cycle of ε arcs, which read no frame, \
         at or before state {state}"
    )]
    EpsilonCycle { utterance: usize, state: StateId },
    #[error("the scores have no classes")]
    NoClasses,
    #[error("the loss was computed with its gradient turned off")]
    NoGradient,
    #[error("these are not the scores that the loss was computed from")]
    OtherScores,
    #[error("a batch on a GPU can have at most 2147483647 frames in all, and as many classes")]
    TooLargeForGpu,
    #[error("{0} is not a GPU")]
    NotCuda(Device),
    #[error("graphs that are scored on a GPU can have about a billion arcs in all")]
    TooManyArcsForGpu,
    #[error("{len} ids do not make {rows} padded targets of {width}")]
    TargetShape { len: usize, rows: usize, width: usize },
    #[error("targets or lengths lie on a GPU, but the scores do not")]
    IntegersOnGpu,
    #[error(
        "{len} logits do not make an array of shape {shape:?}, whose third axis must not be empty"
    )]
    JoinerShape { len: usize, shape: [usize; 4] },
    #[error(
        "utterance {utterance} spans the frames {} to {} and the symbols {} to {}, but there are \
         {frames} frames and {symbols} symbols",
        boundary[1], boundary[3], boundary[0], boundary[2]
    )]
    BadBoundary { utterance: usize, boundary: [i64; 4], symbols: usize, frames: usize },
    #[error("utterance {utterance} has the symbol {symbol}, but the scores have {classes} classes")]
    BadSymbol { utterance: usize, symbol: i64, classes: usize },
    #[error("the target of utterance {utterance} contains the blank, which is class {blank}")]
    BlankInTarget { utterance: usize, blank: usize },
    #[error("the blank is class {blank}, but the scores have {classes} classes")]
    BlankOutOfRange { blank: usize, classes: usize },
    #[error(
        "the range of utterance {utterance} at frame {frame} goes outside the nodes 0 to {symbols}"
    )]
    RangeOutside { utterance: usize, frame: usize, symbols: usize },
    #[error(
        "the range of utterance {utterance} at frame {frame} is not a run of consecutive nodes"
    )]
    RangeWithGap { utterance: usize, frame: usize },
    #[error("the targets are padded to {symbols} symbols, but this GPU takes at most {most}")]
    TooManySymbolsForGpu { symbols: usize, most: usize },
    #[error(
        "the durations are {0:?}, but must be at most 32 different numbers of frames from 0 to \
         65,535, of which one is above 0"
    )]
    BadDurations(Vec<usize>),
    #[error(transparent)]
    InstructionSet(#[from] NoSuchInstructionSet),
}
