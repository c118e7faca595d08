//! The result of decoding, as text.

use std::ops::Range;

use super::Lattice;
use crate::{Label, Tokenizer};

/// The recognition result for one utterance.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Recognition {
    /// The words.
    pub words: Vec<RecognizedWord>,
    /// The tokens that spell them, without blanks and repeats. A search over a graph leaves this
    /// empty.
    pub tokens: Vec<Label>,
    /// The sum of the acoustic score and `lm_score`.
    pub score: f64,
    /// All of the score that is not acoustic: the graph's, or the language model's with its weight,
    /// the word bonus and the hotwords.
    pub lm_score: f64,
    /// Whether the result stops short of a sentence end, as when the audio ends inside a word of a
    /// closed vocabulary.
    pub partial: bool,
    /// If an n-best list was asked for, distinct texts with the best first. That one is this result.
    pub nbest: Vec<Recognition>,
    /// From a search over a graph, the lattice if the options needed one.
    pub lattice: Option<Lattice>,
}

/// One word of a [`Recognition`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct RecognizedWord {
    /// Its spelling.
    pub word: String,
    /// Its timestamps, in frames. They are not available for graphs built by other programs.
    pub span: Option<Range<usize>>,
    /// A number from 0 to 1 that is low for doubtful words. From a [`Lattice`] it is the word's
    /// posterior, and from an [`LmDecoder`](crate::LmDecoder) the product of its tokens' highest
    /// probabilities.
    pub confidence: Option<f32>,
}

// A confidence is never NaN.
impl Eq for RecognizedWord {}

impl Recognition {
    /// The words, joined by spaces.
    pub fn text(&self) -> String {
        self.words.iter().map(|word| word.word.as_str()).collect::<Vec<_>>().join(" ")
    }

    /// The acoustic model's part of the score.
    pub fn am_score(&self) -> f64 {
        self.score - self.lm_score
    }
}

/// One token of a result.
pub(super) struct TimedToken {
    pub(super) id: Label,
    pub(super) span: Range<usize>,
    /// Whether a word boundary that no token marks comes before it.
    pub(super) starts_word: bool,
    pub(super) probability: Option<f32>,
}

pub(super) fn timed_words(tokenizer: &Tokenizer, tokens: &[TimedToken]) -> Vec<RecognizedWord> {
    let describe = |(word, own): (String, Range<usize>)| RecognizedWord {
        word,
        span: Some(tokens[own.start].span.start..tokens[own.end - 1].span.end),
        confidence: tokens[own].iter().map(|token| token.probability).product(),
    };
    let words = tokenizer.words(tokens.iter().map(|token| (token.id, token.starts_word)));
    words.into_iter().map(describe).collect()
}
