//! Huge pages and prefetching, for large arrays on which page faults and cache misses would take
//! longer than the computation.

use std::alloc::{GlobalAlloc, Layout, System};

pub(crate) const CACHE_LINE: usize = 64;
#[cfg(target_os = "linux")]
const HUGE_PAGE: usize = 2 << 20;

/// The system's allocator, with huge pages for each large block, as NumPy has them. The command and
/// the Python package use it. It also covers vectors that grow and hash tables, which the library
/// cannot ask for itself.
#[derive(Clone, Copy, Debug)]
pub struct HugePages;

// SAFETY: each call goes to `System` as it is, and the advice changes no contents.
unsafe impl GlobalAlloc for HugePages {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are those that `System` needs.
        unsafe { advised(System.alloc(layout), layout.size()) }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        unsafe { advised(System.alloc_zeroed(layout), layout.size()) }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as above.
        unsafe { advised(System.realloc(block, layout, size), size) }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { System.dealloc(block, layout) }
    }
}

/// # Safety
/// `block` must be null, or a live block of `System`.
#[inline]
#[cfg_attr(not(target_os = "linux"), allow(unused_variables))]
unsafe fn advised(block: *mut u8, size: usize) -> *mut u8 {
    #[cfg(target_os = "linux")]
    if size >= 2 * HUGE_PAGE && !block.is_null() {
        // SAFETY: `System` is `malloc` here, and the advice changes no contents of these pages.
        // It covers the block's whole mapping, since `realloc` would have to copy a split one.
        unsafe {
            let before = block.addr() % libc::sysconf(libc::_SC_PAGESIZE) as usize;
            let length = before + libc::malloc_usable_size(block.cast());
            libc::madvise(block.wrapping_sub(before).cast(), length, libc::MADV_HUGEPAGE);
        }
    }
    block
}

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

/// As `zeroed`, or `None` if memory runs out.
pub fn try_zeroed<T: bytemuck::Zeroable>(len: usize) -> Option<Vec<T>> {
    let mut vector = bytemuck::try_zeroed_vec(len).ok()?;
    ask_for_huge_pages(&mut vector);
    Some(vector)
}

#[cfg(target_os = "linux")]
pub(crate) fn ask_for_huge_pages<T>(memory: &mut [T]) {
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
