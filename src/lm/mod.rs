//! Language models: backoff n-gram models from texts and from ARPA and KenLM files, and grammars as weighted
//! acceptors (G).

mod arpa;
mod dropped;
mod error;
mod estimate;
mod fields;
mod grammar;
mod kenlm;
mod ngram;
mod perplexity;
mod probing;
mod score_split;
mod sink;
mod store;
mod text;
mod warning;

pub(crate) use arpa::Arpa;
pub use arpa::ArpaOptions;
pub use dropped::DropCause;
pub use dropped::Dropped;
pub use error::{GrammarError, KenlmError};
pub use estimate::EstimateOptions;
pub(crate) use estimate::{Estimator, write_mixture};
pub use grammar::Grammar;
pub use ngram::{NgramLm, WordScore};
pub use perplexity::Perplexity;
pub(crate) use perplexity::TextScorer;
pub(crate) use score_split::ScoreSplit;
pub(crate) use store::{UNKNOWN_WORD, WordId};
pub use text::LmText;
pub(crate) use text::token_word;
pub use warning::LmWarning;
