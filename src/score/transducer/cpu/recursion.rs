//! The forward-backward algorithm over a T × U grid, with one thread for each utterance.
//!
//! A *step* is a frame or, in the regular topology, an anti-diagonal. Either way its nodes depend only
//! on those of the step before, so SIMD lanes take neighbouring symbols. The forward pass records how
//! each sum splits between its two arcs, and the backward pass divides the posteriors by that.

use std::ops::Range;

use fearless_simd::dispatch;
use fearless_simd::prelude::*;
use rayon::prelude::*;

use crate::Result;
use crate::score::transducer::batch::{Boundary, Targets};
use crate::score::transducer::grids::{Arcs, Grids};
use crate::simd::float::Real;
use crate::simd::instruction_set::instruction_set;
use crate::simd::scaled::{Scaled, ScaledVec, Split};
use crate::simd::vector::{lanes, load, splat, store, vectorize};
use crate::threads::check_interrupt_at;

/// Gives the log of the sum over each utterance's paths, and writes the posterior of every arc.
pub(crate) fn run<F: Real>(
    Targets { grids, boundaries, .. }: Targets<'_>,
    scores: Arcs<&[F]>,
    posteriors: Option<Arcs<&mut [F]>>,
) -> Result<Vec<f64>> {
    let level = instruction_set()?;
    let mut each = posteriors.map(|all| grids.split(all));
    let jobs: Vec<_> =
        boundaries.iter().map(|it| (it, each.as_mut().and_then(Iterator::next))).collect();
    let run_one = |(utterance, (boundary, posteriors))| {
        let grid = Grid::new(grids, boundary);
        dispatch!(level, simd => grid.run(simd, grids.utterance(scores, utterance), posteriors))
    };
    Ok(jobs.into_par_iter().enumerate().with_max_len(1).map(run_one).collect())
}

/// The part of an utterance's grid inside its boundary. Lane 0 is its first symbol.
struct Grid {
    grids: Grids,
    first_symbol: usize,
    first_frame: usize,
    symbols: usize,
    frames: usize,
    has_fault: bool,
}

/// The arcs of one kind that leave the nodes of a step.
struct Leaving {
    lanes: Range<usize>,
    /// The position of the first, and the distance from each to the next.
    first: usize,
    stride: usize,
}

impl Leaving {
    /// Also says whether all the scores are usable.
    #[inline(always)]
    fn gather<F: Real>(&self, scores: &[F], row: &mut [f64]) -> bool {
        row.fill(f64::NEG_INFINITY);
        let mut is_valid = true;
        for (offset, score) in row[self.lanes.clone()].iter_mut().enumerate() {
            *score = scores[self.first + offset * self.stride].wide();
            is_valid &= *score < f64::INFINITY;
        }
        is_valid
    }

    #[inline(always)]
    fn scatter<F: Real>(&self, row: &[f64], posteriors: &mut [F]) {
        for (offset, &posterior) in row[self.lanes.clone()].iter().enumerate() {
            if posterior > F::NEGLIGIBLE_POSTERIOR {
                posteriors[self.first + offset * self.stride] = F::of(posterior);
            }
        }
    }
}

impl Grid {
    fn new(grids: Grids, boundary: &Boundary) -> Self {
        let (symbols, frames) = (boundary.symbols(), boundary.frames());
        Self {
            grids,
            first_symbol: symbols.start,
            first_frame: frames.start,
            symbols: symbols.len(),
            frames: frames.len(),
            has_fault: boundary.fault != 0,
        }
    }

    fn steps(&self) -> usize {
        self.frames + self.grids.skew * self.symbols
    }

