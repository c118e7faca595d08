//! SIMD arithmetic on extended-range probabilities, each a mantissa with a separate exponent.
//!
//! Log-domain `f32` loses a digit each time the length grows tenfold, and the usual per-frame
//! scaling lets states underflow that become important later. A mantissa keeps all its bits at any
//! magnitude, and a sum needs no `exp` or `log`.
//!
//! The exponent is an integer stored in a float, and minus infinity stands for zero. So a mantissa
//! is always positive, and nothing here makes a NaN.

use std::f64::consts::{LN_2, LOG2_E};
use std::ops::{Deref, DerefMut, Range};

use fearless_simd::prelude::*;

use super::float::Real;
use super::gather::Indices;
use super::vector::{Vector, at_least, load, shift_up, splat, store};

/// Adding this to a small integer leaves that integer, plus the exponent bias, in the lowest bits.
#[inline(always)]
fn biased_magic<F: Real>() -> f64 {
    (1_u64 << F::FRACTION_BITS) as f64 + f64::from(F::EXPONENT_BIAS)
}

/// Two to a whole power that is not positive. NaN counts as a negligible power.
#[inline(always)]
fn power_of_two<S: Simd, F: Real>(power: Vector<S, F>) -> Vector<S, F> {
    let floor = splat::<S, F>(power.token(), F::NEGLIGIBLE_EXPONENT);
    let biased = at_least(power, floor) + F::of(biased_magic::<F>());
    Vector::<S, F>::from_bits(biased.to_bits() << F::FRACTION_BITS)
}

/// e to the power of a number within ±ln(2)/2.
#[inline(always)]
fn exp_near_zero<S: Simd, F: Real>(power: Vector<S, F>) -> Vector<S, F> {
    let mut sum = splat::<S, F>(power.token(), INVERSE_FACTORIALS[F::EXP_DEGREE]);
    for degree in (0..F::EXP_DEGREE).rev() {
        sum = sum.mul_add(power, F::of(INVERSE_FACTORIALS[degree]));
    }
    sum
}

const INVERSE_FACTORIALS: [f64; 14] = {
    let mut terms = [1.0; 14];
    let mut degree = 1;
    while degree < terms.len() {
        terms[degree] = terms[degree - 1] / degree as f64;
        degree += 1;
    }
    terms
};

#[derive(Clone, Copy)]
pub(crate) struct Scaled<S: Simd, F: Real> {
    pub(crate) mantissa: Vector<S, F>,
    pub(crate) exponent: Vector<S, F>,
}

impl<S: Simd, F: Real> Scaled<S, F> {
    #[inline(always)]
    pub(crate) fn zero(simd: S) -> Self {
        Self {
            mantissa: splat::<S, F>(simd, 1.0),
            exponent: splat::<S, F>(simd, f64::NEG_INFINITY),
        }
    }

    /// e to the power of `log + correction`, where the correction is tiny.
    #[inline(always)]
    pub(crate) fn exp(log: Vector<S, F>, correction: Vector<S, F>) -> Self {
        let exponent = (log * F::of(LOG2_E)).round_ties_even();
        let rest = exponent.mul_add(F::of(-F::LN_2_PARTS.0), log);
        let rest = exponent.mul_add(F::of(-F::LN_2_PARTS.1), rest) + correction;
        // Only a log that is infinite, or too large to have a fraction, needs these bounds.
        let rest = at_least(rest, splat::<S, F>(log.token(), -0.5)).min(F::of(0.5));
        Self { mantissa: exp_near_zero::<S, F>(rest), exponent }
    }

    /// The sum, and the fraction that each term contributes.
    #[inline(always)]
    pub(crate) fn plus(self, other: Self) -> (Self, Split<S, F>) {
        let lead = self.exponent - other.exponent;
        let trails = lead.simd_lt(F::of(0.0));
        let minor =
            trails.select(self.mantissa, other.mantissa) * power_of_two::<S, F>(-lead.abs());
        let mantissa = trails.select(other.mantissa, self.mantissa) + minor;
        let sum = Self { mantissa, exponent: self.exponent.max(other.exponent) };
        (sum, Split((minor / mantissa).copysign(lead)))
    }

    #[inline(always)]
    pub(crate) fn times(self, other: Self) -> Self {
        Self { mantissa: self.mantissa * other.mantissa, exponent: self.exponent + other.exponent }
    }

