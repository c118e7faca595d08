//! Graphs and results in and out of other programs' formats.
//!
//! `docs/formats.md` describes the files.

mod alignment;
mod class_vocabulary;
mod draw;
mod error;
pub(crate) mod grammar;
mod graph;
mod hlg;
mod hypothesis;
mod lattice;
mod segments;

pub use alignment::AlignmentView;
pub use class_vocabulary::ClassVocabulary;
#[doc(hidden)]
pub use draw::captioned;
pub use draw::{to_dot, to_svg};
pub use error::FormatError;
pub(crate) use grammar::{GrammarFile, as_listed};
pub(crate) use graph::SPARE_STATES;
pub use graph::{Format, GraphFormat, Numbering, Symbols};
pub(crate) use hlg::{Metadata, StoredSplit, Versioned, checksum};
pub use lattice::LatticeView;
pub use segments::CueLimits;
pub(crate) use segments::{KaldiSegment, SegmentsView};
