//! From tokens with their frames to words with theirs.

use std::ops::Range;

use super::DecodedWord;
use crate::{Label, Tokenizer};

/// One token of a result.
pub(super) struct TimedToken {
    pub(super) id: Label,
    pub(super) span: Range<usize>,
    /// Whether a word boundary that no token marks comes before it.
    pub(super) starts_word: bool,
    pub(super) probability: Option<f32>,
}

pub(super) fn timed_words(tokenizer: &Tokenizer, tokens: &[TimedToken]) -> Vec<DecodedWord> {
    let describe = |(word, own): (String, Range<usize>)| DecodedWord {
        word,
        id: tokens[own.start].id,
        frame: tokens[own.start].span.start,
        span: Some(tokens[own.start].span.start..tokens[own.end - 1].span.end),
        confidence: tokens[own].iter().map(|token| token.probability).product(),
    };
    let words = tokenizer.words(tokens.iter().map(|token| (token.id, token.starts_word)));
    words.into_iter().map(describe).collect()
}
