//! The transducer losses: RNN-T, and the token-and-duration transducer (TDT).
//!
//! `check` copies the caller's integers into a `batch`, which the other steps trust. `joiner` turns
//! the logits of each node of the T × U grid into the scores of its two arcs, `recursion` or `tdt` runs the
//! forward-backward algorithm over the grid, and `joiner` then turns the arcs' posteriors into the
//! gradient of the logits. k2's pruned loss first takes `simple` in place of `joiner`, and `pruning`
//! picks the nodes that the real joiner then scores. The fused joiner makes a few rows of logits at a
//! time from `hidden`. Each step runs its file of `cpu/` or of `cuda/`.

pub(super) mod batch;
pub(super) mod check;
mod cpu;
mod durations;
pub(super) mod grids;
pub(super) mod hidden;
pub(super) mod joiner;
pub(super) mod joiners;
pub(super) mod layer;
mod loss;
pub(super) mod pruning;
pub(super) mod recursion;
pub(super) mod simple;
pub(super) mod tdt;

pub use durations::Durations;
pub use loss::{RnntLoss, RnntOptions, rnnt_loss, tdt_loss};
