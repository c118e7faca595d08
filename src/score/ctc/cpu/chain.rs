//! Forward-backward on a token chain, with two additions for each token and frame.
//!
//! The forward pass computes the alphas, and records the fraction of each sum that came from each
//! predecessor. The backward pass then needs no betas: it propagates each state's posterior to its
//! predecessors in those proportions. Posteriors need no scaling and are mostly zero, so that pass
//! reads no scores and visits few slots.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::Trellis;
use crate::score::trellis::batch::Chain;
use crate::simd::float::Real;
use crate::simd::gather::Indices;
use crate::simd::scaled::{Scaled, ScaledSlice, ScaledVec, Split};
use crate::simd::vector::{Vector, lanes, load, shift_down, splat, store};

/// In this many frames, mantissas drift apart by less than 2^14. That still leaves the fraction of a
/// term that is zero below [`Real::NEGLIGIBLE_POSTERIOR`].
const NORMALIZE_EVERY: usize = 4;

/// The two states of a slot, with a slot in each lane.
#[derive(Clone, Copy)]
pub(super) struct Slots<T> {
    blank: T,
    token: T,
}

pub(super) struct ChainTrellis<'a, S: Simd, F: Real> {
    simd: S,
    chain: &'a Chain,
    frames: usize,
    /// The length of a row of probabilities.
    columns: usize,
    token_columns: Indices,
    /// 1 for each slot that skips.
    skips: Vec<Vector<S, F>>,
    /// In the backward pass, the posterior of each state at the current frame.
    posteriors: Vec<Slots<Vector<S, F>>>,
    /// The vectors of `posteriors` outside this are zero.
    support: Range<usize>,
}

impl<'a, S: Simd, F: Real> ChainTrellis<'a, S, F> {
    pub(super) fn new(simd: S, chain: &'a Chain, frames: usize, columns: usize) -> Self {
        let vector = |skips: &[bool]| {
            Vector::<S, F>::from_fn(simd, |lane| F::from(skips.get(lane) == Some(&true)))
        };
        let skips: Vec<_> = chain.skips.chunks(lanes::<S, F>()).map(vector).collect();
        let zero = splat::<S, F>(simd, 0.0);
        Self {
            simd,
            chain,
            frames,
            columns,
            // The last slot's token is not on any path, so it may read any column.
            token_columns: Indices::new([&chain.token_columns[..], &[0]].concat()),
            posteriors: vec![Slots { blank: zero, token: zero }; skips.len()],
            skips,
            support: 0..0,
        }
    }

    /// The vectors that can lie on a path at `frame`, since a path moves at most one slot in a
    /// frame. Those below keep stale values, which never affect a state on a path.
    #[inline(always)]
    fn band(&self, frame: usize) -> Range<usize> {
        let tokens = self.chain.token_columns.len();
        let highest = tokens.min(frame);
        let lowest = (tokens + frame).saturating_sub(self.frames).min(highest);
        lowest / lanes::<S, F>()..highest / lanes::<S, F>() + 1
    }

    /// Moves the posteriors back by a frame.
    #[inline(always)]
    fn propagate_back(&mut self, record: &[F]) {
        let (simd, lanes) = (self.simd, lanes::<S, F>());
        let zero = splat::<S, F>(simd, 0.0);
        let Range { mut start, mut end } = self.support;
        let mut above = zero;
        for index in (start..end).rev() {
            let splits = &record[2 * index * lanes..][..2 * lanes];
            let Slots { blank, token } = self.posteriors[index];
            let (entered, stayed) = Split::<S, F>(load(simd, splits, lanes)).divide(token);
            let skips = self.skips[index].simd_gt(zero);
            let either = blank + skips.select(entered, zero);
            let (from_blank, from_token) = Split::<S, F>(load(simd, splits, 0)).divide(either);
            self.posteriors[index] = Slots {
                blank: from_blank + skips.select(zero, entered),
                token: stayed + shift_down(from_token, above),
            };
            above = from_token;
        }
        if start > 0 && above[0] > F::default() {
            start -= 1;
            self.posteriors[start].token = shift_down(zero, above);
        }
        while start < end && self.is_zero(end - 1) {
            end -= 1;
        }
        while start < end && self.is_zero(start) {
            start += 1;
        }
        self.support = start..end;
    }

