//! One direction of a [`TransitionMatrix`](crate::score::ctc::transitions::TransitionMatrix), laid out for
//! SIMD.
//!
//! Each level's vertices are cut into slices of 16, one to a lane, and a slice's terms into
//! [diagonals](crate::score::trellis::diagonals). Where they would make too many, their sources are first
//! gathered into contiguous memory: each vertex's first term, then its second, and so on.

use std::any::Any;
use std::cmp::Reverse;
use std::ops::Range;
use std::sync::OnceLock;

use fearless_simd::prelude::*;

use crate::Ragged;
use crate::score::ctc::transitions::Term;
use crate::score::trellis::diagonals::{Diagonal, DiagonalFinder, LaneArc, MARGIN};
use crate::simd::float::Real;
use crate::simd::gather::Indices;
use crate::simd::scaled::{Scaled, ScaledArray, ScaledSlice, ScaledVec};
use crate::simd::vector::{MAX_LANES, MAX_PARTS, lanes, padded, splat, vectorize};

/// A diagonal that has to be gathered takes about as long as this many that do not.
const GATHER_COST: usize = 3;

/// The vertex in each slot, level by level. Levels are padded to whole slices.
type Order = Vec<Option<usize>>;

struct Slice {
    diagonals: Range<usize>,
    /// The positions in `gathered_sources` of the values to be gathered first.
    gathered: Range<usize>,
}

/// The probabilities of a diagonal's arcs: mantissas, and then exponents.
#[repr(align(64))]
struct Weights<F>([F; 2 * MAX_LANES]);

type LazyWeights<F> = OnceLock<Vec<Weights<F>>>;

/// The matrix multiplies an array that holds, in order: a margin, the current frame's slots, the
/// previously computed frame's slots, the initial probability, a margin, and scratch space for
/// gathers.
pub(super) struct SparseMatrix {
    /// Where each vertex's value is kept.
    pub(super) slots: Vec<u32>,
    /// The first slot of each level, and then the number of slots.
    level_starts: Vec<usize>,
    slices: Vec<Slice>,
    diagonal_starts: Vec<usize>,
    scores: Vec<[f32; MAX_LANES]>,
    gathered_sources: Indices,
    /// The scores as probabilities in `f32` and in `f64`, once for all utterances that need them.
    weights: (LazyWeights<f32>, LazyWeights<f64>),
}

impl SparseMatrix {
    pub(super) fn new(terms: &Ragged<Term>, vertex_levels: &[u32]) -> Self {
        let (mut natural, mut level_starts) = (Order::new(), vec![0]);
        for level in vertex_levels.windows(2) {
            natural.extend((level[0]..level[1]).map(|vertex| Some(vertex as usize)));
            natural.resize(padded(natural.len()), None);
            level_starts.push(natural.len());
        }
        // The graph's own order keeps its diagonals. Sorting rows by length reduces the padding of
        // gathers.
        let mut sorted = natural.clone();
        for level in level_starts.windows(2) {
            sorted[level[0]..level[1]].sort_by_key(|v| Reverse(v.map(|v| terms[v].len())));
        }
        let rows: usize = sorted.chunks(MAX_LANES).map(|slice| most_terms(terms, slice)).sum();
        Self::arrange(terms, &natural, &level_starts, GATHER_COST * rows)
            .or_else(|| Self::arrange(terms, &sorted, &level_starts, usize::MAX))
            .expect("no cost is above the largest")
    }

