//! Writing an array that is too large for the caches.
//!
//! A plain store first reads its cache line from memory. A non-temporal store does not, and so
//! takes half the time.

use std::arch::x86_64::{__m256i, _mm_sfence, _mm256_loadu_si256, _mm256_stream_si256};

use fearless_simd::prelude::*;
use fearless_simd::x86::Avx2;

use super::float::Real;
use super::vector::vectorize;

/// A smaller array may still be in the cache when it is read.
pub(crate) const MIN_BYTES: usize = 16 << 20;

/// A block of this size stays in the L1 cache.
pub(crate) const BLOCK_BYTES: usize = 16 << 10;

/// Fills `out` with blocks, which `make` writes in the cache, given their index.
pub(crate) fn fill<F: Real>(
    avx2: Avx2,
    out: &mut [F],
    block_len: usize,
    mut make: impl FnMut(usize, &mut [F]),
) {
    let _fence = FenceOnDrop;
    let mut block = vec![F::default(); block_len];
    for (index, out) in out.chunks_mut(block_len).enumerate() {
        let block = &mut block[..out.len()];
        make(index, block);
        // SAFETY: `out` is borrowed until after the fence, and this part is not touched again.
        vectorize!(avx2, unsafe { copy(avx2, block, out) });
    }
}

/// The vectors of a cache line.
#[repr(C, align(64))]
struct Line([__m256i; 2]);

/// # Safety
///
/// This thread must fence its stores before anything else touches `out`.
#[inline(always)]
unsafe fn copy<F: Real>(_proof: Avx2, numbers: &[F], out: &mut [F]) {
    // SAFETY: `F` is `f32` or `f64`, and any bit pattern is valid both for those and for `Line`.
    let (head, lines, tail) = unsafe { out.align_to_mut::<Line>() };
    let (first, others) = numbers.split_at(head.len());
    let (middle, last) = others.split_at(others.len() - tail.len());
    head.copy_from_slice(first);
    for (line, numbers) in
        lines.iter_mut().zip(middle.chunks_exact(size_of::<Line>() / size_of::<F>()))
    {
        for (index, vector) in line.0.iter_mut().enumerate() {
            // SAFETY: the `Avx2` token proves that the instructions exist, `numbers` is a line
            // long, and the caller fences the store.
            unsafe {
                let source = numbers.as_ptr().cast::<__m256i>().add(index);
                _mm256_stream_si256(vector, _mm256_loadu_si256(source));
            }
        }
    }
    tail.copy_from_slice(last);
}

struct FenceOnDrop;

impl Drop for FenceOnDrop {
    fn drop(&mut self) {
        // SAFETY: every x86-64 processor has the instruction.
        unsafe { _mm_sfence() };
    }
}
