//! The compilers of training and decoding graphs.

mod chain;
mod compiler;
pub(crate) mod decoding;
mod mmi;
mod stored;
mod token_lm;
mod token_transducer;
mod words;

pub use chain::ctc_graphs;
pub use compiler::GraphCompiler;
pub(crate) use decoding::hlg_with_progress;
pub use decoding::{HlgOptions, hlg};
pub use mmi::MmiCompiler;
pub use token_transducer::ctc_topo;
pub use words::{WordsError, lexicon_fsa, lexicon_fsa_disambig, vocabulary_from_fsa, word_graphs};
