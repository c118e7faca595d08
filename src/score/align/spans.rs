//! From a best path to the frames of its tokens and words.

use super::path::{BestPath, Step};
use crate::{FsaVec, Label, WILDCARD};

/// The best path of an utterance. Spans run from `start` up to but not including `end`.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Alignment {
    /// The score of the path. It is minus infinity if there is none, and NaN if a class that the
    /// graph reads has NaN or plus infinity. In both cases all else is empty.
    pub score: f64,
    /// The label of each frame.
    pub path: Vec<Label>,
    /// The log-probability of each frame's label.
    pub frame_scores: Vec<f64>,
    /// The tokens, without blanks.
    pub tokens: Vec<TokenSpan>,
    /// The words, if the graph was compiled from text.
    pub words: Vec<WordSpan>,
}

/// The frames of a token.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct TokenSpan {
    /// Its id, which may be [`WILDCARD`].
    pub token: Label,
    /// Its first frame.
    pub start: usize,
    /// The frame after its last.
    pub end: usize,
    /// Its mean probability over those frames.
    pub score: f64,
}

/// The frames of a word, from its first token to its last.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct WordSpan {
    /// The word as the transcript spells it, or `*` for speech on an open end.
    pub word: String,
    /// Its first frame.
    pub start: usize,
    /// The frame after its last. A word that gave no token has no frames.
    pub end: usize,
    /// The mean probability over the frames of its tokens, or NaN if it has none.
    pub score: f64,
    /// Whether the wildcard stands for any of it.
    pub wildcard: bool,
}

/// A token, with the step that starts it.
type Started<'a> = (TokenSpan, &'a Step);

/// The blank of graphs that know it.
pub(super) fn blank_of(graphs: &FsaVec) -> Option<Label> {
    graphs.token_chains().map(|(_, targets)| targets.blank())
}

impl Alignment {
    /// Describes a path through the graph at `index`.
    pub(super) fn new(graphs: &FsaVec, index: usize, blank: Label, best: &BestPath) -> Self {
        if !best.score.is_finite() {
            return Self { score: best.score, ..Self::default() };
        }
        let tokens = token_spans(&best.steps, blank);
        Self {
            score: best.score,
            path: best.steps.iter().map(|step| step.label).collect(),
            frame_scores: best.steps.iter().map(|step| step.score).collect(),
            words: word_spans(graphs, index, &tokens),
            tokens: tokens.into_iter().map(|(token, _)| token).collect(),
        }
    }
}

fn token_spans(steps: &[Step], blank: Label) -> Vec<Started<'_>> {
    let mut spans = Vec::new();
    let mut start = 0;
    for run in steps.chunk_by(|_, next| next.continues) {
        let (token, end) = (run[0].label, start + run.len());
        if token != blank {
            let score = run.iter().map(|step| step.score.exp()).sum::<f64>() / run.len() as f64;
            spans.push((TokenSpan { token, start, end, score }, &run[0]));
        }
        start = end;
    }
    spans
}

fn word_spans(graphs: &FsaVec, index: usize, tokens: &[Started<'_>]) -> Vec<WordSpan> {
    let Some((_, targets)) = graphs.token_chains() else { return Vec::new() };
    let (before, rest) =
        tokens.split_at(tokens.iter().take_while(|(_, step)| step.outside).count());
    let (spoken, after) = rest.split_at(rest.iter().take_while(|(_, step)| !step.outside).count());
    let mut words = Vec::new();
    let mut push = |text: &str, tokens: &[Started<'_>]| {
        let so_far = words.last().map_or(0, |word: &WordSpan| word.end);
        words.push(WordSpan::new(text, tokens, so_far));
    };
    if !before.is_empty() {
        push("*", before);
    }
    targets.words(index).for_each(|word| push(word.text, &spoken[word.tokens]));
    if !after.is_empty() {
        push("*", after);
    }
    words
}

impl WordSpan {
    /// A word with no tokens lies at `so_far`.
    fn new(text: &str, tokens: &[Started<'_>], so_far: usize) -> Self {
        let spans = || tokens.iter().map(|(token, _)| token);
        let frames = |token: &TokenSpan| (token.end - token.start) as f64;
        let sum: f64 = spans().map(|token| token.score * frames(token)).sum();
        Self {
            word: text.to_owned(),
            start: spans().next().map_or(so_far, |token| token.start),
            end: spans().next_back().map_or(so_far, |token| token.end),
            score: sum / spans().map(frames).sum::<f64>(),
            wildcard: spans().any(|token| token.token == WILDCARD),
        }
    }
}
