//! Decoding and segmentation.

pub(crate) mod hypothesis;
pub(crate) mod lattice;
pub(crate) mod ngram;
pub(crate) mod options;
mod scores;
pub(crate) mod segments;
pub(crate) mod stream;
pub(crate) mod transducer;
pub(crate) mod wfst;
