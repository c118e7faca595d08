//! The SIMD pass over a frame's classes, for the searches.

use fearless_simd::{Level, dispatch};

use crate::simd::instruction_set::instruction_set;
use crate::simd::softmax::FrameSummary;
use crate::{Float, ScoreError};

#[derive(Clone, Copy)]
pub(crate) struct FrameScanner(Level);

impl FrameScanner {
    pub(crate) fn new() -> Result<Self, ScoreError> {
        Ok(Self(instruction_set()?))
    }

    /// The first of the best classes, and what a log-softmax of `logits` subtracts. `None` if a score
    /// is NaN or +∞.
    #[inline]
    pub(crate) fn scan<F: Float>(self, scores: &[F], logits: bool) -> Option<(usize, f64)> {
        let FrameSummary { peak, log_sum } = dispatch!(self.0, simd => match logits {
            true => FrameSummary::of_logits(simd, scores, scores.as_ptr_range().end),
            false => FrameSummary::of_scores(simd, scores),
        });
        match scores.iter().position(|score| score.wide() == peak) {
            Some(best) => Some((best, if logits { peak + log_sum } else { 0.0 })),
            // Logits that are all -∞ have no softmax, and no path either.
            None => {
                scores.iter().all(|score| score.wide() == f64::NEG_INFINITY).then_some((0, 0.0))
            }
        }
    }
}
