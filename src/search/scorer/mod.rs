//! The one scorer of words, for the searches that need no graph: an n-gram model with look-ahead, the
//! spelling of unknown words, and hotwords. It also has what they do with scored hypotheses.

mod alphabet;
mod candidate;
mod hotwords;
mod language;
mod lexicon;
mod lm_words;
mod options;
mod prefix_tree;
mod pruning;
mod results;
mod spelling_model;
mod word_scorer;

pub(super) use candidate::{Candidate, Step, Texts, log_add};
pub use lm_words::{LmUnit, LmVocabulary};
pub use options::{Hotword, LmOptions};
pub(super) use pruning::{Contender, Pruner};
pub use word_scorer::{ModelKind, WordScorer};
