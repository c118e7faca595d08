//! SIMD gathers at indices that are known in advance.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::float::Real;
use super::vector::{MAX_LANES, Vector, lanes, load, padded};

/// Indices into a table, padded with zeros to a whole number of vectors.
pub(crate) struct Indices {
    values: Vec<u32>,
    /// An exclusive upper bound on the indices, so that one bounds check covers them all.
    bound: usize,
    /// Byte indices for a shuffle, if every index is within two vectors of 16 `f32`.
    bytes: Option<Vec<u8>>,
}

impl Indices {
    pub(crate) fn new(mut values: Vec<u32>) -> Self {
        values.resize(padded(values.len()), 0);
        let bound = values.iter().max().map_or(0, |&last| last as usize + 1);
        let bytes_of = |&index: &u32| [0, 1, 2, 3].map(|byte| 4 * index as u8 + byte);
        let bytes = (bound <= 2 * MAX_LANES).then(|| values.iter().flat_map(bytes_of).collect());
        Self { values, bound, bytes }
    }

    #[inline]
    pub(crate) fn as_slice(&self) -> &[u32] {
        &self.values
    }

    /// The entries of `table` at each run of `N` indices within `range`.
    #[inline(always)]
    pub(crate) fn runs<F: Copy, const N: usize>(
        &self,
        table: &[F],
        range: Range<usize>,
    ) -> impl DoubleEndedIterator<Item = [F; N]> + ExactSizeIterator {
        let table = &table[..self.bound];
        self.values[range].as_chunks::<N>().0.iter().map(
            #[inline(always)]
            // SAFETY: every index is below `bound`, which is the table's length.
            |indices| indices.map(|index| unsafe { *table.get_unchecked(index as usize) }),
        )
    }

    /// The entries of `table` at the indices from `at` on.
    #[inline(always)]
    pub(crate) fn gather<S: Simd, F: Real>(&self, simd: S, table: &[F], at: usize) -> Vector<S, F> {
        // With AVX-512, a small alphabet fits two registers, and one instruction picks from both.
        if const { lanes::<S, F>() == MAX_LANES }
            && let Some(bytes) = &self.bytes
            && table.len() >= padded(self.bound)
        {
            let bytes = <Vector<S, F> as SimdBase<S>>::ByteVector::from_slice(
                simd,
                &bytes[4 * at..][..4 * MAX_LANES],
            );
            let high = load(simd, table, padded(self.bound) - MAX_LANES);
            return load(simd, table, 0).concat_swizzle_dyn(high, bytes);
        }
        let indices = &self.values[at..at + lanes::<S, F>()];
        let table = &table[..self.bound];
        Vector::<S, F>::from_fn(
            simd,
            #[inline(always)]
            // SAFETY: every index is below `bound`, which is the table's length.
            |lane| unsafe { *table.get_unchecked(indices[lane] as usize) },
        )
    }
}
