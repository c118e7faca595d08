//! The Viterbi recursion over one sentence, with a beam. SIMD lanes take neighbouring slots.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, f32x8, u32x8};

use super::costs::{INSERTION_COST, MISMATCH_COST};
use super::recording::{FrameCosts, Recording};
use super::sentence::Slot;
use crate::threads::check_interrupt_at;
use crate::{Float, Label};

/// Slots are taken so many at a time, and pruned once in so many frames.
const BLOCK: usize = 8;
const NEVER: f32 = f32::NEG_INFINITY;

/// The best path to a state.
#[derive(Clone, Copy)]
pub(super) struct Path {
    pub(super) score: f64,
    /// The frame at which it entered the sentence.
    pub(super) start: usize,
}

/// How many states back the best paths into a slot's token and its blank came from.
#[derive(Clone, Copy)]
pub(super) struct Backpointers(u8);

impl Backpointers {
    /// `state` is numbered as for a [`Piece`](super::sentence::Piece).
    pub(super) fn before(self, state: usize) -> usize {
        state - usize::from(if state % 2 == 1 { self.0 & 3 } else { self.0 >> 2 })
    }
}

/// The path into each state of one kind.
#[derive(Clone)]
struct States {
    scores: Vec<f32>,
    starts: Vec<u32>,
}

/// The paths after one frame. Slot `i` is at `i + 1`, and the blank before the first is the entry.
#[derive(Clone)]
struct Row {
    tokens: States,
    blanks: States,
}

pub(super) struct Trellis {
    labels: Vec<Label>,
    /// For each slot, -∞ if its token cannot directly follow the one before, and otherwise 0.
    skip_scores: Vec<f32>,
    blank_costs: Vec<f32>,
    token_costs: Vec<f32>,
    previous: Row,
    current: Row,
    /// Both rows have no path outside these slots.
    active: Range<usize>,
    beam: f32,
    /// What has been taken from all scores, so that `f32` keeps its precision.
    offset: f64,
    threshold: f32,
    frames_taken: usize,
}

impl Trellis {
    /// There must be a slot.
    pub(super) fn new(slots: &[Slot], beam: f32) -> Self {
        let len = slots.len().next_multiple_of(BLOCK);
        let padded = |value: fn(&Slot) -> f32, padding| {
            slots.iter().map(value).chain(std::iter::repeat(padding)).take(len).collect()
        };
        let states = States { scores: vec![NEVER; len + 1], starts: vec![0; len + 1] };
        let row = Row { tokens: states.clone(), blanks: states };
        Self {
            labels: slots.iter().map(|slot| slot.token).collect(),
            skip_scores: padded(|slot| if slot.repeats { NEVER } else { 0.0 }, NEVER),
            blank_costs: padded(|slot| slot.blank_cost, 0.0),
            token_costs: vec![0.0; len],
            previous: row.clone(),
            current: row,
            active: 0..0,
            beam,
            offset: 0.0,
            threshold: NEVER,
            frames_taken: 0,
        }
    }

    /// The best path whose last frame was in the last token.
    pub(super) fn exit(&self) -> Path {
        let last = self.labels.len();
        let (score, start) = (self.current.tokens.scores[last], self.current.tokens.starts[last]);
        Path { score: self.offset + f64::from(score), start: start as usize }
    }

    /// Takes a frame, at which a path with the score `entry` may start the sentence. Paths below
    /// `floor` or outside the beam are pruned.
    pub(super) fn advance<F: Float>(
        &mut self,
        recording: &Recording<'_, F>,
        frame: usize,
        entry: f64,
        floor: f64,
    ) {
        check_interrupt_at(frame);
        if self.frames_taken.is_multiple_of(BLOCK) {
            self.prune(entry, floor);
        }
        self.frames_taken += 1;
        std::mem::swap(&mut self.previous, &mut self.current);
        let entry = (entry - self.offset) as f32;
        (self.previous.blanks.scores[0], self.previous.blanks.starts[0]) = (entry, frame as u32);
        if entry > self.threshold {
            self.active.start = 0;
        }
        let spelled = self.active.start..self.active.end.min(self.labels.len());
        recording.token_costs(frame, &self.labels[spelled.clone()], &mut self.token_costs[spelled]);
        let costs = recording.costs(frame);
        dispatch!(recording.level, simd => self.step(simd, costs));
        // What follows the last token belongs to the gap.
        self.current.blanks.scores[self.labels.len()] = NEVER;
    }

