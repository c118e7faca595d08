//! Segmentation of recordings, from files to files.

mod recordings;
mod summary;
mod writer;

pub use recordings::Recordings;
pub use summary::KeptSummary;
pub use writer::{SegmentFormat, SegmentWriter};
