//! What the CTC loss and forced alignment share: both run over frames × states.

pub(crate) mod batch;
pub(crate) mod checkpointing;
pub(crate) mod cuda;
pub(crate) mod diagonals;
pub(crate) mod emissions;
pub(crate) mod frames;
pub(crate) mod levels;
pub(crate) mod workspace;