    /// Returns `None` if a product would cost more than `budget` diagonals.
    fn arrange(
        terms: &Ragged<Term>,
        order: &Order,
        level_starts: &[usize],
        mut budget: usize,
    ) -> Option<Self> {
        let mut slots = vec![0; terms.len()];
        for (slot, vertex) in (0..).zip(order) {
            vertex.inspect(|&vertex| slots[vertex] = slot);
        }
        let position = |source: usize| match source.checked_sub(terms.len()) {
            None => MARGIN + slots[source] as usize,
            Some(vertex) => {
                MARGIN + order.len() + slots.get(vertex).map_or(order.len(), |&slot| slot as usize)
            }
        };
        let arcs_into = |(lane, &vertex): (usize, &usize)| {
            let arc = move |term: &Term| LaneArc {
                lane,
                source: position(term.source as usize),
                score: term.score,
            };
            terms[vertex].iter().map(arc)
        };

        let gather_start = gather_start(order.len());
        let mut finder = DiagonalFinder::new(gather_start);
        let (mut slices, mut diagonals, mut sources) = (Vec::new(), Vec::new(), Vec::new());
        for slice in order.chunks(MAX_LANES) {
            let (first_diagonal, first_source) = (diagonals.len(), sources.len());
            let vertices = || slice.iter().flatten().enumerate().map(arcs_into);
            let rows = most_terms(terms, slice);
            let found = finder.find(vertices().flatten(), GATHER_COST * rows);
            budget = budget.checked_sub(found.as_ref().map_or(GATHER_COST * rows, Vec::len))?;
            if let Some(found) = found {
                diagonals.extend(found);
            } else {
                sources.resize(first_source + rows * MAX_LANES, 0);
                diagonals.extend((0..rows).map(|row| Diagonal {
                    start: gather_start + row * MAX_LANES,
                    scores: [f32::NEG_INFINITY; MAX_LANES],
                }));
                for (row, arc) in vertices().flat_map(Iterator::enumerate) {
                    sources[first_source + row * MAX_LANES + arc.lane] = arc.source as u32;
                    diagonals[first_diagonal + row].scores[arc.lane] = arc.score;
                }
            }
            slices.push(Slice {
                diagonals: first_diagonal..diagonals.len(),
                gathered: first_source..sources.len(),
            });
        }
        Some(Self {
            slots,
            level_starts: level_starts.into(),
            slices,
            diagonal_starts: diagonals.iter().map(|diagonal| diagonal.start).collect(),
            scores: diagonals.iter().map(|diagonal| diagonal.scores).collect(),
            gathered_sources: Indices::new(sources),
            weights: Default::default(),
        })
    }

    #[inline]
    pub(super) fn num_slots(&self) -> usize {
        self.level_starts[self.num_levels()]
    }

    #[inline]
    pub(super) fn num_levels(&self) -> usize {
        self.level_starts.len() - 1
    }

    #[inline]
    pub(super) fn level(&self, level: usize) -> Range<usize> {
        self.level_starts[level]..self.level_starts[level + 1]
    }

    /// The position of the current frame's value of `slot`.
    #[inline]
    pub(super) fn current(&self, slot: usize) -> usize {
        MARGIN + slot
    }

    /// The position of its value at the frame that was computed before.
    #[inline]
    pub(super) fn previous(&self, slot: usize) -> usize {
        MARGIN + self.num_slots() + slot
    }

    fn weights<F: Real>(&self) -> &[Weights<F>] {
        let convert = |scores: &[f32; MAX_LANES]| {
            let mut numbers = [F::default(); 2 * MAX_LANES];
            let mut weights = ScaledArray::within_mut(&mut numbers);
            (0..MAX_LANES).for_each(|lane| weights.set_log(lane, scores[lane].into()));
            Weights(numbers)
        };
        let cells: [&dyn Any; 2] = [&self.weights.0, &self.weights.1];
        let cell = cells.into_iter().find_map(<dyn Any>::downcast_ref::<OnceLock<Vec<_>>>);
        cell.expect("a score is f32 or f64")
            .get_or_init(|| self.scores.iter().map(convert).collect())
    }
}

fn most_terms(terms: &Ragged<Term>, slice: &[Option<usize>]) -> usize {
    slice.iter().flatten().map(|&vertex| terms[vertex].len()).max().unwrap_or(0)
}

