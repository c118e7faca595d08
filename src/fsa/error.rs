use super::arrays::MAX_LEN;
use crate::{Device, Label, MAX_ID, StateId};

/// Why a graph or a batch cannot be built.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages say it")]
pub enum FsaError {
    #[error("{count} {what} are more than the {MAX_LEN} that one batch can hold")]
    TooLarge { what: &'static str, count: u64 },
    #[error("there is not enough memory for an array of {bytes} bytes")]
    OutOfMemory { bytes: usize },
    #[error("state {state} is named, but the graph has {states} states")]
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
        "state {state} lies on a cycle or leads to the start, so the states have no such order"
    )]
    NoTopologicalOrder { state: StateId },
    #[error("rustfst failed: {0}")]
    Rustfst(String),
}