    #[inline(always)]
    fn leaving(&self, step: usize) -> Arcs<Leaving> {
        let Self { grids, symbols, frames, .. } = *self;
        // Arcs leave the nodes of the first `rows` symbols and `columns` frames.
        let of_kind = |rows: usize, columns: usize, position: fn(Grids, usize, usize) -> usize| {
            let lowest = grids.skew * (step + 1).saturating_sub(columns);
            let frame = (self.first_frame + step).saturating_sub(lowest);
            let first = position(grids, self.first_symbol + lowest, frame);
            let stride = position(grids, 1, 0).saturating_sub(grids.skew);
            Leaving { lanes: lowest..rows.min(step + 1).max(lowest), first, stride }
        };
        Arcs {
            tokens: of_kind(symbols, frames + grids.skew, Grids::token_arc),
            blanks: of_kind(symbols + 1, frames, Grids::blank_arc),
        }
    }

    #[inline(always)]
    fn run<S: Simd, F: Real>(
        &self,
        simd: S,
        scores: Arcs<&[F]>,
        posteriors: Option<Arcs<&mut [F]>>,
    ) -> f64 {
        let width = (self.symbols + 1).next_multiple_of(lanes::<S, f64>());
        let records = if posteriors.is_some() { self.steps() } else { 1 };
        let mut splits = vec![0.0; records * width];
        let total = match self.has_fault {
            true => f64::NAN,
            false => vectorize!(simd, self.forward(simd, scores, &mut splits, width)),
        };
        if let Some(posteriors) = posteriors {
            let elsewhere = F::of(if total.is_nan() { f64::NAN } else { 0.0 });
            posteriors.tokens.fill(elsewhere);
            posteriors.blanks.fill(elsewhere);
            if total > f64::NEG_INFINITY {
                vectorize!(simd, self.backward(simd, &splits, width, posteriors));
            }
        }
        total
    }

    /// `splits` has a row for each step, or one for all.
    #[inline(always)]
    fn forward<S: Simd, F: Real>(
        &self,
        simd: S,
        scores: Arcs<&[F]>,
        splits: &mut [f64],
        width: usize,
    ) -> f64 {
        let (mut alpha, mut tokens, mut blanks) =
            (ScaledVec::zeros(width), vec![0.0; width], vec![0.0; width]);
        alpha.set_log(0, 0.0);
        for step in 0..self.steps() {
            check_interrupt_at(step * 64);
            let leaving = self.leaving(step);
            if !(leaving.tokens.gather(scores.tokens, &mut tokens)
                & leaving.blanks.gather(scores.blanks, &mut blanks))
            {
                return f64::NAN;
            }
            let start = if splits.len() > width { step * width } else { 0 };
            let (mut below, exact) = (Scaled::<S, f64>::zero(simd), splat::<S, f64>(simd, 0.0));
            for at in (0..width).step_by(lanes::<S, f64>()) {
                let before = alpha.load(simd, at);
                let stays = before.times(Scaled::exp(load(simd, &blanks, at), exact));
                let moves = before.times(Scaled::exp(load(simd, &tokens, at), exact));
                let (sum, split) = stays.plus(moves.shifted_up(below));
                alpha.store(at, sum.normalized());
                store::<S, f64>(split.0, splits, start + at);
                below = moves;
            }
        }
        alpha.log(self.symbols)
    }

    #[inline(always)]
    fn backward<S: Simd, F: Real>(
        &self,
        simd: S,
        splits: &[f64],
        width: usize,
        posteriors: Arcs<&mut [F]>,
    ) {
        // The posteriors of the arcs into the nodes of a step.
        let (mut blanks, mut tokens) = (vec![0.0; width], vec![0.0; width + 1]);
        blanks[self.symbols] = 1.0;
        for (step, splits) in splits.chunks_exact(width).enumerate().rev() {
            check_interrupt_at(step * 64);
            for at in (0..width).step_by(lanes::<S, f64>()) {
                let nodes = load(simd, &blanks, at) + load(simd, &tokens, at + 1);
                let (stayed, moved) = Split::<S, f64>(load(simd, splits, at)).divide(nodes);
                store::<S, f64>(stayed, &mut blanks, at);
                store::<S, f64>(moved, &mut tokens, at);
            }
            let leaving = self.leaving(step);
            leaving.blanks.scatter(&blanks, posteriors.blanks);
            leaving.tokens.scatter(&tokens[1..], posteriors.tokens);
        }
    }
}
