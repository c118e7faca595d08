//! Huge pages and prefetching, for large arrays on which page faults and cache misses would take
//! longer than the computation.

pub(crate) const CACHE_LINE: usize = 64;

/// Prefetches a cache line. Any address is allowed, since it is not dereferenced.
#[inline(always)]
pub(crate) fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has the instruction, and it never faults.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T1>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// A vector of zeros, whose pages are not touched until they are written.
pub(crate) fn zeroed<T: Clone + Default>(len: usize) -> Vec<T> {
    let mut vector = vec![T::default(); len];
    ask_for_huge_pages(&mut vector);
    vector
}

#[cfg(target_os = "linux")]
pub(crate) fn ask_for_huge_pages<T>(memory: &mut [T]) {
    const HUGE_PAGE: usize = 2 << 20;
    let start = memory.as_mut_ptr().cast::<u8>();
    let skipped = start.align_offset(HUGE_PAGE);
    let length = size_of_val(memory).saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
    if length > 0 {
        // SAFETY: the range lies within `memory`, and the advice changes none of its contents. If
        // the kernel refuses, ordinary pages are used.
        unsafe { libc::madvise(start.add(skipped).cast(), length, libc::MADV_HUGEPAGE) };
    }
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn ask_for_huge_pages<T>(_: &mut [T]) {}
