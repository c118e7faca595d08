//! Decoding graphs as files, and decoding a corpus.

mod build;
mod grammar_text;
mod graph_dir;
mod left_out;
mod recognizer;
mod references;

pub use build::HlgRecipe;
pub use grammar_text::read_grammar;
pub use graph_dir::DecodingGraph;
pub use recognizer::{Recognition, RecognizedWord, Recognizer};
pub use references::References;