    #[inline(always)]
    fn is_zero(&self, index: usize) -> bool {
        let Slots { blank, token } = self.posteriors[index];
        (blank + token).simd_eq(F::default()).all_true()
    }
}

impl<S: Simd, F: Real> Trellis<F> for ChainTrellis<'_, S, F> {
    type Alpha = Vec<Slots<Scaled<S, F>>>;

    fn start(&mut self) -> Self::Alpha {
        let zero = Scaled::<S, F>::zero(self.simd);
        let mut alpha = vec![Slots { blank: zero, token: zero }; self.skips.len()];
        alpha[0].blank.exponent[0] = F::default();
        alpha
    }

    fn alpha_len(&self) -> usize {
        2 * self.record_len()
    }

    #[inline(always)]
    fn record_len(&self) -> usize {
        2 * self.skips.len() * lanes::<S, F>()
    }

    #[inline(always)]
    fn forward(
        &mut self,
        alpha: &mut Self::Alpha,
        frame: usize,
        probabilities: ScaledSlice<'_, F>,
        record: &mut [F],
    ) {
        let (simd, lanes, band) = (self.simd, lanes::<S, F>(), self.band(frame));
        let (zero, loops) = (Scaled::zero(simd), self.chain.loops);
        let blank_probability = probabilities.splat(simd, self.chain.blank_column as usize);
        let mut below = if band.start > 0 { alpha[band.start - 1].token } else { zero };
        let records = record[2 * band.start * lanes..].chunks_exact_mut(2 * lanes);
        let vectors = alpha[band.clone()].iter_mut().zip(&self.skips[band.clone()]).zip(records);
        for (index, ((slots, &skips), splits)) in band.zip(vectors) {
            let Slots { blank, token } = *slots;
            let (either, blank_split) = blank.plus(token.shifted_up(below));
            below = token;
            let entering = either.or_else(blank, skips);
            let (token, token_split) = entering.plus(if loops { token } else { zero });
            store::<S, F>(blank_split.0, splits, 0);
            store::<S, F>(token_split.0, splits, lanes);

            let blank = either.times(blank_probability);
            let token = token.times(probabilities.gather(simd, &self.token_columns, index * lanes));
            *slots = match frame % NORMALIZE_EVERY {
                0 => Slots { blank: blank.normalized(), token: token.normalized() },
                _ => Slots { blank, token },
            };
        }
    }

    /// An extra frame with a blank probability of 1 collects all complete paths in the last blank
    /// state.
    #[inline(always)]
    fn finish(&mut self, alpha: &Self::Alpha) -> f64 {
        let mut blank_frame = ScaledVec::zeros(self.columns);
        blank_frame.set_log(self.chain.blank_column as usize, 0.0);
        let (mut alpha, mut record) = (alpha.clone(), vec![F::default(); self.record_len()]);
        self.forward(&mut alpha, self.frames, blank_frame.view(), &mut record);

        let tokens = self.chain.token_columns.len();
        let (index, lane) = (tokens / lanes::<S, F>(), tokens % lanes::<S, F>());
        self.posteriors[index].blank[lane] = F::of(1.0);
        self.support = index..index + 1;
        self.propagate_back(&record);
        alpha[index].blank.log(lane)
    }

    #[inline(always)]
    fn backward(&mut self, record: &[F], posteriors: &mut [F]) {
        let mut blanks = splat::<S, F>(self.simd, 0.0);
        for index in self.support.clone() {
            let Slots { blank, token } = &self.posteriors[index];
            blanks += *blank;
            let columns = &self.token_columns.as_slice()[index * lanes::<S, F>()..];
            for (&column, &posterior) in columns[..lanes::<S, F>()].iter().zip(token.as_slice()) {
                posteriors[column as usize] += posterior;
            }
        }
        posteriors[self.chain.blank_column as usize] += blanks.reduce_sum();
        self.propagate_back(record);
    }
}
