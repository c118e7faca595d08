//! The layout of the one block of device memory that a loss or an alignment works in.

use std::marker::PhantomData;

use crate::cuda::Address;

/// Kernels move up to this many bytes in one instruction.
const ALIGNMENT: usize = 16;

#[derive(Default)]
pub(in crate::score) struct Workspace {
    bytes: usize,
}

/// An array within a workspace. It is an offset, so the owner may move the workspace between passes.
pub(in crate::score) struct Part<T>(usize, PhantomData<T>);

impl Workspace {
    /// A size that overflows saturates, and then cannot be allocated.
    pub(in crate::score) fn reserve<T>(&mut self, len: usize) -> Part<T> {
        let part = Part(self.bytes, PhantomData);
        self.bytes = self.bytes.saturating_add(Self::aligned(len.saturating_mul(size_of::<T>())));
        part
    }

    pub(in crate::score) fn bytes(&self) -> usize {
        self.bytes
    }

    /// The space that `Work::take` of checkpointing.cuh gives to an array of `bytes`.
    pub(in crate::score) fn aligned(bytes: usize) -> usize {
        bytes.checked_next_multiple_of(ALIGNMENT).unwrap_or(usize::MAX)
    }
}

impl<T> Part<T> {
    pub(in crate::score) fn within(&self, workspace: Address<u8>) -> Address<T> {
        workspace.offset(self.0)
    }
}
