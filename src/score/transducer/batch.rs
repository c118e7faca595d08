//! The boundaries, symbols and ranges of a batch, once they have been checked. grids.cuh has the same
//! structs.

use std::ops::Range;

use super::grids::{Arcs, Grids};
use crate::cuda::DeviceRepr;
use crate::score::queue::{input, output};
use crate::score::score_type::Constant;
use crate::simd::float::Real;

/// What is wrong with an utterance, in the order in which faults are reported.
pub(super) mod fault {
    pub(crate) const BAD_BOUNDARY: u32 = 1;
    pub(crate) const BAD_SYMBOL: u32 = 2;
    pub(crate) const RANGE_OUTSIDE: u32 = 3;
    pub(crate) const RANGE_WITH_GAP: u32 = 4;
}

/// The corners of an utterance's paths. It is empty if the utterance has a fault, and the kernels
/// then give NaN.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Boundary {
    pub(super) first_symbol: u32,
    pub(super) first_frame: u32,
    pub(super) last_symbol: u32,
    pub(super) last_frame: u32,
    /// One of [`fault`], or 0.
    pub(super) fault: u32,
    /// That of a bad range.
    pub(super) frame: u32,
    /// A bad symbol, or else the boundary as it was given.
    pub(super) given: [i64; 4],
}

// SAFETY: it is `repr(C)` plain data.
unsafe impl DeviceRepr for Boundary {}

impl Boundary {
    /// The frames, and the symbols, of the nodes that a blank arc leaves.
    #[inline]
    pub(super) fn frames(&self) -> Range<usize> {
        self.first_frame as usize..self.last_frame as usize
    }

    #[inline]
    pub(super) fn nodes(&self) -> Range<usize> {
        self.first_symbol as usize..self.last_symbol as usize + 1
    }

    /// The symbols of the nodes that a token arc leaves.
    #[inline]
    pub(super) fn symbols(&self) -> Range<usize> {
        self.first_symbol as usize..self.last_symbol as usize
    }

    /// What stands for the score of an arc outside it.
    pub(super) fn no_score<F: Real>(&self) -> F {
        F::of(if self.fault == 0 { f64::NEG_INFINITY } else { f64::NAN })
    }
}

/// Grids, and the address of their checked integers.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Batch {
    #[allow(missing_docs, reason = "the name says it")]
    pub grids: Grids,
    /// A [`Boundary`] for each utterance, then 32 bits for each symbol, and then for each frame.
    pub address: u64,
}

/// A [`Batch`] in host memory.
#[derive(Clone, Copy)]
pub(super) struct Targets<'a> {
    pub(super) grids: Grids,
    pub(super) boundaries: &'a [Boundary],
    /// Utterances × symbols. Each is one of the classes.
    pub(super) symbols: &'a [u32],
    /// Utterances × frames: the first node of each frame that has logits.
    pub(super) starts: &'a [u32],
}

impl Batch {
    /// The address and the length of the boundaries, the symbols and the starts.
    fn parts(self) -> [(u64, usize); 3] {
        let Grids { utterances, symbols, frames, .. } = self.grids;
        let second = self.address + (utterances * size_of::<Boundary>()) as u64;
        let third = second + (utterances * symbols * size_of::<u32>()) as u64;
        [(self.address, utterances), (second, utterances * symbols), (third, utterances * frames)]
    }

    pub(super) unsafe fn targets<'a>(self) -> Targets<'a> {
        let [boundaries, symbols, starts] = self.parts();
        // SAFETY: the caller guarantees that they are on the host, and have been written.
        unsafe {
            Targets {
                grids: self.grids,
                boundaries: input(boundaries.0, boundaries.1),
                symbols: input(symbols.0, symbols.1),
                starts: input(starts.0, starts.1),
            }
        }
    }

    pub(super) unsafe fn outputs<'a>(self) -> (&'a mut [Boundary], &'a mut [u32], &'a mut [u32]) {
        let [boundaries, symbols, starts] = self.parts();
        // SAFETY: the caller guarantees that they are on the host.
        unsafe {
            (
                output(boundaries.0, boundaries.1),
                output(symbols.0, symbols.1),
                output(starts.0, starts.1),
            )
        }
    }
}

impl<'a> Targets<'a> {
    #[inline]
    pub(super) fn symbols_of(self, utterance: usize) -> &'a [u32] {
        &self.symbols[utterance * self.grids.symbols..][..self.grids.symbols]
    }
}

/// The gradient of the scores of the arcs, in reals.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
#[allow(missing_docs, reason = "the names say it")]
pub struct ArcGradients {
    pub arcs: Arcs<u64>,
    /// Optional. These multiply the gradients of each utterance, as `scale` does.
    pub weights: u64,
    pub weight_stride: usize,
    pub scale: Constant,
    /// FastEmit's λ. The gradient of each token arc grows by this share.
    pub fastemit: Constant,
}

impl ArcGradients {
    /// What multiplies the gradients of each utterance.
    pub(super) unsafe fn weights<F: Real>(&self, utterances: usize) -> Vec<f64> {
        let weight = |utterance: usize| match self.weights {
            0 => 1.0,
            // SAFETY: the caller guarantees that they are on the host.
            first => unsafe {
                (first as *const F).add(utterance * self.weight_stride).read().wide()
            },
        };
        (0..utterances).map(|utterance| self.scale.get() * weight(utterance)).collect()
    }
}
