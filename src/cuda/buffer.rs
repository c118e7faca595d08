//! Arrays in device memory.

use std::marker::PhantomData;
use std::ops::Range;

use cudarc::driver::{DeviceRepr, result as driver, sys};

use super::{Gpu, Result};

/// An array on a GPU, which may be empty. It is made, read and freed in the order of one stream, so it
/// may be dropped while kernels that use it are still queued there.
pub(crate) struct Buffer<T> {
    gpu: Gpu,
    /// 0 if it is empty: the driver refuses to allocate nothing.
    address: u64,
    len: usize,
    element: PhantomData<T>,
}

/// A `T*` in a kernel's job. A host pointer cannot slip in as one.
#[repr(transparent)]
pub(crate) struct Address<T>(u64, PhantomData<T>);

impl<T> Address<T> {
    /// # Safety
    /// `address` must be one in device memory, or one that the kernel does not follow.
    pub(crate) unsafe fn foreign(address: u64) -> Self {
        Self(address, PhantomData)
    }

    pub(crate) fn get(&self) -> u64 {
        self.0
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
            // SAFETY: the pool and the stream are live, and the pointer is to a live integer.
            gpu.context.enter(|| unsafe {
                match gpu.context.pool {
                    Some(pool) => {
                        sys::cuMemAllocFromPoolAsync(&mut address, bytes, pool, gpu.stream)
                    }
                    None => sys::cuMemAlloc_v2(&mut address, bytes),
                }
                .result()
            })?;
        }
        Ok(Self { gpu: *gpu, address, len, element: PhantomData })
    }

    pub(crate) fn upload(gpu: &Gpu, values: &[T]) -> Result<Self> {
        // SAFETY: the copy fills the buffer. The driver stages pageable memory before it returns.
        unsafe {
            let buffer = Self::uninit(gpu, values.len())?;
            if !values.is_empty() {
                gpu.context
                    .enter(|| driver::memcpy_htod_async(buffer.address, values, gpu.stream))?;
            }
            Ok(buffer)
        }
    }

    /// Waits for the stream.
    pub(crate) fn download(&self, range: Range<usize>) -> Result<Vec<T>> {
        assert!(range.end <= self.len, "a range beyond a buffer");
        let mut values = Vec::with_capacity(range.len());
        if !range.is_empty() {
            let source = self.address + (range.start * size_of::<T>()) as u64;
            let room = &mut values.spare_capacity_mut()[..range.len()];
            // SAFETY: the range lies within the buffer, and the wait ends the copy into the room.
            unsafe {
                self.gpu
                    .context
                    .enter(|| driver::memcpy_dtoh_async(room, source, self.gpu.stream))?;
                self.gpu.wait()?;
                values.set_len(range.len());
            }
        }
        Ok(values)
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
            // SAFETY: the memory is ours, and is freed after all that is queued on its stream.
            let _ = context.enter(|| unsafe {
                match context.pool {
                    Some(_) => driver::free_async(self.address, stream),
                    None => {
                        driver::stream::synchronize(stream).and(driver::free_sync(self.address))
                    }
                }
            });
        }
    }
}
