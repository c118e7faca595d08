//! Fallible allocation of the arrays of a batch.

use super::FsaError;
use crate::memory::{ask_for_huge_pages, try_zeroed};

/// An empty vector with capacity for `len` elements. Running out of memory is an error, not an
/// abort.
pub(crate) fn reserve<T>(len: usize) -> Result<Vec<T>, FsaError> {
    let mut vector = Vec::new();
    let bytes = len.saturating_mul(size_of::<T>());
    vector.try_reserve_exact(len).map_err(|_| FsaError::OutOfMemory { bytes })?;
    ask_for_huge_pages(vector.spare_capacity_mut());
    Ok(vector)
}

/// As [`reserve`], for `len` zeros that several threads will overwrite.
pub(crate) fn zeros<T: bytemuck::Zeroable>(len: usize) -> Result<Vec<T>, FsaError> {
    try_zeroed(len).ok_or(FsaError::OutOfMemory { bytes: len.saturating_mul(size_of::<T>()) })
}