    /// The same value with a mantissa from 1 to 2.
    #[inline(always)]
    pub(crate) fn normalized(self) -> Self {
        let simd = self.mantissa.token();
        let bits = self.mantissa.to_bits();
        let magic = splat::<S, F>(simd, (1_u64 << F::FRACTION_BITS) as f64).to_bits();
        let biased = Vector::<S, F>::from_bits(bits >> F::FRACTION_BITS | magic);
        let fraction = bits & !splat::<S, F>(simd, f64::INFINITY).to_bits();
        Self {
            mantissa: Vector::<S, F>::from_bits(fraction | splat::<S, F>(simd, 1.0).to_bits()),
            exponent: self.exponent + (biased - F::of(biased_magic::<F>())),
        }
    }

    /// This where `choice` is positive, and `other` elsewhere.
    #[inline(always)]
    pub(crate) fn or_else(self, other: Self, choice: Vector<S, F>) -> Self {
        let mask = choice.simd_gt(F::of(0.0));
        Self {
            mantissa: mask.select(self.mantissa, other.mantissa),
            exponent: mask.select(self.exponent, other.exponent),
        }
    }

    /// The lanes moved up by one, after the last lane of `below`.
    #[inline(always)]
    pub(crate) fn shifted_up(self, below: Self) -> Self {
        Self {
            mantissa: shift_up(below.mantissa, self.mantissa),
            exponent: shift_up(below.exponent, self.exponent),
        }
    }

    /// The plain value divided by two to the power of `exponent`, which is at least its own. Zero
    /// comes out as a negligible number.
    #[inline(always)]
    pub(crate) fn relative_to(self, exponent: Vector<S, F>) -> Vector<S, F> {
        self.mantissa * power_of_two::<S, F>(self.exponent - exponent)
    }

    pub(crate) fn log(self, lane: usize) -> f64 {
        join_log(self.mantissa[lane], self.exponent[lane])
    }
}

/// The contributions of two terms to their sum, stored as the fraction of the term with the lower
/// exponent. It is negative if that is the first term. So a small fraction keeps its precision,
/// whichever term it belongs to.
#[derive(Clone, Copy)]
pub(crate) struct Split<S: Simd, F: Real>(pub(crate) Vector<S, F>);

impl<S: Simd, F: Real> Split<S, F> {
    /// Divides the posterior of the sum between the terms. A negligible part becomes zero.
    #[inline(always)]
    pub(crate) fn divide(self, posterior: Vector<S, F>) -> (Vector<S, F>, Vector<S, F>) {
        let minor = posterior * self.0.abs();
        let (minor, major) = (flush::<S, F>(minor), flush::<S, F>(posterior - minor));
        let first_trails = self.0.simd_lt(F::of(0.0));
        (first_trails.select(minor, major), first_trails.select(major, minor))
    }
}

/// A negligible posterior becomes zero.
#[inline(always)]
pub(crate) fn flush<S: Simd, F: Real>(posterior: Vector<S, F>) -> Vector<S, F> {
    let counts = posterior.simd_gt(F::of(F::NEGLIGIBLE_POSTERIOR));
    counts.select(posterior, splat::<S, F>(posterior.token(), 0.0))
}

/// The mantissa and the exponent of e to the power of `log`.
pub(crate) fn split_log(log: f64) -> (f64, f64) {
    let exponent = (log * LOG2_E).round();
    let (high, low) = f64::LN_2_PARTS;
    let rest = log - exponent * high - exponent * low;
    (if rest.abs() < 0.5 { rest.exp() } else { 1.0 }, exponent)
}

fn join_log<F: Real>(mantissa: F, exponent: F) -> f64 {
    mantissa.wide().ln() + exponent.wide() * LN_2
}

/// Scaled numbers in memory, which may be owned or borrowed.
#[derive(Clone, Copy)]
pub(crate) struct ScaledArray<Memory> {
    mantissas: Memory,
    exponents: Memory,
}

pub(crate) type ScaledVec<F> = ScaledArray<Vec<F>>;
pub(crate) type ScaledSlice<'a, F> = ScaledArray<&'a [F]>;

impl<F: Real> ScaledVec<F> {
    pub(crate) fn zeros(len: usize) -> Self {
        Self { mantissas: vec![F::of(1.0); len], exponents: vec![F::of(f64::NEG_INFINITY); len] }
    }
}

