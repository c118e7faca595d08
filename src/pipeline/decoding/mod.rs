//! Decoding a corpus.

mod lattice_writer;
mod recognizer;

pub use lattice_writer::{LatticeFormat, LatticeWriter};
pub use recognizer::Recognizer;
