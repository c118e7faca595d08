//! The SIMD pass over a frame's classes, for the searches.

use std::cmp::Ordering;

use fearless_simd::{Level, dispatch};

use crate::simd::instruction_set::instruction_set;
use crate::simd::softmax::FrameSummary;
use crate::{Float, Label, ScoreError};

/// The compiler tests so many scores at once.
const RUN: usize = 16;

/// A score, and a position or a class.
pub(super) type Ranked = (f64, u32);

pub(super) fn best_first(a: &Ranked, b: &Ranked) -> Ordering {
    b.0.total_cmp(&a.0).then(a.1.cmp(&b.1))
}

/// Lists the `limit` best classes whose score less `normalizer` is above `threshold`, best first.
#[inline]
pub(super) fn best_above<F: Float>(
    (scores, normalizer): (&[F], f64),
    threshold: f64,
    left_out: [Label; 2],
    limit: usize,
    found: &mut Vec<Ranked>,
) {
    let least = threshold + normalizer;
    found.clear();
    for (first, run) in (0..).step_by(RUN).zip(scores.chunks(RUN)) {
        if !any_reaches(run, F::of(least)) {
            continue;
        }
        for (class, score) in (first..).zip(run) {
            if score.wide() > least && !left_out.contains(&class) {
                found.push((score.wide() - normalizer, class));
            }
        }
    }
    if found.len() > limit {
        found.select_nth_unstable_by(limit, best_first);
        found.truncate(limit);
    }
    found.sort_unstable_by(best_first);
}

/// It has no early exit, so that it is vectorised.
#[inline(always)]
fn any_reaches<F: Float>(run: &[F], least: F) -> bool {
    run.iter().fold(false, |any, &score| any | (score >= least))
}

#[inline(always)]
fn first_to_reach<F: Float>(scores: &[F], least: F) -> Option<usize> {
    let runs = scores.as_chunks::<RUN>().0.iter();
    let skipped = RUN * runs.take_while(|run| !any_reaches(*run, least)).count();
    scores[skipped..].iter().position(|&score| score >= least).map(|at| skipped + at)
}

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
        match first_to_reach(scores, F::of(peak)) {
            Some(best) => Some((best, if logits { peak + log_sum } else { 0.0 })),
            // Logits that are all -∞ have no softmax, and no path either.
            None => {
                scores.iter().all(|score| score.wide() == f64::NEG_INFINITY).then_some((0, 0.0))
            }
        }
    }
}