#[inline]
fn gather_start(slots: usize) -> usize {
    MARGIN + 2 * slots + MARGIN
}

/// A matrix with its weights in one precision.
pub(super) struct Product<'a, F> {
    matrix: &'a SparseMatrix,
    weights: &'a [Weights<F>],
}

impl<'a, F: Real> Product<'a, F> {
    pub(super) fn new(matrix: &'a SparseMatrix) -> Self {
        Self { matrix, weights: matrix.weights() }
    }

    pub(super) fn num_values(&self) -> usize {
        let gathered = self.matrix.slices.iter().map(|slice| slice.gathered.len()).max();
        gather_start(self.matrix.num_slots()) + gathered.unwrap_or(0)
    }

    /// The values before the first step.
    pub(super) fn first_values(&self) -> ScaledVec<F> {
        let mut values = ScaledVec::zeros(self.num_values());
        values.set_log(self.entry(), 0.0);
        values
    }

    pub(super) fn end_first_step(&self, values: &mut ScaledVec<F>) {
        values.set_log(self.entry(), f64::NEG_INFINITY);
    }

    fn entry(&self) -> usize {
        self.matrix.previous(self.matrix.num_slots())
    }

    /// Sums the terms of each vertex of `level`.
    pub(super) fn compute<S: Simd>(&self, simd: S, level: usize, values: &mut ScaledVec<F>) {
        vectorize!(simd, self.compute_slices(simd, level, values));
    }

    #[inline(always)]
    fn compute_slices<S: Simd>(&self, simd: S, level: usize, values: &mut ScaledVec<F>) {
        let (matrix, lanes, mut values) = (self.matrix, lanes::<S, F>(), values.view_mut());
        let gather_start = gather_start(matrix.num_slots());
        let slots = matrix.level(level);
        for index in slots.start / MAX_LANES..slots.end / MAX_LANES {
            let Slice { diagonals, gathered } = &matrix.slices[index];
            for at in (0..gathered.len() / lanes).map(|vector| vector * lanes) {
                let sources = values.gather(simd, &matrix.gathered_sources, gathered.start + at);
                values.store(gather_start + at, sources);
            }
            let starts = &matrix.diagonal_starts[diagonals.clone()];
            let sums = sum_slice(simd, starts, &self.weights[diagonals.clone()], values.view());
            for (part, sum) in sums[..MAX_LANES / lanes].iter().enumerate() {
                values.store(matrix.current(index * MAX_LANES + part * lanes), sum.normalized());
            }
        }
    }
}

/// Finds the largest exponent first, so that each term is scaled only once.
#[inline(always)]
fn sum_slice<S: Simd, F: Real>(
    simd: S,
    starts: &[usize],
    weights: &[Weights<F>],
    values: ScaledSlice<'_, F>,
) -> [Scaled<S, F>; MAX_PARTS] {
    let lanes = lanes::<S, F>();
    let mut sums =
        [Scaled::<S, F> { mantissa: splat::<S, F>(simd, 0.0), ..Scaled::zero(simd) }; MAX_PARTS];
    for (&start, Weights(weights)) in starts.iter().zip(weights) {
        let (sources, weights) =
            (values.slice(start..start + MAX_LANES), ScaledArray::within(weights));
        for (part, sum) in sums[..MAX_LANES / lanes].iter_mut().enumerate() {
            let term = sources.load(simd, part * lanes).times(weights.load(simd, part * lanes));
            sum.exponent = sum.exponent.max(term.exponent);
        }
    }
    for (&start, Weights(weights)) in starts.iter().zip(weights) {
        let (sources, weights) =
            (values.slice(start..start + MAX_LANES), ScaledArray::within(weights));
        for (part, sum) in sums[..MAX_LANES / lanes].iter_mut().enumerate() {
            let term = sources.load(simd, part * lanes).times(weights.load(simd, part * lanes));
            sum.mantissa += term.relative_to(sum.exponent);
        }
    }
    sums
}
