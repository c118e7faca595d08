//! What a search found.

use std::ops::Range;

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
    /// If every path died on the way, it stops short of the last frame too.
    pub partial: bool,
    /// The path, as positions in [`Fsa::arcs`](crate::Fsa::arcs). Each arc takes a frame, unless it
    /// reads ε. Greedy decoding has no graph, and leaves this empty.
    pub arcs: Vec<u32>,
}

/// One output label of a path.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DecodedWord {
    /// The label.
    pub id: Label,
    /// The frames that were read before its arc.
    pub frame: usize,
    /// From its first token to the end of its last, if the decoder knows where labels lie.
    pub span: Option<Range<usize>>,
}
