//! Tables, tokenizers and dictionaries.

pub(crate) mod dictionary;
pub(crate) mod ids;
pub(crate) mod pieces;
pub(crate) mod symbols;
pub(crate) mod tokenizer;
pub(crate) mod vocabulary;
