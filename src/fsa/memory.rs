//! Room for large results.

use super::FsaError;

/// An empty vector with room for `len` elements, or an error in place of an abort.
pub(crate) fn reserve<T>(len: usize) -> Result<Vec<T>, FsaError> {
    let mut vector = Vec::new();
    let bytes = len.saturating_mul(size_of::<T>());
    vector.try_reserve_exact(len).map_err(|_| FsaError::OutOfMemory { bytes })?;
    #[cfg(target_os = "linux")]
    ask_for_huge_pages(vector.spare_capacity_mut());
    Ok(vector)
}

/// Faulting in 4 KiB pages takes several times as long as filling them.
#[cfg(target_os = "linux")]
fn ask_for_huge_pages<T>(memory: &mut [T]) {
    const HUGE_PAGE: usize = 2 << 20;
    let start = memory.as_mut_ptr().cast::<u8>();
    let skipped = start.align_offset(HUGE_PAGE);
    let length = size_of_val(memory).saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
    if length > 0 {
        // SAFETY: the range lies within `memory`, and the advice changes none of its contents. If
        // it is refused, small pages serve.
        unsafe { libc::madvise(start.add(skipped).cast(), length, libc::MADV_HUGEPAGE) };
    }
}
