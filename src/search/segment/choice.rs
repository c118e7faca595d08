//! Letting the audio choose among the readings of each word, such as the ways to say 1865.
//!
//! It is a Viterbi search over the words in a row, each with its readings side by side. A path keeps
//! only its choices, and the sentence is then aligned like any other. Separators count as silence.

use std::ops::Range;

use super::costs::{INSERTION_COST, MISMATCH_COST, WILDCARD_COST};
use super::recording::Recording;
use crate::text::{Reader, Script};
use crate::threads::check_interrupt_at;
use crate::{Float, Label, Result, WILDCARD, WordSpan};

const BEAM: f64 = 120.0;

#[derive(Clone, Copy)]
struct Path {
    score: f64,
    /// The position of its latest choice, if it has made one.
    choice: usize,
}

impl Path {
    const NONE: Self = Self { score: f64::NEG_INFINITY, choice: usize::MAX };

    /// `self` wins a tie.
    fn or(self, other: Self) -> Self {
        if other.score > self.score { other } else { self }
    }

    fn plus(self, gain: f32) -> Self {
        Self { score: self.score + f64::from(gain), ..self }
    }
}

/// A token, and the paths into it and into the blank after it.
struct Node {
    token: Label,
    on_token: Path,
    on_blank: Path,
}

struct Choice {
    word: usize,
    reading: usize,
    before: usize,
}

struct Search {
    /// For each word, the nodes of each reading.
    words: Vec<Vec<Vec<Node>>>,
    choices: Vec<Choice>,
    /// No path is in another word.
    active: Range<usize>,
    floor: f64,
}

/// Sets the chosen readings of `script`, which is spoken somewhere in `frames`.
pub(super) fn choose<F: Float>(
    recording: &Recording<'_, F>,
    reader: &Reader<'_>,
    script: &mut Script<'_>,
    frames: Range<usize>,
) -> Result<()> {
    let readings: Vec<_> = script.words.iter().flat_map(|word| &word.readings).collect();
    let (ids, units) = (reader.tokenizer.encode(&readings)?.0, recording.units);
    let nodes = |ids: &[Label]| {
        let tokens =
            ids.iter().flat_map(|id| units.spell(id)).filter(|&&it| Some(it) != units.separator);
        tokens.map(|&token| Node { token, on_token: Path::NONE, on_blank: Path::NONE }).collect()
    };
    let mut all = ids.iter().map(nodes);
    let words = script.words.iter().map(|word| all.by_ref().take(word.readings.len()).collect());
    let mut search =
        Search { words: words.collect(), choices: Vec::new(), active: 0..0, floor: -BEAM };
    let mut best = Path::NONE;
    // A pass finds the paths that have ended before its frame.
    for frame in frames.clone().chain(frames.last()) {
        check_interrupt_at(frame);
        best = best.or(search.advance(recording, frame));
    }
    let choices =
        std::iter::successors(search.choices.get(best.choice), |it| search.choices.get(it.before));
    choices.for_each(|choice| script.words[choice.word].chosen = choice.reading);
    Ok(())
}

impl Search {
    /// Takes a frame, and gives the best path that had left the last word before it.
    fn advance<F: Float>(&mut self, recording: &Recording<'_, F>, frame: usize) -> Path {
        let (costs, floor) = (recording.costs(frame), self.floor);
        let blank_gain = costs.gap - costs.silence.min(INSERTION_COST) - costs.pause;
        let gain = |token| match token {
            WILDCARD => costs.gap - costs.silence.min(WILDCARD_COST),
            _ => costs.gap - recording.token_cost(frame, token).min(MISMATCH_COST),
        };
        let pruned = |path: Path| if path.score < floor { Path::NONE } else { path };
        // The gap before the sentence has the score 0.
        let mut entry = pruned(Path { score: 0.0, ..Path::NONE });
        let start = if entry.score.is_finite() { 0 } else { self.active.start };
        let (end, mut best, mut alive) = (self.active.end, f64::NEG_INFINITY, None);
        for (word, readings) in self.words.iter_mut().enumerate().skip(start) {
            if word >= end && entry.score.is_infinite() {
                break;
            }
            let (mut exit, mut winner, mut own_best) = (Path::NONE, 0, f64::NEG_INFINITY);
            for (reading, nodes) in readings.iter_mut().enumerate() {
                let (mut after_token, mut after_blank, mut last) = (Path::NONE, entry, None);
                for Node { token, on_token, on_blank } in nodes {
                    let entering = if last == Some(*token) {
                        after_blank
                    } else {
                        after_blank.or(after_token)
                    };
                    (after_token, after_blank, last) = (*on_token, *on_blank, Some(*token));
                    *on_token = pruned(after_token.or(entering).plus(gain(*token)));
                    *on_blank = pruned(after_blank.or(after_token).plus(blank_gain));
                    own_best = own_best.max(on_token.score).max(on_blank.score);
                }
                if after_token.or(after_blank).score > exit.score {
                    (exit, winner) = (after_token.or(after_blank), reading);
                }
            }
            if winner > 0 {
                self.choices.push(Choice { word, reading: winner, before: exit.choice });
                exit.choice = self.choices.len() - 1;
            }
            if own_best.is_finite() {
                alive = Some(alive.map_or(word, |it: Range<usize>| it.start)..word + 1);
            }
            (entry, best) = (exit, best.max(own_best));
        }
        (self.active, self.floor) = (alive.unwrap_or(0..0), best - BEAM);
        entry
    }
}

/// The spans of the written words of `script`, from those of its spoken words.
pub(crate) fn as_written(script: &Script<'_>, spans: Vec<WordSpan>) -> Vec<WordSpan> {
    let size = |text: &str| text.split_whitespace().map(str::len).sum::<usize>();
    let (mut spans, mut words) = (spans.into_iter().peekable(), Vec::new());
    // An open end has a span of its own.
    words.extend(spans.next_if(|first| !script.spoken().trim_start().starts_with(&first.word)));
    for word in &script.words {
        let (spoken, mut own) = (&word.readings[word.chosen], Vec::new());
        let mut left = size(spoken);
        while let Some(span) = spans.next_if(|_| left > 0) {
            left = left.saturating_sub(size(&span.word));
            own.push(span);
        }
        if spoken == word.written {
            words.append(&mut own);
            continue;
        }
        let so_far = words.last().map(|last| last.end).or(spans.peek().map(|next| next.start));
        let timed = || own.iter().filter(|span| span.start < span.end);
        let scores = || own.iter().map(|span| span.score).filter(|score| !score.is_nan());
        let start = timed().next().or(own.first()).map(|span| span.start).or(so_far).unwrap_or(0);
        words.push(WordSpan {
            word: word.written.into(),
            start,
            end: timed().next_back().map_or(start, |span| span.end),
            score: scores().sum::<f64>() / scores().count() as f64,
            wildcard: own.iter().any(|span| span.wildcard),
            variant: None,
        });
    }
    words.extend(spans);
    words
}
