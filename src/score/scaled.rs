//! Probabilities as a mantissa with an exponent of its own, a vector at a time.
//!
//! Logs in `f32` lose a digit for each tenfold in length, and one scale for a whole frame lets the
//! states that matter later underflow now. A mantissa keeps all its bits at any size, and a sum needs
//! no `exp` or `log`.
//!
//! The exponent is a whole number in a float, and minus infinity stands for zero. So a mantissa is
//! always positive, and nothing here makes a NaN.
//!
//! Everything is inlined into its caller, which `dispatch!` compiles for each instruction set.

use std::f64::consts::{LN_2, LOG2_E};
use std::ops::Range;

use fearless_simd::prelude::*;

use super::float::Real;

/// The most lanes of any instruction set. Rows are padded to this.
pub(super) const MAX_LANES: usize = 16;

pub(super) type Vector<S, F> = <F as SimdFloatElement>::Native<S>;

pub(super) fn padded(len: usize) -> usize {
    len.next_multiple_of(MAX_LANES)
}

#[inline(always)]
pub(super) fn lanes<S: Simd, F: Real>() -> usize {
    Vector::<S, F>::LEN
}

#[inline(always)]
pub(super) fn splat<S: Simd, F: Real>(simd: S, value: f64) -> Vector<S, F> {
    Vector::<S, F>::splat(simd, F::of(value))
}

#[inline(always)]
pub(super) fn load<S: Simd, F: Real>(simd: S, values: &[F], at: usize) -> Vector<S, F> {
    Vector::<S, F>::from_slice(simd, &values[at..at + lanes::<S, F>()])
}

#[inline(always)]
pub(super) fn store<S: Simd, F: Real>(vector: Vector<S, F>, values: &mut [F], at: usize) {
    vector.store_slice(&mut values[at..at + lanes::<S, F>()]);
}

/// The larger of the two, or `floor` if `value` is NaN.
#[inline(always)]
fn at_least<S: Simd, F: Real>(value: Vector<S, F>, floor: f64) -> Vector<S, F> {
    let floor = splat::<S, F>(value.token(), floor);
    value.simd_gt(floor).select(value, floor)
}

/// Added to a small whole number, this leaves it in the lowest bits with an exponent's bias.
#[inline(always)]
fn biased_magic<F: Real>() -> f64 {
    (1_u64 << F::FRACTION_BITS) as f64 + f64::from(F::EXPONENT_BIAS)
}

/// Two to a whole power that is not positive. NaN counts as a negligible power.
#[inline(always)]
fn power_of_two<S: Simd, F: Real>(power: Vector<S, F>) -> Vector<S, F> {
    let biased = at_least::<S, F>(power, F::NEGLIGIBLE_EXPONENT) + F::of(biased_magic::<F>());
    Vector::<S, F>::from_bits(biased.to_bits() << F::FRACTION_BITS)
}

#[derive(Clone, Copy)]
pub(super) struct Scaled<S: Simd, F: Real> {
    mantissa: Vector<S, F>,
    pub(super) exponent: Vector<S, F>,
}

impl<S: Simd, F: Real> Scaled<S, F> {
    #[inline(always)]
    pub(super) fn zero(simd: S) -> Self {
        Self {
            mantissa: splat::<S, F>(simd, 1.0),
            exponent: splat::<S, F>(simd, f64::NEG_INFINITY),
        }
    }

    /// e to the power of `log + correction`, where the correction is tiny.
    #[inline(always)]
    pub(super) fn exp(log: Vector<S, F>, correction: Vector<S, F>) -> Self {
        let simd = log.token();
        let exponent = (log * F::of(LOG2_E)).round_ties_even();
        let rest = exponent.mul_add(F::of(-F::LN_2_PARTS.0), log);
        let rest = exponent.mul_add(F::of(-F::LN_2_PARTS.1), rest) + correction;
        // Only a log that is infinite, or too large to have a fraction, needs these bounds.
        let rest = at_least::<S, F>(rest, -0.5).min(F::of(0.5));
        let mut mantissa = splat::<S, F>(simd, INVERSE_FACTORIALS[F::EXP_DEGREE]);
        for degree in (0..F::EXP_DEGREE).rev() {
            mantissa = mantissa.mul_add(rest, F::of(INVERSE_FACTORIALS[degree]));
        }
        Self { mantissa, exponent }
    }

    #[inline(always)]
    pub(super) fn plus(self, other: Self) -> Self {
        let exponent = self.exponent.max(other.exponent);
        let own = self.mantissa * power_of_two::<S, F>(self.exponent - exponent);
        let mantissa = other.mantissa.mul_add(power_of_two::<S, F>(other.exponent - exponent), own);
        Self { mantissa, exponent }
    }

    #[inline(always)]
    pub(super) fn times(self, other: Self) -> Self {
        Self { mantissa: self.mantissa * other.mantissa, exponent: self.exponent + other.exponent }
    }

