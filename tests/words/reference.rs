//! Slow and plain ways to get the right answers.

use ctcgraph::{EPSILON, Fsa, Label, Silence, SymbolTable, Vocabulary};
use rustfst::algorithms::rm_epsilon::rm_epsilon;
use rustfst::prelude::LogWeight;

use crate::common::{fixture, random_target};

/// The log-probability of each class, for each frame.
pub(crate) type Frames = Vec<Vec<f64>>;

pub(crate) fn log_add(a: f64, b: f64) -> f64 {
    if a.min(b) == f64::NEG_INFINITY { a.max(b) } else { a.max(b) + (-(a - b).abs()).exp().ln_1p() }
}

/// The scores of all paths, joined by `plus`. The graph has no cycle of ε.
pub(crate) fn total(fsa: &Fsa, frames: &[Vec<f64>], plus: fn(f64, f64) -> f64) -> f64 {
    let nothing = vec![f64::NEG_INFINITY; fsa.num_states()];
    let step = |scores: &[f64], frame: Option<&[f64]>| {
        let mut next = nothing.clone();
        for (source, arc) in fsa.arcs_with_sources() {
            let read = match frame {
                Some(frame) if arc.input != EPSILON => frame[arc.input as usize],
                None if arc.input == EPSILON => 0.0,
                _ => continue,
            };
            let score = scores[source as usize] + f64::from(arc.score) + read;
            next[arc.next as usize] = plus(next[arc.next as usize], score);
        }
        next
    };
    let close = |mut scores: Vec<f64>| {
        let mut moved = step(&scores, None);
        while moved != nothing {
            scores.iter_mut().zip(&moved).for_each(|(score, &more)| *score = plus(*score, more));
            moved = step(&moved, None);
        }
        scores
    };
    let start = fsa.states().map(|state| if state == 0 { 0.0 } else { f64::NEG_INFINITY });
    let end = frames.iter().fold(close(start.collect()), |at, frame| close(step(&at, Some(frame))));
    let ends = end.iter().zip(fsa.final_scores()).map(|(score, &last)| score + f64::from(last));
    ends.fold(f64::NEG_INFINITY, plus)
}

#[track_caller]
pub(crate) fn assert_close(found: f64, expected: f64) {
    assert!(found == expected || (found - expected).abs() < 1e-4, "{found} is not {expected}");
}

/// The first `frames` of a row of `lang_phone/log_probs.npy`, which is f32 [8, 40, 18].
pub(crate) fn log_probs(row: usize, frames: usize) -> Frames {
    let bytes = std::fs::read(fixture("k2/lang_phone/log_probs.npy")).unwrap();
    let numbers = bytes[bytes.len() - 8 * 40 * 18 * 4..].as_chunks().0;
    let frame = |frame: &[[u8; 4]]| frame.iter().map(|&n| f32::from_le_bytes(n).into()).collect();
    numbers.chunks(18).skip(row * 40).take(frames).map(frame).collect()
}

pub(crate) const CLASSES: Label = 4;

pub(crate) fn random_frames(rng: &mut fastrand::Rng, frames: usize) -> Frames {
    (0..frames).map(|_| (0..CLASSES).map(|_| -3.0 * rng.f64()).collect()).collect()
}

/// The words 2, 4, 6 and 8. With three tokens they abound in homophones, prefixes and repeats, and
/// hold the silence too.
pub(crate) fn random_vocabulary(rng: &mut fastrand::Rng) -> Vocabulary {
    let blank = rng.u32(..CLASSES);
    let mut spellings = Vec::new();
    for word in [2, 4, 6, 8] {
        for _ in 0..rng.usize(1..4) {
            let length = rng.usize(1..4);
            spellings.push((word, random_target(rng, length, CLASSES, blank), -rng.f32()));
        }
    }
    rng.shuffle(&mut spellings);
    let tokens = SymbolTable::from_symbols(["a", "b", "c", "d", "#0"]).unwrap();
    let words = SymbolTable::from_pairs([("W", 2), ("X", 4), ("Y", 6), ("Z", 8)]).unwrap();
    let silence = Silence::new(random_target(rng, 1, CLASSES, blank)[0], 0.25).unwrap();
    let vocabulary = Vocabulary::from_ids(spellings, tokens, blank, words).unwrap();
    vocabulary.with_silence(rng.bool().then_some(silence)).unwrap()
}

pub(crate) fn random_words(rng: &mut fastrand::Rng) -> Vec<Label> {
    (0..rng.usize(..4)).map(|_| 2 * rng.u32(1..5)).collect()
}

/// rustfst's removal of the arcs with ε on both sides, which keeps path sums.
pub(crate) fn without_epsilon(fsa: &Fsa) -> Fsa {
    let mut fst = fsa.to_rustfst::<LogWeight>().unwrap();
    rm_epsilon(&mut fst).unwrap();
    Fsa::from_rustfst(&fst).unwrap()
}
