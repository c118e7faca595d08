//! Decoding a corpus.

mod lattice_writer;
mod recognizer;
mod result_writer;

pub use lattice_writer::{LatticeFormat, LatticeWriter};
pub use recognizer::Recognizer;
pub(crate) use result_writer::{ResultFormat, ResultWriter};
