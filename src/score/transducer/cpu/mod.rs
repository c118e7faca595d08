//! The steps on the CPU's threads and vector instructions. `cuda/` has a file of the same name for
//! each but the first.

pub(super) mod arcs;
pub(super) mod check;
pub(super) mod hidden;
pub(super) mod joiner;
pub(super) mod pruning;
pub(super) mod recursion;
pub(super) mod simple;
pub(super) mod tdt;
