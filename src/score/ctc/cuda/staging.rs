//! The input that the host holds, gathered so that it reaches the GPU in one copy.

use crate::cuda::Address;
use crate::score::ctc::unchecked::{Integers, Source};
use crate::score::trellis::emissions::Shape;

#[derive(Default)]
pub(super) struct Staging(Vec<u32>);

/// Where a kernel will find some integers.
#[derive(Clone, Copy, Default)]
pub(super) enum Located {
    #[default]
    Nowhere,
    /// From this word of the staged input on.
    Staged(usize),
    InPlace {
        address: u64,
        is_wide: bool,
    },
}

/// `Integers` of step.cuh.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(super) struct IntegersJob {
    pub(super) address: Address<u8>,
    is_wide: u64,
}

impl Staging {
    pub(super) fn push(&mut self, words: impl IntoIterator<Item = u32>) -> Located {
        let start = self.0.len();
        self.0.extend(words);
        Located::Staged(start)
    }

    pub(super) fn locate(&mut self, integers: Integers<'_>) -> Located {
        // A value that is clamped is invalid both before and after clamping.
        let narrow = |&value: &i64| value.clamp(-1, i32::MAX.into()) as u32;
        match integers.0 {
            Source::Host(values) => self.push(values.iter().map(narrow)),
            Source::Cuda { address, is_wide, .. } => Located::InPlace { address, is_wide },
        }
    }

    /// The number of frames of each utterance, or `Nowhere` if none is padded.
    pub(super) fn lengths(&mut self, unchecked: Option<Integers<'_>>, shape: &Shape) -> Located {
        match unchecked {
            Some(lengths) => self.locate(lengths),
            None if shape.lengths.iter().all(|&length| length == shape.frames) => Located::Nowhere,
            None => self.push(shape.lengths.iter().map(|&length| length as u32)),
        }
    }

    pub(super) fn into_words(self) -> Vec<u32> {
        self.0
    }
}

impl Located {
    pub(super) fn job(self, staged: Address<u32>) -> IntegersJob {
        match self {
            Self::Nowhere => IntegersJob::default(),
            Self::Staged(word) => {
                IntegersJob { address: staged.offset(word * size_of::<u32>()), is_wide: 0 }
            }
            Self::InPlace { address, is_wide } => {
                // SAFETY: the caller of `Integers::on_gpu` guaranteed that the address is valid.
                let address = unsafe { Address::foreign(address) };
                IntegersJob { address, is_wide: is_wide.into() }
            }
        }
    }
}
