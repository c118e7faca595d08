//! Graphs of words spelled through a lexicon.

mod error;
mod lexicon_fsa;
mod training;

pub use error::WordsError;
pub use lexicon_fsa::{lexicon_fsa, lexicon_fsa_disambig, vocabulary_from_fsa};
pub use training::word_graphs;
pub(crate) use training::{min_frames, spell};
