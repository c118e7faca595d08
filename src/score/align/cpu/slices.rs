//! One frame of the Viterbi recursion on a general graph, with SIMD over 16 states at a time.
//!
//! The maximum over the arcs into a state that read the same column is taken before that column's
//! score is added. Rounding is monotonic, so the result is bit-identical to adding the score to
//! each arc.

use std::ops::Range;

use fearless_simd::prelude::*;

use crate::Ragged;
use crate::score::align::incoming::{Entry, Incoming};
use crate::score::trellis::diagonals::{Diagonal, DiagonalFinder, LaneArc, MARGIN};
use crate::simd::gather::Indices;
use crate::simd::vector::{MAX_LANES, MAX_PARTS, at_least, lanes, load, splat, store};

/// The costs of a diagonal and of a pass, in units of one scalar arc update.
const DIAGONAL_COST: usize = 2;
const PASS_COST: usize = 8;

/// This keeps the search for passes linear in the arcs, however many columns they read.
const MAX_PASSES: usize = 8;

/// The layout of two trellis rows: a margin, the previous frame's row, and the current frame's row.
/// Each row ends in a margin. The start state's initial score is the first value in the previous
/// row's margin.
#[derive(Clone, Copy)]
pub(super) struct Window {
    states: usize,
}

impl Window {
    pub(super) fn new(incoming: &Incoming) -> Self {
        Self { states: incoming.arcs.len() }
    }

    /// How far the window moves with each frame.
    #[inline]
    pub(super) fn stride(self) -> usize {
        self.states.next_multiple_of(MAX_LANES) + MARGIN
    }

    /// The length of the windows of so many frames.
    pub(super) fn len_for(self, frames: usize) -> usize {
        MARGIN + (frames + 1) * self.stride()
    }

    #[inline]
    pub(super) fn previous(self) -> Range<usize> {
        MARGIN..MARGIN + self.states
    }

    #[inline]
    pub(super) fn current(self) -> Range<usize> {
        MARGIN + self.stride()..MARGIN + self.stride() + self.states
    }

    #[inline]
    pub(super) fn initial(self) -> usize {
        self.previous().end
    }

    fn source(self, entry: &Entry) -> usize {
        let source = entry.source as usize;
        MARGIN + source.checked_sub(self.states).unwrap_or(self.stride() + source)
    }

    /// The score of the best path whose last arc is `entry`.
    pub(super) fn score_through(self, entry: &Entry, values: &[f64], scores: &[f64]) -> f64 {
        values[self.source(entry)] + f64::from(entry.score) + scores[entry.column as usize]
    }
}

/// Up to 16 states of one level.
struct Slice {
    states: Range<usize>,
    /// A pass takes one column for each state. Without any, the arcs are taken one by one.
    passes: Range<usize>,
}

#[derive(Clone, Copy, Default)]
struct IrregularArc {
    /// A position in the window.
    source: u32,
    column: u32,
    score: f32,
}

#[repr(align(64))]
struct DiagonalScores([f64; MAX_LANES]);

pub(super) struct Slices {
    slices: Vec<Slice>,
    /// The diagonals of each pass.
    passes: Vec<Range<usize>>,
    /// The column of each lane of each pass.
    columns: Indices,
    diagonal_starts: Vec<usize>,
    diagonal_scores: Vec<DiagonalScores>,
    /// The arcs into each state of the slices that have no passes.
    irregular: Ragged<IrregularArc>,
    /// The position of the first state's value in the window.
    current: usize,
}

impl Slices {
    pub(super) fn new(incoming: &Incoming) -> Self {
        let window = Window::new(incoming);
        let mut finder = DiagonalFinder::new(window.len_for(1));
        let (mut slices, mut passes, mut columns) = (Vec::new(), Vec::new(), Vec::new());
        let (mut diagonal_starts, mut diagonal_scores) = (Vec::new(), Vec::new());
        for level in incoming.level_starts.windows(2) {
            for first in (level[0] as usize..level[1] as usize).step_by(MAX_LANES) {
                let states = first..(first + MAX_LANES).min(level[1] as usize);
                let first_pass = passes.len();
                for pass in find_passes(incoming, states.clone(), &mut finder).unwrap_or_default() {
                    passes
                        .push(diagonal_starts.len()..diagonal_starts.len() + pass.diagonals.len());
                    columns.extend(pass.columns);
                    for Diagonal { start, scores } in pass.diagonals {
                        diagonal_starts.push(start);
                        diagonal_scores.push(DiagonalScores(scores.map(f64::from)));
                    }
                }
                slices.push(Slice { states, passes: first_pass..passes.len() });
            }
        }
        let arcs_into = |state: usize| {
            incoming.arcs[state].iter().map(move |entry @ &Entry { column, score, .. }| {
                (state as u32, IrregularArc { source: window.source(entry) as u32, column, score })
            })
        };
        let irregular = slices.iter().filter(|slice| slice.passes.is_empty());
        let irregular = irregular.flat_map(|slice| slice.states.clone()).flat_map(arcs_into);
        Self {
            irregular: Ragged::grouped(incoming.arcs.len(), irregular),
            current: window.current().start,
            columns: Indices::new(columns),
            slices,
            passes,
            diagonal_starts,
            diagonal_scores,
        }
    }