    /// The same value with a mantissa from 1 to 2.
    #[inline(always)]
    pub(super) fn normalized(self) -> Self {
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
    pub(super) fn or_else(self, other: Self, choice: Vector<S, F>) -> Self {
        let mask = choice.simd_gt(F::of(0.0));
        Self {
            mantissa: mask.select(self.mantissa, other.mantissa),
            exponent: mask.select(self.exponent, other.exponent),
        }
    }

    /// The plain value over two to the power of `exponent`, which is at least its own.
    #[inline(always)]
    pub(super) fn relative_to(self, exponent: F) -> Vector<S, F> {
        let power = self.exponent - exponent;
        let counts = power.simd_gt(F::of(F::NEGLIGIBLE_EXPONENT));
        counts
            .select(self.mantissa * power_of_two::<S, F>(power), splat::<S, F>(power.token(), 0.0))
    }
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

/// The mantissa and the exponent of e to the power of `log`.
pub(super) fn split_log(log: f64) -> (f64, f64) {
    let exponent = (log * LOG2_E).round();
    let (high, low) = f64::LN_2_PARTS;
    let rest = log - exponent * high - exponent * low;
    (if rest.abs() < 0.5 { rest.exp() } else { 1.0 }, exponent)
}

/// Scaled numbers in memory.
#[derive(Clone, Default)]
pub(super) struct ScaledArray<F> {
    mantissas: Vec<F>,
    exponents: Vec<F>,
}

impl<F: Real> ScaledArray<F> {
    pub(super) fn zeros(len: usize) -> Self {
        let mut array = Self::default();
        array.grow_to(len);
        array
    }

    pub(super) fn len(&self) -> usize {
        self.exponents.len()
    }

    /// Any new numbers are zero.
    pub(super) fn grow_to(&mut self, len: usize) {
        let len = len.max(self.len());
        self.mantissas.resize(len, F::of(1.0));
        self.exponents.resize(len, F::of(f64::NEG_INFINITY));
    }

    pub(super) fn set_log(&mut self, at: usize, log: f64) {
        let (mantissa, exponent) = if log == 0.0 { (1.0, 0.0) } else { split_log(log) };
        (self.mantissas[at], self.exponents[at]) = (F::of(mantissa), F::of(exponent));
    }

    #[inline(always)]
    pub(super) fn clear(&mut self, at: usize) {
        (self.mantissas[at], self.exponents[at]) = (F::of(1.0), F::of(f64::NEG_INFINITY));
    }

    pub(super) fn log(&self, at: usize) -> f64 {
        self.mantissas[at].wide().ln() + self.exponents[at].wide() * LN_2
    }

    #[inline(always)]
    pub(super) fn copy_from(&mut self, at: usize, source: &Self, range: Range<usize>) {
        let to = at..at + range.len();
        self.mantissas[to.clone()].copy_from_slice(&source.mantissas[range.clone()]);
        self.exponents[to].copy_from_slice(&source.exponents[range]);
    }

    #[inline(always)]
    pub(super) fn copy_within(&mut self, at: usize, range: Range<usize>) {
        self.mantissas.copy_within(range.clone(), at);
        self.exponents.copy_within(range, at);
    }

    pub(super) fn copy_of(&self, range: Range<usize>) -> Self {
        Self {
            mantissas: self.mantissas[range.clone()].into(),
            exponents: self.exponents[range].into(),
        }
    }

    /// Fills this from `at` on with the numbers of `source` at `offset + index`.
    ///
    /// It is kept from being vectorised: plain loads beat the gather instructions.
    #[inline(never)]
    pub(super) fn gather(&mut self, at: usize, source: &Self, offset: usize, indices: &[u32]) {
        let exponents = &source.exponents[offset..];
        let mantissas = &source.mantissas[offset..][..exponents.len()];
        let slots = self.mantissas[at..].iter_mut().zip(&mut self.exponents[at..]);
        for ((mantissa, exponent), &index) in slots.zip(indices) {
            (*mantissa, *exponent) = (mantissas[index as usize], exponents[index as usize]);
        }
    }

    #[inline(always)]
    pub(super) fn splat<S: Simd>(&self, simd: S, at: usize) -> Scaled<S, F> {
        Scaled {
            mantissa: Vector::<S, F>::splat(simd, self.mantissas[at]),
            exponent: Vector::<S, F>::splat(simd, self.exponents[at]),
        }
    }

    #[inline(always)]
    pub(super) fn load<S: Simd>(&self, simd: S, at: usize) -> Scaled<S, F> {
        Scaled {
            mantissa: load(simd, &self.mantissas, at),
            exponent: load(simd, &self.exponents, at),
        }
    }

    #[inline(always)]
    pub(super) fn store<S: Simd>(&mut self, at: usize, value: Scaled<S, F>) {
        store::<S, F>(value.mantissa, &mut self.mantissas, at);
        store::<S, F>(value.exponent, &mut self.exponents, at);
    }
}

/// The log of a sum, from the logs of its terms.
pub(super) fn log_sum(logs: impl Iterator<Item = f64> + Clone) -> f64 {
    match logs.clone().fold(f64::NEG_INFINITY, f64::max) {
        f64::NEG_INFINITY => f64::NEG_INFINITY,
        largest => largest + logs.map(|log| (log - largest).exp()).sum::<f64>().ln(),
    }
}
