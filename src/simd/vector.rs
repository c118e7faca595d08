//! SIMD vectors of the instruction set's native width.
//!
//! Everything is inlined into its caller, which `dispatch!` compiles for each instruction set.

use fearless_simd::prelude::*;

use super::float::Real;

/// The most lanes of any instruction set. Rows are padded to this.
pub(crate) const MAX_LANES: usize = 16;

/// The most vectors that so many lanes take.
pub(crate) const MAX_PARTS: usize = MAX_LANES / 2;

pub(crate) type Vector<S, F> = <F as SimdFloatElement>::Native<S>;

/// Evaluates `$work`, with all that is inlined into it, compiled for the instruction set of
/// `$simd`.
macro_rules! vectorize {
    ($simd:expr, $work:expr) => {
        $simd.vectorize(
            #[inline(always)]
            || $work,
        )
    };
}
pub(crate) use vectorize;

#[inline]
pub(crate) fn padded(len: usize) -> usize {
    len.next_multiple_of(MAX_LANES)
}

#[inline(always)]
pub(crate) const fn lanes<S: Simd, F: Real>() -> usize {
    Vector::<S, F>::LEN
}

#[inline(always)]
pub(crate) fn splat<S: Simd, F: Real>(simd: S, value: f64) -> Vector<S, F> {
    Vector::<S, F>::splat(simd, F::of(value))
}

#[inline(always)]
pub(crate) fn load<S: Simd, F: Real>(simd: S, values: &[F], at: usize) -> Vector<S, F> {
    Vector::<S, F>::from_slice(simd, &values[at..at + lanes::<S, F>()])
}

#[inline(always)]
pub(crate) fn store<S: Simd, F: Real>(vector: Vector<S, F>, values: &mut [F], at: usize) {
    vector.store_slice(&mut values[at..at + lanes::<S, F>()]);
}

/// The larger of the two, or `floor` if `value` is NaN.
#[inline(always)]
pub(crate) fn at_least<S: Simd, V: SimdBase<S>>(value: V, floor: V) -> V {
    // That is what x86's own maximum does, in one instruction.
    let is_x86 = cfg!(target_arch = "x86_64") && !value.token().level().is_fallback();
    if is_x86 { value.max(floor) } else { value.max_precise(floor) }
}

/// The lanes of `vector` moved up by one, after the last lane of `below`.
#[inline(always)]
pub(crate) fn shift_up<S: Simd, V: SimdBase<S>>(below: V, vector: V) -> V {
    match V::LEN {
        2 => below.slide::<1>(vector),
        4 => below.slide::<3>(vector),
        8 => below.slide::<7>(vector),
        _ => below.slide::<{ MAX_LANES - 1 }>(vector),
    }
}

/// The lanes of `vector` moved down by one, before the first lane of `above`.
#[inline(always)]
pub(crate) fn shift_down<S: Simd, V: SimdBase<S>>(vector: V, above: V) -> V {
    vector.slide::<1>(above)
}
