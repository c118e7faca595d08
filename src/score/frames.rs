//! Reading the scores that one graph needs from one utterance.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};

use super::batch::Columns;
use super::float::Real;
use super::scaled::{MAX_LANES, Scaled, Vector, lanes, load, splat, store};
use super::{Emissions, Float};

/// What only a pass over all classes of a frame can tell.
#[derive(Clone, Copy)]
pub(super) struct FrameSummary {
    /// The largest score, or NaN if any is NaN or plus infinity.
    pub(super) peak: f64,
    /// For logits, the log of the sum of `exp(score - peak)`.
    pub(super) log_sum: f64,
}

pub(super) struct Frames<'a, F> {
    emissions: &'a Emissions<'a, F>,
    utterance: usize,
    pub(super) columns: &'a Columns,
    logits: bool,
    /// For each frame, if there are logits or a wildcard.
    pub(super) summaries: Vec<FrameSummary>,
}

impl<'a, F: Float> Frames<'a, F> {
    pub(super) fn new(
        emissions: &'a Emissions<'a, F>,
        utterance: usize,
        columns: &'a Columns,
        logits: bool,
    ) -> Self {
        let mut frames = Self { emissions, utterance, columns, logits, summaries: Vec::new() };
        if logits || columns.has_wildcard() {
            let mut scratch = Vec::new();
            let summary = |frame| {
                let scores = emissions.frame(utterance, frame, &mut scratch);
                dispatch!(Level::new(), simd => summarize(simd, scores, logits))
            };
            frames.summaries = (0..frames.len()).map(summary).collect();
        }
        frames
    }

    pub(super) fn len(&self) -> usize {
        self.emissions.lengths()[self.utterance]
    }

    /// Writes a row of `stride` for each of `frames`: the raw score of each column, then minus
    /// infinity. Returns whether all were valid, that is, neither NaN nor plus infinity.
    pub(super) fn read<G: Real>(
        &self,
        frames: Range<usize>,
        stride: usize,
        out: &mut Vec<G>,
    ) -> bool {
        out.clear();
        out.resize(frames.len() * stride, G::of(f64::NEG_INFINITY));
        let classes = self.columns.classes();
        let mut valid = true;
        // Nothing here waits for a load, so that the cache misses of wide frames overlap.
        for (frame, row) in frames.zip(out.chunks_exact_mut(stride)) {
            let score = self.emissions.scores_at(self.utterance, frame);
            for (slot, &class) in row.iter_mut().zip(classes) {
                *slot = G::of(score(class as usize).wide());
            }
            if let Some(summary) = self.summaries.get(frame) {
                valid &= !summary.peak.is_nan();
                if self.columns.has_wildcard() {
                    row[classes.len()] = G::of(summary.peak);
                }
            }
        }
        out.iter().fold(valid, |valid, &score| valid & (score < G::of(f64::INFINITY)))
    }

    /// A raw score of `frame`, after the log-softmax if there is one.
    #[inline]
    pub(super) fn normalize(&self, frame: usize, score: f64) -> f64 {
        match self.summaries.get(frame).filter(|_| self.logits) {
            Some(summary) => (score - summary.peak) - summary.log_sum,
            None => score,
        }
    }
}

/// The last scores of a frame, which do not fill a vector, padded with minus infinity.
#[inline(always)]
fn load_tail<S: Simd, F: Real>(simd: S, tail: &[F]) -> Vector<S, F> {
    let mut padded = [F::of(f64::NEG_INFINITY); MAX_LANES];
    padded[..tail.len()].copy_from_slice(tail);
    load(simd, &padded, 0)
}

#[inline(always)]
fn load_padded<S: Simd, F: Real>(simd: S, scores: &[F], at: usize) -> Vector<S, F> {
    if at + lanes::<S, F>() <= scores.len() {
        load(simd, scores, at)
    } else {
        load_tail(simd, &scores[at..])
    }
}

/// `exp` of logs that are not positive.
#[inline(always)]
fn exp<S: Simd, F: Real>(logs: Vector<S, F>) -> Vector<S, F> {
    Scaled::<S, F>::exp(logs, splat::<S, F>(logs.token(), 0.0)).relative_to(F::of(0.0))
}

#[inline(always)]
fn summarize<S: Simd, F: Real>(simd: S, scores: &[F], logits: bool) -> FrameSummary {
    let (zero, infinity) = (splat::<S, F>(simd, 0.0), F::of(f64::INFINITY));
    let mut peaks = splat::<S, F>(simd, f64::NEG_INFINITY);
    let mut valid = peaks.simd_lt(infinity);
    for at in (0..scores.len()).step_by(lanes::<S, F>()) {
        let vector = load_padded(simd, scores, at);
        peaks = peaks.max(vector);
        valid &= vector.simd_lt(infinity);
    }
    let peak = peaks.reduce_max();
    // Logits that are all minus infinity have no softmax.
    if valid.any_false() || (logits && peak == -infinity) {
        return FrameSummary { peak: f64::NAN, log_sum: f64::NAN };
    }
    if !logits {
        return FrameSummary { peak: peak.wide(), log_sum: 0.0 };
    }
    // The peak's own 1 is kept apart: beside it, a confident frame's small terms would round away.
    let (mut ties, mut others) = (zero, zero);
    for at in (0..scores.len()).step_by(lanes::<S, F>()) {
        let vector = load_padded(simd, scores, at);
        let (term, is_peak) = (exp::<S, F>(vector - peak), vector.simd_eq(peak));
        ties += is_peak.select(term, zero);
        others += is_peak.select(zero, term);
    }
    let beyond_one = ties.reduce_sum().wide() - 1.0 + others.reduce_sum().wide();
    FrameSummary { peak: peak.wide(), log_sum: beyond_one.ln_1p() }
}

/// Writes the softmax of `logits`, times `weight`.
pub(super) fn softmax<F: Real>(logits: &[F], summary: FrameSummary, weight: f64, out: &mut [F]) {
    let (peak, scale) = (F::of(summary.peak), F::of(weight * (-summary.log_sum).exp()));
    dispatch!(Level::new(), simd => scaled_exp(simd, logits, peak, scale, out));
}

#[inline(always)]
fn scaled_exp<S: Simd, F: Real>(simd: S, logits: &[F], peak: F, scale: F, out: &mut [F]) {
    let whole = logits.len() - logits.len() % lanes::<S, F>();
    for at in (0..whole).step_by(lanes::<S, F>()) {
        store::<S, F>(exp::<S, F>(load(simd, logits, at) - peak) * scale, out, at);
    }
    if whole < logits.len() {
        let tail = exp::<S, F>(load_tail(simd, &logits[whole..]) - peak) * scale;
        out[whole..].copy_from_slice(&tail.as_slice()[..logits.len() - whole]);
    }
}
