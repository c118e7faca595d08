//! Copies between the host and a GPU, in the order of a stream.

use std::ptr;

use cudarc::driver::result::memcpy_dtoh_async;

use super::{Address, DeviceRepr, Gpu, Grid, Kernel, Module, Result, module, pinned};

static MODULE: Module = module!("copy");
const STORE: Kernel = MODULE.kernel("store_argument");
const STORE_THREADS: u32 = 256;
/// A kernel's argument may have 4 KiB.
const STORE_BYTES: usize = 4080;

/// `StoreJob` of copy.cu.
#[repr(C)]
struct StoreJob {
    to: Address<u8>,
    len: u64,
    bytes: [u8; STORE_BYTES],
}

// SAFETY: it is `repr(C)` plain data.
unsafe impl DeviceRepr for StoreJob {}

impl Gpu {
    /// Queues a copy of `values`, which may be dropped as soon as this returns.
    ///
    /// # Safety
    /// `to` must point to device memory for at least `values.len()` elements.
    pub(crate) unsafe fn upload<T: DeviceRepr>(&self, values: &[T], to: Address<T>) -> Result<()> {
        let (from, bytes) = (values.as_ptr().cast::<u8>(), size_of_val(values));
        if bytes == 0 {
            return Ok(());
        } else if !self.is_capturing()? {
            // Loaded here, so that a warm-up step loads every kernel that a later capture needs.
            self.context.enter(|| self.context.function(&STORE))?;
            // SAFETY: the caller guarantees the size of `to`.
            return unsafe { pinned::upload(self, from, bytes, to.offset(0)) };
        }
        // A captured copy would read `values` again at each replay, but a launch keeps its argument.
        for start in (0..bytes).step_by(STORE_BYTES) {
            let len = STORE_BYTES.min(bytes - start);
            let mut job = StoreJob { to: to.offset(start), len: len as u64, bytes: [0; _] };
            // SAFETY: the range lies within `values`, and the caller guarantees the size of `to`.
            unsafe {
                ptr::copy_nonoverlapping(from.add(start), job.bytes.as_mut_ptr(), len);
                self.launch(&STORE, Grid::new(1, STORE_THREADS), &job)?;
            }
        }
        Ok(())
    }

    /// Waits for the stream.
    ///
    /// # Safety
    /// `len` values must be stored at `from` once the queued work is done.
    pub(crate) unsafe fn download<T: DeviceRepr>(
        &self,
        from: Address<T>,
        len: usize,
    ) -> Result<Vec<T>> {
        let mut values = Vec::<T>::with_capacity(len);
        if len > 0 {
            let to = &mut values.spare_capacity_mut()[..len];
            // SAFETY: the vector has capacity for the values, and the wait completes the copy.
            unsafe {
                self.context.enter(|| memcpy_dtoh_async(to, from.get(), self.stream.0))?;
                self.wait()?;
                values.set_len(len);
            }
        }
        Ok(values)
    }
}