    /// Fills the current row of `values`, which is a [`Window`].
    #[inline(always)]
    pub(super) fn step<S: Simd>(&self, simd: S, values: &mut [f64], scores: &[f64]) {
        for Slice { states, passes } in &self.slices {
            if passes.is_empty() {
                self.take_arcs(states.clone(), values, scores);
            } else {
                self.take_passes(simd, self.current + states.start, passes.clone(), values, scores);
            }
        }
    }

    #[inline(never)]
    fn take_arcs(&self, states: Range<usize>, values: &mut [f64], scores: &[f64]) {
        for state in states {
            let mut best = f64::NEG_INFINITY;
            for &IrregularArc { source, column, score } in &self.irregular[state] {
                let path = values[source as usize] + f64::from(score) + scores[column as usize];
                best = if path > best { path } else { best };
            }
            values[self.current + state] = best;
        }
    }

    /// Lanes beyond the slice's states write to states that are computed later, or to the margin.
    #[inline(always)]
    fn take_passes<S: Simd>(
        &self,
        simd: S,
        at: usize,
        passes: Range<usize>,
        values: &mut [f64],
        scores: &[f64],
    ) {
        let lanes = lanes::<S, f64>();
        let no_paths = [splat::<S, f64>(simd, f64::NEG_INFINITY); MAX_PARTS];
        let mut best = no_paths;
        for pass in passes {
            let diagonals = self.passes[pass].clone();
            let starts = &self.diagonal_starts[diagonals.clone()];
            let mut entering = no_paths;
            for (&start, DiagonalScores(arcs)) in
                starts.iter().zip(&self.diagonal_scores[diagonals])
            {
                let sources = &values[start..start + MAX_LANES];
                for (part, entering) in entering[..MAX_LANES / lanes].iter_mut().enumerate() {
                    let path = load(simd, sources, part * lanes) + load(simd, arcs, part * lanes);
                    // A lane with no arc may load anything, and then has minus infinity or NaN.
                    *entering = at_least(path, *entering);
                }
            }
            for (part, best) in best[..MAX_LANES / lanes].iter_mut().enumerate() {
                let emitted = self.columns.gather(simd, scores, pass * MAX_LANES + part * lanes);
                *best = at_least(entering[part] + emitted, *best);
            }
        }
        let out = &mut values[at..at + MAX_LANES];
        for (part, &best) in best[..MAX_LANES / lanes].iter().enumerate() {
            store::<S, f64>(best, out, part * lanes);
        }
    }
}

struct Pass {
    columns: [u32; MAX_LANES],
    diagonals: Vec<Diagonal>,
}

/// Returns `None` if SIMD would be slower than a scalar loop over the arcs.
fn find_passes(
    incoming: &Incoming,
    states: Range<usize>,
    finder: &mut DiagonalFinder,
) -> Option<Vec<Pass>> {
    let window = Window::new(incoming);
    let entries = |(lane, state)| incoming.arcs[state].iter().map(move |entry| (lane, entry));
    let mut left: Vec<(usize, &Entry)> = states.clone().enumerate().flat_map(entries).collect();
    let mut budget = left.len() + states.len();
    let mut passes = Vec::new();
    while !left.is_empty() {
        budget = budget.checked_sub(PASS_COST)?;
        let mut columns = [0; MAX_LANES];
        left.iter().for_each(|&(lane, entry)| columns[lane] = entry.column);
        let taken = left.extract_if(.., |(lane, entry)| entry.column == columns[*lane]);
        let arc = |(lane, entry): (usize, &Entry)| LaneArc {
            lane,
            source: window.source(entry),
            score: entry.score,
        };
        let diagonals = finder.find(taken.map(arc), budget / DIAGONAL_COST)?;
        budget -= DIAGONAL_COST * diagonals.len();
        passes.push(Pass { columns, diagonals });
        if passes.len() == MAX_PASSES && !left.is_empty() {
            return None;
        }
    }
    Some(passes)
}
