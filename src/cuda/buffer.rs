//! Arrays in device memory.

use std::marker::PhantomData;
use std::ops::Range;

use cudarc::driver::result::{self as driver, mem_pool, stream};

use super::{Address, DeviceRepr, Gpu, Result};

/// An array on a GPU, which may be empty. Allocation, reads and freeing are all ordered on one
/// stream, so it may be dropped while kernels that use it are still queued there.
pub(crate) struct Buffer<T> {
    gpu: Gpu,
    /// 0 for an empty buffer, since the driver refuses to allocate zero bytes.
    address: u64,
    len: usize,
    element: PhantomData<T>,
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
            address = gpu.context.enter(|| unsafe {
                match gpu.context.pool {
                    Some(pool) => mem_pool::alloc_async(pool.0, bytes, gpu.stream.0),
                    None => driver::malloc_sync(bytes),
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
        // SAFETY: the buffer is device memory, or is empty.
        unsafe { Address::foreign(self.address) }
    }
}

impl<T> Drop for Buffer<T> {
    fn drop(&mut self) {
        let Gpu { context, stream } = self.gpu;
        if self.len > 0 {
            // A failure means that the context is broken, which its next use will report.
            // SAFETY: the buffer owns the memory, which is freed after all work queued on its
            // stream.
            let _ = context.enter(|| unsafe {
                match context.pool {
                    Some(_) => driver::free_async(self.address, stream.0),
                    None => stream::synchronize(stream.0).and(driver::free_sync(self.address)),
                }
            });
        }
    }
}
