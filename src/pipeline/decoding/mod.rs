//! Decoding graphs as files, and decoding a corpus.

mod build;
mod diagnostics;
mod grammar_file;
mod graph_dir;
mod left_out;
mod recognizer;
mod references;

pub use build::HlgRecipe;
pub use grammar_file::read_grammar;
pub use graph_dir::DecodingGraph;
pub use recognizer::{Recognition, RecognizedWord, Recognizer};
pub use references::References;
