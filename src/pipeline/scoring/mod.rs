//! Losses and alignments of a corpus whose scores are in files.

mod alignments;
mod groups;

pub use alignments::{AlignmentFormat, AlignmentWriter};
pub use groups::{ScoreGroup, Scorer};
