//! Language models: backoff n-gram models in ARPA and KenLM files, and grammars as weighted
//! acceptors (G).

mod arpa;
mod dropped;
mod error;
mod fields;
mod grammar;
mod kenlm;
mod ngram;
mod probing;
mod score_split;
mod sink;
mod store;
mod warning;

pub(crate) use arpa::Arpa;
pub use arpa::ArpaOptions;
pub use dropped::DropCause;
pub use dropped::Dropped;
pub use error::{GrammarError, KenlmError};
pub use grammar::Grammar;
pub use ngram::{NgramLm, WordScore};
pub(crate) use score_split::ScoreSplit;
pub(crate) use store::{UNKNOWN_WORD, WordId};
pub use warning::LmWarning;
