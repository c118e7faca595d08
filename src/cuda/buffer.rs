//! Arrays in device memory.

use std::marker::PhantomData;
use std::ops::Range;

use cudarc::driver::{CudaSlice, DevicePtr, DeviceRepr};

use super::error::driver_error;
use super::{Gpu, Result};

/// An array on a GPU, which may be empty.
pub(crate) struct Buffer<T> {
    /// The driver refuses to allocate nothing.
    slice: Option<CudaSlice<T>>,
}

/// A `T*` in a kernel's job. Only device memory yields one, so a host pointer cannot slip in.
#[repr(transparent)]
pub(crate) struct Address<T>(u64, PhantomData<T>);

impl<T: DeviceRepr> Buffer<T> {
    /// Allocates `len` elements.
    ///
    /// # Safety
    /// A kernel must write each element before it is read or downloaded.
    pub(crate) unsafe fn uninit(gpu: &Gpu, len: usize) -> Result<Self> {
        // SAFETY: the caller vouches for the contents.
        let slice = (len > 0).then(|| unsafe { gpu.stream.alloc(len) });
        Ok(Self { slice: slice.transpose().map_err(driver_error)? })
    }

    pub(crate) fn upload(gpu: &Gpu, values: &[T]) -> Result<Self> {
        let slice = (!values.is_empty()).then(|| gpu.stream.clone_htod(values));
        Ok(Self { slice: slice.transpose().map_err(driver_error)? })
    }

    pub(crate) fn download(&self, range: Range<usize>) -> Result<Vec<T>> {
        let Some(slice) = self.slice.as_ref().filter(|_| !range.is_empty()) else {
            return Ok(Vec::new());
        };
        let values = slice.stream().clone_dtoh(&slice.slice(range)).map_err(driver_error)?;
        slice.stream().synchronize().map_err(driver_error)?;
        Ok(values)
    }

    pub(crate) fn len(&self) -> usize {
        self.slice.as_ref().map_or(0, CudaSlice::len)
    }

    pub(crate) fn address(&self) -> Address<T> {
        let address = self.slice.as_ref().map_or(0, |slice| slice.device_ptr(slice.stream()).0);
        Address(address, PhantomData)
    }
}