    #[inline(always)]
    fn step<S: Simd>(&mut self, simd: S, frame: FrameCosts) {
        let splat = |value| f32x8::splat(simd, value);
        let (gap, silence, pause) = (splat(frame.gap), splat(frame.silence), splat(frame.pause));
        let (insertion, mismatch, zero) = (splat(INSERTION_COST), splat(MISMATCH_COST), splat(0.0));
        let Row { tokens, blanks } = &self.previous;
        for at in self.active.clone().step_by(BLOCK) {
            let skipping = Paths::load(simd, tokens, at).plus(load(simd, &self.skip_scores, at));
            let entering = Paths::load(simd, blanks, at).or(skipping);
            let (token, blank) =
                (Paths::load(simd, tokens, at + 1), Paths::load(simd, blanks, at + 1));

            let cost = load(simd, &self.token_costs, at).min(mismatch);
            token.or(entering).plus(gap - cost).store(&mut self.current.tokens, at + 1);
            // A wildcard may span any pause.
            let most = load(simd, &self.blank_costs, at);
            let cost = silence.min(most) + most.simd_lt(insertion).select(zero, pause);
            blank.or(token).plus(gap - cost).store(&mut self.current.blanks, at + 1);
        }
    }

    /// Appends the backpointers of the latest frame for a run of slots, and gives the first slot.
    pub(super) fn record(&self, backpointers: &mut Vec<Backpointers>) -> usize {
        let (Range { start, end }, Row { tokens, blanks }) = (self.active.clone(), &self.previous);
        let (tokens, blanks) = (&tokens.scores[start..=end], &blanks.scores[start..=end]);
        let before = tokens.iter().zip(blanks).zip(&self.skip_scores[start..end]);
        let own = tokens[1..].iter().zip(&blanks[1..]);
        backpointers.extend(before.zip(own).map(
            |(((skipped, &waited), skip), (&token, &blank))| {
                let skips = skipped + skip > waited;
                let enters = if skips { *skipped } else { waited } > token;
                Backpointers(
                    u8::from(enters) + u8::from(enters & skips) + 4 * u8::from(token > blank),
                )
            },
        ));
        start
    }

    /// Narrows the active slots, and adds those that a path can reach before the next pruning.
    fn prune(&mut self, entry: f64, floor: f64) {
        let (active, Row { tokens, blanks }) = (self.active.clone(), &mut self.current);
        let (tokens, blanks) = (&mut tokens.scores[1..], &mut blanks.scores[1..]);
        let best = (tokens[active.clone()].iter().chain(&blanks[active.clone()])).fold(
            (entry - self.offset) as f32,
            |best, &score| if score > best { score } else { best },
        );
        for scores in [&mut *tokens, &mut *blanks] {
            scores[active.clone()].iter_mut().for_each(|score| *score -= best);
        }
        self.offset += f64::from(best);
        self.threshold = ((floor - self.offset) as f32).max(-self.beam);

        let survives = |&at: &usize| tokens[at] >= self.threshold || blanks[at] >= self.threshold;
        let first = active.clone().find(survives).unwrap_or(0) / BLOCK * BLOCK;
        let end = active.clone().rfind(survives).map_or(0, |last| last + 1);
        self.active = first..(end + BLOCK).next_multiple_of(BLOCK).min(self.token_costs.len());
        for row in [&mut self.previous, &mut self.current] {
            for scores in [&mut row.tokens.scores[1..], &mut row.blanks.scores[1..]] {
                scores[active.start.min(first)..first].fill(NEVER);
                scores[end..active.end.max(end)].fill(NEVER);
            }
        }
    }
}

/// The paths into a block of states.
#[derive(Clone, Copy)]
struct Paths<S: Simd> {
    scores: f32x8<S>,
    starts: u32x8<S>,
}

impl<S: Simd> Paths<S> {
    #[inline(always)]
    fn load(simd: S, states: &States, at: usize) -> Self {
        let starts = u32x8::from_slice(simd, &states.starts[at..at + BLOCK]);
        Self { scores: load(simd, &states.scores, at), starts }
    }

    #[inline(always)]
    fn store(self, states: &mut States, at: usize) {
        self.scores.store_slice(&mut states.scores[at..at + BLOCK]);
        self.starts.store_slice(&mut states.starts[at..at + BLOCK]);
    }

    /// The better of each pair. `self` wins a tie.
    #[inline(always)]
    fn or(self, other: Self) -> Self {
        let starts = other.scores.simd_gt(self.scores).select(other.starts, self.starts);
        Self { scores: self.scores.max(other.scores), starts }
    }

    #[inline(always)]
    fn plus(self, gains: f32x8<S>) -> Self {
        Self { scores: self.scores + gains, ..self }
    }
}

#[inline(always)]
fn load<S: Simd>(simd: S, values: &[f32], at: usize) -> f32x8<S> {
    f32x8::from_slice(simd, &values[at..at + BLOCK])
}
