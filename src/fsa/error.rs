use super::arrays::MAX_LEN;
use crate::{Device, Label, MAX_ID, StateId};

/// Why a graph or a batch cannot be built, or an operation on it fails.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages say it")]
pub enum FsaError {
    #[error("{count} {what} are more than the {MAX_LEN} that one batch can hold")]
    TooLarge { what: &'static str, count: u64 },
    #[error("there is not enough memory for an array of {bytes} bytes")]
    OutOfMemory { bytes: usize },
    #[error("state {state} does not exist: the graph has {states} states")]
    NoSuchState { state: StateId, states: usize },
    #[error("state {state} has an arc with the label {label}; the largest id is {MAX_ID}")]
    BadLabel { state: StateId, label: Label },
    #[error("state {state} has the score {score}; a score is finite or minus infinity")]
    BadScore { state: StateId, score: f32 },
    #[error("there is no graph {index} in a batch of {len}")]
    NoSuchGraph { index: usize, len: usize },
    #[error("the blank id {blank} is not one of {classes} classes")]
    BlankOutOfRange { blank: Label, classes: usize },
    #[error("one batch is on {0} and another on {1}")]
    MixedDevices(Device, Device),
    #[error(
        "state {state} lies on a cycle, or is the start and is entered by an arc, so there is no topological order"
    )]
    NoTopologicalOrder { state: StateId },
    #[error("the row starts must rise from 0 to {values}, which is the number of values")]
    BadRowStarts { values: usize },
    #[error("there are {found} {what}, but the graph has {expected} {of}")]
    WrongCount { what: &'static str, found: usize, expected: usize, of: &'static str },
    #[error("state {state} lies on a cycle, but this operation needs an acyclic graph")]
    Cyclic { state: StateId },
    #[error(
        "state {state} lies on or after a cycle with a positive score (a negative cost), so no \
         path is the best"
    )]
    PositiveCycle { state: StateId },
    #[error(
        "the sum over all paths to state {state} does not converge: the cycles before it have a \
         total probability of 1 or more, or very nearly 1"
    )]
    DivergentSum { state: StateId },
    #[error(
        "determinization stopped at its size limit of {limit}, after {states} states. Either the \
         graph has no finite deterministic equivalent, because two cycles read the same labels \
         with different outputs or scores (a lexicon needs disambiguation symbols), or that \
         equivalent is very large"
    )]
    DeterminizeLimit { limit: usize, states: usize },
    #[error(
        "without its epsilon arcs, this graph would take more than the limit of {megabytes} MB"
    )]
    EpsilonRemovalLimit { megabytes: usize },
    #[error(
        "the transducer is not functional: two paths read the same labels but write different \
         ones, which the log semiring cannot sum"
    )]
    NotFunctional,
    #[error("state {state} has two arcs with the same labels; determinize the graph first")]
    NotDeterministic { state: StateId },
    #[error("a batch of {lefts} cannot be composed with one of {rights}")]
    UnpairedBatches { lefts: usize, rights: usize },
    #[error("the beam is {0}, but it must be a number that is not negative")]
    BadBeam(f64),
    #[error("rustfst failed: {0}")]
    Rustfst(String),
}
