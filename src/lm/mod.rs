//! Language models: backoff n-gram models in ARPA and KenLM files, and grammars as weighted
//! acceptors (G).

mod arpa;
mod error;
mod grammar;
mod kenlm;
mod ngram;
mod score_split;
mod warning;

pub(crate) use arpa::Arpa;
pub use arpa::{ArpaOptions, DropCause, Dropped};
pub use error::GrammarError;
pub use grammar::Grammar;
pub use kenlm::KenlmError;
pub use ngram::{NgramLm, WordScore};
pub(crate) use ngram::{UNKNOWN_WORD, WordId};
pub(crate) use score_split::ScoreSplit;
pub use warning::LmWarning;
