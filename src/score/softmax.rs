//! The maximum and the softmax over all classes of a frame.

use std::f64::consts::LOG2_E;

use fearless_simd::prelude::*;

use super::float::Real;
use super::scaled::{biased_magic, exp_near_zero};
use super::vector::{MAX_LANES, Vector, lanes, load, splat};
use crate::memory::prefetch;

/// Statistics over all classes of a frame.
#[derive(Clone, Copy)]
pub(super) struct FrameSummary {
    /// The largest score, or NaN if any is NaN or plus infinity.
    pub(super) peak: f64,
    /// For logits, the log of the sum of `exp(score - peak)`.
    pub(super) log_sum: f64,
}

impl FrameSummary {
    const INVALID: Self = Self { peak: f64::NAN, log_sum: f64::NAN };

    /// Finds the peak alone.
    #[inline(always)]
    pub(super) fn of_scores<S: Simd, F: Real>(simd: S, scores: &[F]) -> Self {
        let infinity = F::of(f64::INFINITY);
        // Two vectors at a time halve the dependency chain of the maxima.
        let pairs = scores.chunks_exact(2 * lanes::<S, F>());
        let rest = pairs.remainder();
        let (first, second) = rest.split_at(rest.len().min(lanes::<S, F>()));
        let (first, second) = (load_tail(simd, first), load_tail(simd, second));
        let mut peaks = first.max(second);
        let mut valid = first.simd_lt(infinity) & second.simd_lt(infinity);
        for pair in pairs {
            let (first, second) = (load(simd, pair, 0), load(simd, pair, lanes::<S, F>()));
            peaks = peaks.max(first.max(second));
            valid &= first.simd_lt(infinity) & second.simd_lt(infinity);
        }
        match valid.all_true() {
            true => Self { peak: peaks.reduce_max().wide(), log_sum: 0.0 },
            false => Self::INVALID,
        }
    }

    /// Finds the peak and the softmax normaliser. It also prefetches as many scores from
    /// `upcoming`.
    #[inline(always)]
    pub(super) fn of_logits<S: Simd, F: Real>(simd: S, logits: &[F], upcoming: *const F) -> Self {
        let Self { peak, .. } = Self::of_scores(simd, logits);
        // Logits that are all minus infinity have no softmax.
        if !peak.is_finite() {
            return Self::INVALID;
        }
        // The peak's own term of 1 is summed separately. Adding to it would round away the small
        // terms of a confident frame.
        let (zero, one) = (splat::<S, F>(simd, 0.0), splat::<S, F>(simd, 1.0));
        let (mut ties, mut others) = (zero, zero);
        let vectors = logits.chunks_exact(lanes::<S, F>());
        let tail = vectors.remainder();
        let mut add = {
            #[inline(always)]
            |logits: Vector<S, F>| {
                let logs = logits - F::of(peak);
                let is_peak = logs.simd_eq(zero);
                ties += is_peak.select(one, zero);
                others += is_peak.select(zero, exp::<S, F>(logs));
            }
        };
        for (index, vector) in vectors.enumerate() {
            prefetch(upcoming.wrapping_add(index * lanes::<S, F>()));
            add(load(simd, vector, 0));
        }
        if !tail.is_empty() {
            add(load_tail(simd, tail));
        }
        let beyond_one = ties.reduce_sum().wide() - 1.0 + others.reduce_sum().wide();
        Self { peak, log_sum: beyond_one.ln_1p() }
    }

    /// Writes the softmax of the frame's `logits`, times `weight`. It also prefetches as many
    /// scores from `upcoming`.
    #[inline(always)]
    pub(super) fn write_softmax<S: Simd, F: Real>(
        self,
        simd: S,
        logits: &[F],
        upcoming: *const F,
        weight: F,
        out: &mut [F],
    ) {
        let (peak, scale) = (F::of(self.peak), F::of(weight.wide() * (-self.log_sum).exp()));
        let vectors = logits.chunks_exact(lanes::<S, F>());
        let tail = vectors.remainder();
        for (index, (vector, out)) in vectors.zip(out.chunks_exact_mut(lanes::<S, F>())).enumerate()
        {
            prefetch(upcoming.wrapping_add(index * lanes::<S, F>()));
            (exp::<S, F>(load(simd, vector, 0) - peak) * scale).store_slice(out);
        }
        if !tail.is_empty() {
            let softmax = exp::<S, F>(load_tail(simd, tail) - peak) * scale;
            out[logits.len() - tail.len()..].copy_from_slice(&softmax.as_slice()[..tail.len()]);
        }
    }
}

/// The last scores of a frame, which need not fill a vector, padded with minus infinity.
#[inline(always)]
fn load_tail<S: Simd, F: Real>(simd: S, tail: &[F]) -> Vector<S, F> {
    if tail.is_empty() {
        return splat::<S, F>(simd, f64::NEG_INFINITY);
    }
    let mut padded = [F::of(f64::NEG_INFINITY); MAX_LANES];
    padded[..tail.len()].copy_from_slice(tail);
    load(simd, &padded, 0)
}

/// `exp` of logs that are not positive. A negligible result is zero.
#[inline(always)]
pub(super) fn exp<S: Simd, F: Real>(logs: Vector<S, F>) -> Vector<S, F> {
    let floor = splat::<S, F>(logs.token(), F::NEGLIGIBLE_EXPONENT / LOG2_E);
    let (counts, logs) = (logs.simd_gt(floor), logs.max(floor));
    // The sum rounds to a whole number, and its lowest bits are those of the result's exponent.
    let magic = F::of(biased_magic::<F>());
    let biased = logs.mul_add(F::of(LOG2_E), magic);
    let exponent = biased - magic;
    let rest = exponent.mul_add(F::of(-F::LN_2_PARTS.0), logs);
    let rest = exponent.mul_add(F::of(-F::LN_2_PARTS.1), rest);
    let power = Vector::<S, F>::from_bits(biased.to_bits() << F::FRACTION_BITS);
    counts.select(exp_near_zero::<S, F>(rest) * power, splat::<S, F>(logs.token(), 0.0))
}
