//! Forced alignment of a sentence within its frames, for its words' times and its confidence.

use std::ops::Range;

use super::edges::Extent;
use super::recording::Recording;
use super::sentence::{Sentence, Slot};
use super::trellis::Trellis;
use crate::score::{FrameEvidence, confidence};
use crate::{Float, WordSpan};

/// It is doubled in the rare case that it loses every path.
const BEAM: f32 = 200.0;

/// The words of a sentence, and its confidence.
pub(super) fn align<F: Float>(
    recording: &Recording<'_, F>,
    sentence: &Sentence<'_>,
    Extent { tokens, speech, judged, .. }: &Extent,
) -> (Vec<WordSpan>, f64) {
    // The state of each frame, which never falls.
    let mut states = vec![0; tokens.start - speech.start];
    if !tokens.is_empty() {
        let beams = std::iter::successors(Some(BEAM), |beam| Some(2.0 * beam));
        let mut paths = beams.filter_map(|beam| viterbi(recording, &sentence.slots, tokens, beam));
        states.extend(paths.next().into_iter().flatten());
    }
    states.resize(speech.len(), 2 * sentence.slots.len());
    let frames_of = |state: usize| {
        let before = |state| speech.start + states.partition_point(|&other| other < state);
        before(state)..before(state + 1)
    };

    // Wildcards that share a blank share its speech equally.
    let mut is_wildcard = vec![false; 2 * sentence.slots.len() + 1];
    let mut spans = Vec::with_capacity(sentence.pieces.len());
    for pieces in sentence.pieces.chunk_by(|a, b| a.state == b.state) {
        let mut frames = frames_of(pieces[0].state);
        if pieces[0].is_wildcard {
            is_wildcard[pieces[0].state] = true;
            let first = frames.clone().find(|&at| recording.is_speech(at));
            let last = frames.rfind(|&at| recording.is_speech(at));
            frames = first.zip(last).map_or(0..0, |(first, last)| first..last + 1);
        }
        let boundary = |at: usize| frames.start + frames.len() * at / pieces.len();
        spans.extend((0..pieces.len()).map(|at| boundary(at)..boundary(at + 1)));
    }

    let token_at = |frame: usize| {
        let state = states[frame - speech.start];
        (state % 2 == 1).then(|| sentence.slots[state / 2].token)
    };
    let mut so_far = speech.start;
    let word = |(text, pieces): &(&str, Range<usize>)| {
        let spans = || spans[pieces.clone()].iter().filter(|span| !span.is_empty());
        let start = spans().next().map_or(so_far, |span| span.start);
        so_far = spans().next_back().map_or(so_far, |span| span.end);
        let frames = || spans().cloned().flatten().filter(|&frame| token_at(frame).is_some());
        let sum: f64 = frames().map(|at| recording.log_prob(at, token_at(at)).exp()).sum();
        WordSpan {
            word: (*text).into(),
            start,
            end: so_far,
            score: sum / frames().count() as f64,
            wildcard: sentence.pieces[pieces.clone()].iter().any(|piece| piece.is_wildcard),
            variant: None,
        }
    };
    let words: Vec<_> = sentence.words.iter().map(word).collect();
    let is_spelled =
        |frame: &usize| !speech.contains(frame) || !is_wildcard[states[frame - speech.start]];
    let evidence = judged.clone().filter(is_spelled).map(|frame| {
        let token = speech.contains(&frame).then(|| token_at(frame)).flatten();
        FrameEvidence { log_prob: recording.log_prob(frame, token), is_blank: token.is_none() }
    });
    let confidence = confidence(evidence, &words);
    (words, confidence)
}

/// The states of the best path that starts and ends with a token.
fn viterbi<F: Float>(
    recording: &Recording<'_, F>,
    slots: &[Slot],
    frames: &Range<usize>,
    beam: f32,
) -> Option<Vec<usize>> {
    let mut trellis = Trellis::new(slots, beam);
    // For each frame, the position of its first backpointers and their slot.
    let (mut backpointers, mut rows) = (Vec::new(), Vec::with_capacity(frames.len()));
    for frame in frames.clone() {
        let entry = if frame == frames.start { 0.0 } else { f64::NEG_INFINITY };
        trellis.advance(recording, frame, entry, f64::NEG_INFINITY);
        rows.push((backpointers.len(), trellis.record(&mut backpointers)));
    }
    if trellis.exit().score == f64::NEG_INFINITY {
        return None;
    }
    let (mut states, mut state) = (vec![0; frames.len()], 2 * slots.len() - 1);
    for (visited, (position, first_slot)) in states.iter_mut().zip(rows).rev() {
        *visited = state;
        state = backpointers[position + (state - 1) / 2 - first_slot].before(state);
    }
    Some(states)
}
