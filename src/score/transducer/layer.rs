//! The sizes, the activation and the dropout of a joiner's hidden layer. hidden.cu has the same.

use crate::score::score_type::Constant;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[repr(u32)]
#[allow(missing_docs, reason = "the names say it")]
pub enum Activation {
    Relu,
    Tanh,
}

/// The hidden layer of a joiner, over a batch of grids.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Layer {
    utterances: usize,
    frames: usize,
    /// One more than the symbols.
    pub(super) width: usize,
    pub(super) units: usize,
    pub(super) activation: Activation,
    /// A unit is dropped if its hash is below this.
    pub(super) least_hash: u32,
    /// It multiplies the units that are kept.
    pub(super) scale: Constant,
}

impl Layer {
    /// `dropout` is a probability.
    pub fn new(
        [utterances, symbols, frames]: [usize; 3],
        units: usize,
        activation: Activation,
        dropout: f64,
    ) -> Self {
        let least_hash = (dropout * f64::from(u32::MAX)) as u32;
        let scale = if dropout < 1.0 { 1.0 / (1.0 - dropout) } else { 0.0 };
        Self {
            utterances,
            frames,
            width: symbols + 1,
            units,
            activation,
            least_hash,
            scale: scale.into(),
        }
    }

    /// Those of the encoder and of the predictor.
    pub(super) fn input_rows(self) -> [usize; 2] {
        [self.frames, self.width].map(|rows| self.utterances * rows)
    }

    /// The row of each that a node adds.
    #[inline]
    pub(super) fn inputs_of(self, node: usize) -> [usize; 2] {
        let frame = node / self.width;
        [frame, frame / self.frames * self.width + node % self.width]
    }
}

/// SplitMix64's output at that position.
#[inline]
pub(super) fn node_key(seed: u64, node: usize) -> u32 {
    let key = seed.wrapping_add((node as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    let key = (key ^ key >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    ((key ^ key >> 27).wrapping_mul(0x94d0_49bb_1331_11eb) >> 32) as u32
}

/// MurmurHash3's finalizer, which vectorizes.
#[inline(always)]
pub(super) fn unit_hash(key: u32, unit: u32) -> u32 {
    let hash = key.wrapping_add(unit.wrapping_mul(0x9e37_79b9));
    let hash = (hash ^ hash >> 16).wrapping_mul(0x85eb_ca6b);
    (hash ^ hash >> 13).wrapping_mul(0xc2b2_ae35)
}
