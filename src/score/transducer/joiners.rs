//! The sizes and the settings of the two kinds of joiner.

use crate::score::score_type::{Constant, ScoreType};
use crate::simd::float::sealed::Real;

/// How logits become log-probabilities. It is `Normalization` of joiner.cu.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[repr(u64)]
pub enum Normalization {
    /// They are log-probabilities already
    None,
    /// A log-softmax over all classes
    Softmax,
    /// The hybrid autoregressive transducer: a sigmoid for the blank, which is class 0, and a softmax
    /// over the other classes
    Hat,
}

/// The shape of the logits: utterances × frames × `width` × `classes`. A *row* is the logits of one
/// node.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
#[allow(missing_docs, reason = "the names say it")]
pub struct Joiner {
    /// One more than the symbols, or less if the grid is pruned.
    pub width: usize,
    pub classes: usize,
    pub blank: usize,
    pub normalization: Normalization,
}

/// The rows of a tensor of logits, or of a part of one.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Rows<Nodes = u64> {
    /// How many there are.
    pub len: usize,
    /// The distance from each to the next. It is at least the number of classes.
    pub stride: usize,
    /// The same in their gradient.
    pub gradient_stride: usize,
    /// Optional, in `i64`. The position of each among all rows of the batch.
    pub nodes: Nodes,
}

impl Rows<&[i64]> {
    #[inline]
    pub(super) fn node(self, row: usize) -> usize {
        self.nodes.get(row).map_or(row, |&node| node as usize)
    }
}

/// The power of two. Sums of up to 2²⁷ classes do not overflow.
pub(super) const BOOST: u32 = 50;

/// The sizes and the scales.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct SimpleJoiner {
    /// For each utterance, with the unigram.
    pub(super) lm_rows: usize,
    pub(super) classes: usize,
    pub(super) blank: usize,
    pub(super) joint_scale: Constant,
    pub(super) lm_only_scale: Constant,
    pub(super) am_only_scale: Constant,
    /// What underflow can take from a sum is a rounding error of this one.
    pub(super) least_sum: Constant,
}

impl SimpleJoiner {
    /// For targets of so many `symbols`.
    pub fn new(
        symbols: usize,
        classes: usize,
        blank: usize,
        [lm_only, am_only]: [f64; 2],
        stored: ScoreType,
    ) -> Self {
        fn least_term<F: Real>() -> f64 {
            (F::NEGLIGIBLE_EXPONENT + f64::from(BOOST + F::FRACTION_BITS + 1)).exp2()
        }
        let least =
            if stored == ScoreType::F64 { least_term::<f64>() } else { least_term::<f32>() };
        Self {
            lm_rows: symbols + 1 + usize::from(am_only != 0.0),
            classes,
            blank,
            joint_scale: (1.0 - lm_only - am_only).into(),
            lm_only_scale: lm_only.into(),
            am_only_scale: am_only.into(),
            least_sum: (classes as f64 * least).into(),
        }
    }

    pub(super) fn has_unigram(&self) -> bool {
        self.am_only_scale.get() != 0.0
    }
}
