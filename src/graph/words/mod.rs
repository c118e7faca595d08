//! Graphs of words spelled through a lexicon.

mod error;
mod lexicon_fsa;
mod mmi;
mod training;

pub use error::WordsError;
pub use lexicon_fsa::{lexicon_fsa, lexicon_fsa_disambig, vocabulary_from_fsa};
pub use mmi::MmiCompiler;
pub(crate) use training::min_frames;
pub use training::word_graphs;
