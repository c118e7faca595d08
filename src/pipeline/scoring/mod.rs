//! Losses and alignments of a corpus whose scores are in files.

mod alignments;
mod groups;
mod spoken;

pub(crate) use alignments::{AlignmentFormat, AlignmentWriter};
pub(crate) use groups::{ScoreGroup, Scorer};
pub use spoken::align_text;
