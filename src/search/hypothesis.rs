//! The result of decoding.

use std::ops::Range;

use super::Lattice;
use crate::Label;

/// The best path of one utterance.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Hypothesis {
    /// The path's output labels.
    pub words: Vec<DecodedWord>,
    /// The sum of the emissions' scores and `graph_score`.
    pub score: f64,
    /// The sum of the arcs' scores and, unless the path is partial, the final score.
    pub graph_score: f64,
    /// Whether the path stops short of a final state, as it does when the audio ends inside a word.
    /// If no path could consume some frame, it also ends before the last frame.
    pub partial: bool,
    /// The path, as positions in [`Fsa::arcs`](crate::Fsa::arcs). Each arc takes a frame, unless it
    /// reads ε. Greedy decoding has no graph, and leaves this empty.
    pub arcs: Vec<u32>,
    /// If an [n-best list](crate::DecodeOptions::nbest) was asked for, distinct word sequences with
    /// the best first. That one is this path.
    pub nbest: Vec<Hypothesis>,
    /// The lattice, if the options [needed one](crate::DecodeOptions::lattice_beam).
    pub lattice: Option<Lattice>,
}

/// One output label of a path.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct DecodedWord {
    /// The label.
    pub id: Label,
    /// The number of frames that were consumed before its arc.
    pub frame: usize,
    /// Its timestamps in frames, from the start of its first token to the end of its last. Greedy
    /// decoding sets them, and so does a decoder with [`word_times`](crate::Decoder::word_times).
    pub span: Option<Range<usize>>,
    /// On a path of a [`Lattice`], the posterior probability that the word was said about here.
    pub confidence: Option<f32>,
}

// A confidence is never NaN.
impl Eq for DecodedWord {}
