//! Arrays in device memory.

use std::marker::PhantomData;
use std::ops::Range;

use super::driver::{call, query};
use super::{Gpu, Result};

/// A type whose bytes mean the same to the host and to a kernel.
///
/// # Safety
/// It must be `repr(C)` plain data, for which any bytes are a valid value.
#[allow(unreachable_pub, reason = "it bounds public traits, but is not for users to name")]
pub unsafe trait DeviceRepr {}

// SAFETY: this and the next three are numbers.
unsafe impl DeviceRepr for u8 {}
// SAFETY: as above.
unsafe impl DeviceRepr for u32 {}
// SAFETY: as above.
unsafe impl DeviceRepr for f32 {}
// SAFETY: as above.
unsafe impl DeviceRepr for f64 {}

/// An array on a GPU, which may be empty. Allocation, reads and freeing are all ordered on one
/// stream, so it may be dropped while kernels that use it are still queued there.
pub(crate) struct Buffer<T> {
    gpu: Gpu,
    /// 0 for an empty buffer, since the driver refuses to allocate zero bytes.
    address: u64,
    len: usize,
    element: PhantomData<T>,
}

/// A `T*` in a kernel's argument struct. The type keeps host pointers out. The default is null.
#[repr(transparent)]
pub(crate) struct Address<T>(u64, PhantomData<T>);

impl<T> Address<T> {
    /// # Safety
    /// `address` must point to device memory, unless the kernel never dereferences it.
    pub(crate) unsafe fn foreign(address: u64) -> Self {
        Self(address, PhantomData)
    }

    pub(crate) fn get(self) -> u64 {
        self.0
    }

    /// This address plus `bytes`.
    pub(crate) fn offset<U>(self, bytes: usize) -> Address<U> {
        Address(self.0 + bytes as u64, PhantomData)
    }
}

impl<T> Clone for Address<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Address<T> {}

impl<T> Default for Address<T> {
    fn default() -> Self {
        Self(0, PhantomData)
    }
}

impl<T: DeviceRepr> Buffer<T> {
    /// Allocates `len` elements.
    ///
    /// # Safety
    /// A kernel must write each element before it is read or downloaded.
    pub(crate) unsafe fn uninit(gpu: &Gpu, len: usize) -> Result<Self> {
        let (mut address, bytes) = (0, len.saturating_mul(size_of::<T>()));
        if len > 0 {
            // SAFETY: the pool and the stream are live.
            address = gpu.context.enter(|driver| unsafe {
                match gpu.context.pool {
                    Some(pool) => query!(driver, cuMemAllocFromPoolAsync(bytes, pool, gpu.stream)),
                    None => query!(driver, cuMemAlloc_v2(bytes)),
                }
            })?;
        }
        Ok(Self { gpu: *gpu, address, len, element: PhantomData })
    }

    pub(crate) fn upload(gpu: &Gpu, values: &[T]) -> Result<Self> {
        // SAFETY: the copy fills the buffer.
        unsafe {
            let buffer = Self::uninit(gpu, values.len())?;
            gpu.upload(values, buffer.address())?;
            Ok(buffer)
        }
    }

    /// Waits for the stream.
    pub(crate) fn download(&self, range: Range<usize>) -> Result<Vec<T>> {
        assert!(range.end <= self.len, "a range beyond a buffer");
        // SAFETY: the range lies within the buffer.
        unsafe {
            self.gpu.download(self.address().offset(range.start * size_of::<T>()), range.len())
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.len
    }

    pub(crate) fn address(&self) -> Address<T> {
        Address(self.address, PhantomData)
    }
}

impl<T> Drop for Buffer<T> {
    fn drop(&mut self) {
        let Gpu { context, stream } = self.gpu;
        if self.len > 0 {
            // A failure means that the context is broken, which its next use will report.
            // SAFETY: the buffer owns the memory, which is freed after all work queued on its
            // stream.
            let _ = context.enter(|driver| unsafe {
                match context.pool {
                    Some(_) => call!(driver, cuMemFreeAsync(self.address, stream)),
                    None => call!(driver, cuStreamSynchronize(stream))
                        .and(call!(driver, cuMemFree_v2(self.address))),
                }
            });
        }
    }
}
