//! Token and word timestamps from a Viterbi path.

use std::ops::Range;

use super::labels::output_labels;
use super::path::{BestPath, Step};
use crate::{EPSILON, Fsa, FsaVec, Label, Part, WILDCARD};

/// The forced alignment of an utterance. Spans run from `start` up to but not including `end`.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct Alignment {
    /// The score of the path. It is minus infinity if there is none, and NaN if a class that the
    /// graph reads has NaN or plus infinity. In both cases all else is empty.
    pub score: f64,
    /// The label of each frame.
    pub path: Vec<Label>,
    /// The log-probability of each frame's label.
    pub frame_scores: Vec<f64>,
    /// The tokens, without blanks. Optional silence is among them, and belongs to no word.
    pub tokens: Vec<TokenSpan>,
    /// The words, if the graph was compiled from text. Any other graph gives its output labels
    /// here, as numbers, unless they only repeat the tokens. Each such word covers the tokens up to
    /// the next label.
    pub words: Vec<WordSpan>,
}

/// The frames of a token.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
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
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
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
    /// If the word was spelled through a lexicon, which of its pronunciations was spoken, from 0 in
    /// the lexicon's order. For an unknown word it is one of the OOV word's.
    pub variant: Option<usize>,
}

/// A token, with the step that starts it.
type Started<'a> = (TokenSpan, &'a Step);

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
            words: word_spans(graphs, index, &best.steps, &tokens),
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

fn word_spans(
    graphs: &FsaVec,
    index: usize,
    steps: &[Step],
    tokens: &[Started<'_>],
) -> Vec<WordSpan> {
    let targets = graphs.token_chains().map(|(_, targets)| targets).or(graphs.word_targets());
    let has_own_labels =
        |fsa: &Fsa| fsa.arcs().iter().any(|arc| arc.output != arc.input && arc.output != EPSILON);
    let own = targets.is_none().then(|| graphs.get(index).ok()).flatten().filter(has_own_labels);
    if targets.is_none() && own.is_none() {
        return Vec::new();
    }
    let (before, rest) =
        tokens.split_at(tokens.iter().take_while(|(_, step)| step.outside).count());
    let (spoken, after) = rest.split_at(rest.iter().take_while(|(_, step)| !step.outside).count());
    let mut words = Vec::new();
    let mut push = |text: &str, tokens: &[Started<'_>], variant| {
        let so_far = words.last().map_or(0, |word: &WordSpan| word.end);
        words.push(WordSpan { variant, ..WordSpan::new(text, tokens, so_far) });
    };
    if !before.is_empty() {
        push("*", before, None);
    }
    match (targets, graphs.word_parts(index)) {
        (Some(targets), None) => {
            targets.words(index).for_each(|word| push(word.text, &spoken[word.tokens], None));
        }
        (Some(targets), Some(parts)) => {
            let runs = pronunciations(&parts, spoken, targets[index].len());
            for word in targets.words(index) {
                // A word that was skipped has no id, and one that was split at punctuation has
                // several.
                let runs = &runs[word.tokens];
                let (first, variant) = runs.first().cloned().unwrap_or_default();
                let end = runs.last().map_or(0, |(last, _)| last.end);
                push(word.text, &spoken[first.start..end], variant);
            }
        }
        (None, _) => {
            let labels: Vec<_> = own.iter().flat_map(|fsa| output_labels(fsa, steps)).collect();
            let first_token = |frame| spoken.partition_point(|(token, _)| token.start < frame);
            for (at, &(label, frame)) in labels.iter().enumerate() {
                let end = labels.get(at + 1).map_or(spoken.len(), |&(_, next)| first_token(next));
                push(itoa::Buffer::new().format(label), &spoken[first_token(frame)..end], None);
            }
        }
    }
    if !after.is_empty() {
        push("*", after, None);
    }
    words
}

/// For each word id of a target, its run of the `spoken` tokens and the variant that they spell.
fn pronunciations(
    parts: &[Option<Part>],
    spoken: &[Started<'_>],
    words: usize,
) -> Vec<(Range<usize>, Option<usize>)> {
    let part = |(_, step): &Started<'_>| parts[step.arc? as usize];
    let mut runs = vec![Default::default(); words];
    let mut start = 0;
    for run in spoken.chunk_by(|a, b| part(a) == part(b)) {
        if let Some(Part::Word { position, variant }) = part(&run[0]) {
            let variant = (run[0].0.token != WILDCARD).then_some(variant as usize);
            runs[position as usize] = (start..start + run.len(), variant);
        }
        start += run.len();
    }
    runs
}

impl WordSpan {
    /// A word with no tokens gets an empty span at the frame `so_far`.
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
            variant: None,
        }
    }
}
