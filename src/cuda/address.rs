//! What a kernel's argument may hold.

use std::marker::PhantomData;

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
