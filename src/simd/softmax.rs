//! The maximum and the softmax over all classes of a frame.

use std::f64::consts::{LN_2, LOG2_E, SQRT_2};

use fearless_simd::prelude::*;

use super::float::Real;
use super::scaled::Scaled;
use super::vector::{MAX_LANES, Vector, lanes, load, splat};
use crate::memory::prefetch;

/// Statistics over all classes of a frame.
#[derive(Clone, Copy)]
pub(crate) struct FrameSummary {
    /// The largest score, or NaN if any is NaN or plus infinity.
    pub(crate) peak: f64,
    /// For logits, the log of the sum of `exp(score - peak)`.
    pub(crate) log_sum: f64,
}

impl FrameSummary {
    const INVALID: Self = Self { peak: f64::NAN, log_sum: f64::NAN };

    /// Finds the peak alone.
    #[inline(always)]
    pub(crate) fn of_scores<S: Simd, F: Real>(simd: S, scores: &[F]) -> Self {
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
    pub(crate) fn of_logits<S: Simd, F: Real>(simd: S, logits: &[F], upcoming: *const F) -> Self {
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
    pub(crate) fn write_softmax<S: Simd, F: Real>(
        self,
        simd: S,
        logits: &[F],
        upcoming: *const F,
        weight: F,
        out: &mut [F],
    ) {
        let (peak, scale) = (F::of(self.peak), F::of(weight.wide() * (-self.log_sum).exp()));
        map(
            simd,
            logits,
            upcoming,
            out,
            #[inline(always)]
            |logits| exp::<S, F>(logits - peak) * scale,
        );
    }
}

/// Writes 2^`BOOST` × `exp(logit - peak)`, which reaches that much further down than `exp` does. It
/// also prefetches as many scores from `upcoming`.
#[inline(always)]
pub(crate) fn write_boosted_exps<S: Simd, F: Real, const BOOST: u32>(
    simd: S,
    logits: &[F],
    peak: F,
    upcoming: *const F,
    out: &mut [F],
) {
    map(
        simd,
        logits,
        upcoming,
        out,
        #[inline(always)]
        |logits| boosted_exp::<S, F>(logits - peak, BOOST),
    );
}

/// Writes the log of each value times `scale`. It is rubbish unless that is a positive normal number.
#[inline(always)]
pub(crate) fn write_logs<S: Simd, F: Real>(simd: S, values: &[F], scale: F, out: &mut [F]) {
    map(
        simd,
        values,
        values.as_ptr(),
        out,
        #[inline(always)]
        |values| {
            let number =
                Scaled::<S, F> { mantissa: values * scale, exponent: splat::<S, F>(simd, 0.0) };
            let Scaled { mantissa, exponent } = number.normalized();
            let is_high = mantissa.simd_gt(F::of(SQRT_2));
            let near_one = is_high.select(mantissa * F::of(0.5), mantissa);
            let exponent = is_high.select(exponent + F::of(1.0), exponent);
            exponent.mul_add(F::of(LN_2), ln_1p::<S, F>(near_one - F::of(1.0)))
        },
    );
}

/// Writes the hyperbolic tangent of each value, to within the rounding error of 1.
#[inline(always)]
pub(crate) fn write_tanhs<S: Simd, F: Real>(simd: S, values: &[F], out: &mut [F]) {
    let one = splat::<S, F>(simd, 1.0);
    map(
        simd,
        values,
        values.as_ptr(),
        out,
        #[inline(always)]
        |values| {
            let small = exp::<S, F>(values.abs() * F::of(-2.0));
            let is_number = values.simd_eq(values);
            is_number.select(((one - small) / (one + small)).copysign(values), values)
        },
    );
}

/// The log of one plus a number from -0.5 to 1.
#[inline(always)]
pub(crate) fn ln_1p<S: Simd, F: Real>(small: Vector<S, F>) -> Vector<S, F> {
    // It is 2 atanh(u), whose series gains over 3 bits with each term.
    let u = small / (small + F::of(2.0));
    let mut series = splat::<S, F>(small.token(), 0.0);
    for term in (0..=F::FRACTION_BITS / 3).rev() {
        series = series.mul_add(u * u, F::of(2.0 / f64::from(2 * term + 1)));
    }
    series * u
}

/// Writes a function of each of `values`, and prefetches as many from `upcoming`.
#[inline(always)]
fn map<S: Simd, F: Real>(
    simd: S,
    values: &[F],
    upcoming: *const F,
    out: &mut [F],
    function: impl Fn(Vector<S, F>) -> Vector<S, F>,
) {
    let vectors = values.chunks_exact(lanes::<S, F>());
    let tail = vectors.remainder();
    for (index, (vector, out)) in vectors.zip(out.chunks_exact_mut(lanes::<S, F>())).enumerate() {
        prefetch(upcoming.wrapping_add(index * lanes::<S, F>()));
        function(load(simd, vector, 0)).store_slice(out);
    }
    if !tail.is_empty() {
        let results = function(load_tail(simd, tail));
        out[values.len() - tail.len()..].copy_from_slice(&results.as_slice()[..tail.len()]);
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
pub(crate) fn exp<S: Simd, F: Real>(logs: Vector<S, F>) -> Vector<S, F> {
    boosted_exp::<S, F>(logs, 0)
}

/// Its relative error grows with the log, and is about what the rounding of that log causes.
#[inline(always)]
fn boosted_exp<S: Simd, F: Real>(logs: Vector<S, F>, boost: u32) -> Vector<S, F> {
    let floor = splat::<S, F>(logs.token(), (F::NEGLIGIBLE_EXPONENT - f64::from(boost)) / LOG2_E);
    let (counts, logs) = (logs.simd_gt(floor), logs.max(floor));
    // The sum rounds to a whole number, which its lowest bits hold in two's complement.
    let magic = F::of((3_u64 << (F::FRACTION_BITS - 1)) as f64 + f64::from(boost));
    let rounded = logs.mul_add(F::of(LOG2_E), magic);
    let rest = logs.mul_add(F::of(LOG2_E), -(rounded - magic));
    let mut power = splat::<S, F>(logs.token(), F::EXP2_POLYNOMIAL[0]);
    for &coefficient in &F::EXP2_POLYNOMIAL[1..] {
        power = power.mul_add(rest, F::of(coefficient));
    }
    let bits = power.to_bits() + (rounded.to_bits() << F::FRACTION_BITS);
    counts.select(Vector::<S, F>::from_bits(bits), splat::<S, F>(logs.token(), 0.0))
}
