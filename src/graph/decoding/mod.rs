//! Language models and decoding graphs.

/// What is wrong with a language model or a decoding graph.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum GrammarError {}
