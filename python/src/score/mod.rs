//! Losses and forced alignment.

pub(crate) mod alignment;
pub(crate) mod criterion;
pub(crate) mod cuda;
pub(crate) mod gradient;
pub(crate) mod kernels;
pub(crate) mod precision;
pub(crate) mod rnnt_loss;
pub(crate) mod scores;
pub(crate) mod source;
mod tensor;
