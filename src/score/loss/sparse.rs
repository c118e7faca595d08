//! One direction of a [`Network`](super::network::Network), laid out for vector instructions.
//!
//! Each level's vertices are sorted by their number of terms and cut into slices of 16, one to a
//! lane. A slice holds its vertices' first terms, then their second ones, and so on, padded with
//! zeros to the longest.

use std::any::Any;
use std::cmp::Reverse;
use std::ops::Range;
use std::sync::OnceLock;

use fearless_simd::prelude::*;

use super::network::Term;
use crate::score::float::Real;
use crate::score::levels::Groups;
use crate::score::scaled::{MAX_LANES, Scaled, ScaledArray, lanes, padded};

pub(super) struct SparseMatrix {
    /// Where each vertex's value is kept.
    pub(super) slots: Vec<u32>,
    /// The first slot of each level, and then the number of slots.
    level_starts: Vec<usize>,
    /// The first term of each slice, and then the number of terms.
    slice_starts: Vec<usize>,
    /// As [`Term::source`], in slots.
    sources: Vec<u32>,
    scores: Vec<f32>,
    /// The scores as probabilities in `f32` and in `f64`, once for all utterances that need them.
    weights: (OnceLock<ScaledArray<f32>>, OnceLock<ScaledArray<f64>>),
}

impl SparseMatrix {
    pub(super) fn new(terms: &Groups<Term>, vertex_levels: &[u32]) -> Self {
        let mut vertices = Vec::new();
        let mut level_starts = vec![0];
        for level in vertex_levels.windows(2) {
            let start = vertices.len();
            vertices.extend((level[0]..level[1]).map(|vertex| Some(vertex as usize)));
            vertices[start..].sort_by_key(|vertex| Reverse(vertex.map(|v| terms.get(v).len())));
            vertices.resize(padded(vertices.len()), None);
            level_starts.push(vertices.len());
        }
        let mut slots = vec![0; terms.len()];
        for (slot, vertex) in (0..).zip(&vertices) {
            vertex.inspect(|&vertex| slots[vertex] = slot);
        }

        let in_slots = |source: u32| {
            let (age, vertex) = (source as usize / terms.len(), source as usize % terms.len());
            (age * vertices.len()) as u32 + if age < 2 { slots[vertex] } else { 0 }
        };
        let (mut slice_starts, mut sources, mut scores) = (vec![0], Vec::new(), Vec::new());
        for slice in vertices.chunks_exact(MAX_LANES) {
            let start = sources.len();
            let end = start + MAX_LANES * slice[0].map_or(0, |vertex| terms.get(vertex).len());
            sources.resize(end, 0);
            scores.resize(end, f32::NEG_INFINITY);
            for (lane, &vertex) in slice.iter().flatten().enumerate() {
                for (at, term) in (start + lane..).step_by(MAX_LANES).zip(terms.get(vertex)) {
                    (sources[at], scores[at]) = (in_slots(term.source), term.score);
                }
            }
            slice_starts.push(end);
        }
        Self { slots, level_starts, slice_starts, sources, scores, weights: Default::default() }
    }

    pub(super) fn num_slots(&self) -> usize {
        self.level_starts[self.num_levels()]
    }

    pub(super) fn num_levels(&self) -> usize {
        self.level_starts.len() - 1
    }

    pub(super) fn level(&self, level: usize) -> Range<usize> {
        self.level_starts[level]..self.level_starts[level + 1]
    }

    fn weights<F: Real>(&self) -> &ScaledArray<F> {
        let cells: [&dyn Any; 2] = [&self.weights.0, &self.weights.1];
        let cell = cells.into_iter().find_map(<dyn Any>::downcast_ref::<OnceLock<_>>);
        cell.expect("a score is f32 or f64").get_or_init(|| {
            let mut weights = ScaledArray::zeros(self.scores.len());
            let finite = self.scores.iter().enumerate().filter(|(_, score)| score.is_finite());
            finite.for_each(|(at, &score)| weights.set_log(at, score.into()));
            weights
        })
    }
}

/// The values of a matrix's vertices as it goes over one utterance.
pub(super) struct Product<'a, F> {
    pub(super) matrix: &'a SparseMatrix,
    weights: &'a ScaledArray<F>,
    /// This frame's values, those of the frame before, and the value that enters in the first step.
    pub(super) values: ScaledArray<F>,
    gathered: ScaledArray<F>,
}

impl<'a, F: Real> Product<'a, F> {
    pub(super) fn new(matrix: &'a SparseMatrix) -> Self {
        let mut values = ScaledArray::zeros(2 * matrix.num_slots() + 1);
        values.set_log(2 * matrix.num_slots(), 0.0);
        let longest = matrix.slice_starts.windows(2).map(|slice| slice[1] - slice[0]).max();
        let gathered = ScaledArray::zeros(longest.unwrap_or(0));
        Self { matrix, weights: matrix.weights(), values, gathered }
    }

    pub(super) fn end_first_step(&mut self) {
        self.values.clear(2 * self.matrix.num_slots());
    }

    /// Sums the terms of each vertex of `level`.
    #[inline(always)]
    pub(super) fn compute<S: Simd>(&mut self, simd: S, level: usize) {
        let matrix = self.matrix;
        for first_slot in matrix.level(level).step_by(MAX_LANES) {
            let slice = first_slot / MAX_LANES;
            let (start, end) = (matrix.slice_starts[slice], matrix.slice_starts[slice + 1]);
            self.gathered.gather(0, &self.values, 0, &matrix.sources[start..end]);
            for lane in (0..MAX_LANES).step_by(lanes::<S, F>()) {
                let mut sum = Scaled::zero(simd);
                for at in (lane..end - start).step_by(MAX_LANES) {
                    let term =
                        self.gathered.load(simd, at).times(self.weights.load(simd, start + at));
                    sum = if at == lane { term } else { sum.plus(term) };
                }
                self.values.store(first_slot + lane, sum.normalized());
            }
        }
    }
}
