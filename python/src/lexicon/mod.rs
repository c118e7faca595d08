//! Tables, tokenizers and dictionaries.

pub(crate) mod dictionary;
pub(crate) mod ids;
pub(crate) mod names;
pub(crate) mod pieces;
pub(crate) mod symbols;
pub(crate) mod tokenizer;
