//! From a corpus to what a trainer needs.

pub(super) mod summary;
