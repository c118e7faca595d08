//! Graphs and results in and out of other programs' formats.
//!
//! `docs/formats.md` describes the files.

mod alignment;
mod draw;
mod error;
mod graph;
mod lattice;
mod nbest;
mod segments;

pub use alignment::AlignmentView;
#[doc(hidden)]
pub use draw::captioned;
pub use draw::{to_dot, to_svg};
pub use error::FormatError;
#[doc(hidden)]
pub use graph::k2_arcs;
pub use graph::{Format, GraphFormat, Numbering, Symbols};
pub use lattice::LatticeView;
pub use nbest::ClassVocabulary;
pub(crate) use segments::{KaldiSegment, SegmentsView};