impl<'a, F: Real> ScaledSlice<'a, F> {
    /// Views `numbers` as mantissas, and then as many exponents.
    #[inline(always)]
    pub(crate) fn within(numbers: &'a [F]) -> Self {
        let (mantissas, exponents) = numbers.split_at(numbers.len() / 2);
        Self { mantissas, exponents: &exponents[..mantissas.len()] }
    }
}

impl<'a, F: Real> ScaledArray<&'a mut [F]> {
    /// Views `numbers` as mantissas, and then as many exponents.
    #[inline(always)]
    pub(crate) fn within_mut(numbers: &'a mut [F]) -> Self {
        let (mantissas, exponents) = numbers.split_at_mut(numbers.len() / 2);
        Self { exponents: &mut exponents[..mantissas.len()], mantissas }
    }
}

impl<F: Real, Memory: Deref<Target = [F]>> ScaledArray<Memory> {
    #[inline(always)]
    pub(crate) fn len(&self) -> usize {
        self.exponents.len()
    }

    /// A loop over a view keeps its addresses in registers, and checks one length for both arrays.
    #[inline(always)]
    pub(crate) fn view(&self) -> ScaledSlice<'_, F> {
        self.slice(0..self.len())
    }

    #[inline(always)]
    pub(crate) fn slice(&self, range: Range<usize>) -> ScaledSlice<'_, F> {
        ScaledArray { mantissas: &self.mantissas[range.clone()], exponents: &self.exponents[range] }
    }

    pub(crate) fn log(&self, at: usize) -> f64 {
        join_log(self.mantissas[at], self.exponents[at])
    }

    #[inline(always)]
    pub(crate) fn splat<S: Simd>(&self, simd: S, at: usize) -> Scaled<S, F> {
        Scaled {
            mantissa: Vector::<S, F>::splat(simd, self.mantissas[at]),
            exponent: Vector::<S, F>::splat(simd, self.exponents[at]),
        }
    }

    #[inline(always)]
    pub(crate) fn load<S: Simd>(&self, simd: S, at: usize) -> Scaled<S, F> {
        Scaled {
            mantissa: load(simd, &self.mantissas, at),
            exponent: load(simd, &self.exponents, at),
        }
    }

    /// The numbers at the indices from `at` on.
    #[inline(always)]
    pub(crate) fn gather<S: Simd>(&self, simd: S, indices: &Indices, at: usize) -> Scaled<S, F> {
        Scaled {
            mantissa: indices.gather(simd, &self.mantissas, at),
            exponent: indices.gather(simd, &self.exponents, at),
        }
    }
}

impl<F: Real, Memory: DerefMut<Target = [F]>> ScaledArray<Memory> {
    #[inline(always)]
    pub(crate) fn view_mut(&mut self) -> ScaledArray<&mut [F]> {
        let len = self.len();
        ScaledArray { mantissas: &mut self.mantissas[..len], exponents: &mut self.exponents[..len] }
    }

    pub(crate) fn set_log(&mut self, at: usize, log: f64) {
        let is_plain = log == 0.0 || log == f64::NEG_INFINITY;
        let (mantissa, exponent) = if is_plain { (1.0, log) } else { split_log(log) };
        (self.mantissas[at], self.exponents[at]) = (F::of(mantissa), F::of(exponent));
    }

    #[inline(always)]
    pub(crate) fn copy_from(&mut self, source: ScaledSlice<'_, F>) {
        self.mantissas.copy_from_slice(source.mantissas);
        self.exponents.copy_from_slice(source.exponents);
    }

    #[inline(always)]
    pub(crate) fn copy_within(&mut self, range: Range<usize>, to: usize) {
        self.mantissas.copy_within(range.clone(), to);
        self.exponents.copy_within(range, to);
    }

    #[inline(always)]
    pub(crate) fn store<S: Simd>(&mut self, at: usize, value: Scaled<S, F>) {
        store::<S, F>(value.mantissa, &mut self.mantissas, at);
        store::<S, F>(value.exponent, &mut self.exponents, at);
    }
}

/// The log of a sum, from the logs of its terms.
pub(crate) fn log_sum(logs: impl Iterator<Item = f64> + Clone) -> f64 {
    match logs.clone().fold(f64::NEG_INFINITY, f64::max) {
        f64::NEG_INFINITY => f64::NEG_INFINITY,
        largest => largest + logs.map(|log| (log - largest).exp()).sum::<f64>().ln(),
    }
}
