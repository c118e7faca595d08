//! Decoding graphs as files, and decoding a corpus.

mod build;
mod diagnostics;
mod grammar_file;
mod graph_dir;
#[doc(hidden)]
pub mod k2_search;
mod lattice_writer;
mod left_out;
mod recognizer;
mod references;
mod results;
mod stored_split;
#[cfg(feature = "cli")]
mod sweep;

pub use build::HlgRecipe;
pub use grammar_file::read_grammar;
pub use graph_dir::DecodingGraph;
pub use lattice_writer::{LatticeFormat, LatticeWriter};
pub use recognizer::Recognizer;
pub use references::References;
#[cfg(feature = "cli")]
pub(crate) use sweep::Sweep;
