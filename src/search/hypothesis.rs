//! The result of decoding.

use std::ops::Range;

use super::SearchWarning;
use crate::Label;

/// What a search found for one utterance.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Hypothesis {
    /// The words. From a search over a graph, these are the path's output labels.
    pub words: Vec<DecodedWord>,
    /// The tokens that spell them, without blanks and repeats, from a search with a tokenizer.
    pub tokens: Vec<Label>,
    /// The sum of the acoustic score and `graph_score`.
    pub score: f64,
    /// All of the score that is not acoustic: that of the graph's path, or the language model's with
    /// its weight, the word bonus and the hotwords.
    pub graph_score: f64,
    /// Whether the result stops short of a sentence end, as when the audio ends inside a word of a
    /// closed vocabulary. If no path could consume some frame, it also ends before the last frame.
    pub partial: bool,
    /// From a search over a graph, the path as positions in [`Fsa::arcs`](crate::Fsa::arcs). Each arc
    /// takes a frame, unless it reads ε.
    pub arcs: Vec<u32>,
    /// If an n-best list was asked for, distinct texts with the best first. That one is this result.
    pub nbest: Vec<Hypothesis>,
    /// Those of the [`Lattice`](crate::Lattice) that it was taken from.
    pub warnings: Vec<SearchWarning>,
}

/// One word of a [`Hypothesis`].
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct DecodedWord {
    /// Its spelling, which is empty if the search has no table.
    pub word: String,
    /// Its output label in a graph, or else its first token.
    pub id: Label,
    /// The number of frames before that label.
    pub frame: usize,
    /// Its timestamps in frames, from the start of its first token to the end of its last. A graph
    /// gives them only to a decoder with [`word_times`](crate::Decoder::word_times).
    pub span: Option<Range<usize>>,
    /// A number from 0 to 1 that is low for doubtful words. From a [`Lattice`](crate::Lattice) it is
    /// the word's posterior, and from an [`LmDecoder`](crate::LmDecoder) the product of its tokens'
    /// highest probabilities.
    pub confidence: Option<f32>,
}

// A confidence is never NaN.
impl Eq for DecodedWord {}

impl Hypothesis {
    /// The words, joined by spaces.
    pub fn text(&self) -> String {
        self.words.iter().map(|word| word.word.as_str()).collect::<Vec<_>>().join(" ")
    }

    /// The acoustic model's part of the score.
    pub fn am_score(&self) -> f64 {
        self.score - self.graph_score
    }
}
