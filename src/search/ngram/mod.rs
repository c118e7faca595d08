//! CTC prefix beam search with an n-gram model that is queried as the search goes.

mod alphabet;
mod decoder;
mod hotwords;
mod language;
mod lexicon;
mod lm_words;
mod options;
mod prefix;
mod prefix_search;
mod prefix_tree;
mod pruning;
mod results;
mod spelling_model;
mod stream;

pub use decoder::LmDecoder;
pub use lm_words::{LmUnit, LmVocabulary};
pub use options::{Hotword, LmOptions};
pub use stream::LmStream;
