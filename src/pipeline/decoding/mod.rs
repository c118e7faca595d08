//! Decoding graphs as files, and decoding a corpus.

mod build;
mod diagnostics;
mod grammar_file;
mod graph_dir;
mod left_out;
mod recognizer;
mod references;
mod results;
#[cfg(feature = "cli")]
mod sweep;

pub use build::HlgRecipe;
pub use grammar_file::read_grammar;
pub use graph_dir::DecodingGraph;
pub use recognizer::Recognizer;
pub use references::References;
#[cfg(feature = "cli")]
pub(crate) use sweep::Sweep;
