//! The forward-backward algorithm on the CPU, an utterance to a thread.

use std::f64::consts::LOG2_E;
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};

use super::LossOptions;
use super::chain::ChainTrellis;
use super::general::{GeneralPlan, GeneralTrellis};
use super::posteriors::Posteriors;
use crate::Result;
use crate::score::batch::{Batch, Kind, Plan};
use crate::score::float::Real;
use crate::score::frames::Frames;
use crate::score::scaled::{Scaled, ScaledArray, lanes, load, splat, store};
use crate::score::sweep::{Sweep, segment_len, segments, sweep};
use crate::score::{Emissions, Float};

/// The recursions of one kind of graph.
pub(super) trait Trellis<F> {
    /// The row before the first frame.
    fn start(&mut self) -> ScaledArray<F>;

    /// Goes over the frames of `probabilities` from `start`, and records them.
    fn forward(
        &mut self,
        start: &ScaledArray<F>,
        probabilities: &Probabilities<F>,
    ) -> ScaledArray<F>;

    /// The log of the sum of all paths, from the row after the last frame.
    fn total(&self, last: &ScaledArray<F>) -> f64;

    /// Goes back over the recorded frames, which precede those that it last went back over. Adds to
    /// each frame's row of `shares` numbers in proportion to its columns' posteriors.
    fn backward(&mut self, probabilities: &Probabilities<F>, shares: &mut [F]);
}

/// A segment's scores as probabilities, relative to the largest of their frame. That keeps the class
/// of a confident frame at exactly 1, where a rounding error would add up over the frames.
#[derive(Default)]
pub(super) struct Probabilities<F> {
    /// A row of `stride` for each frame. The padding is zero.
    pub(super) values: ScaledArray<F>,
    pub(super) stride: usize,
    pub(super) frames: usize,
}

/// The large arrays of one thread. Fresh ones for each utterance would cost a fifth of the time in
/// page faults.
#[derive(Default)]
struct Scratch<F> {
    scores: Vec<F>,
    probabilities: Probabilities<F>,
    records: ScaledArray<F>,
}

pub(super) fn run<F: Float>(
    batch: &Batch<'_>,
    emissions: &Emissions<'_, F>,
    options: LossOptions,
) -> Result<Vec<(f64, Posteriors<F>)>> {
    let spare: Mutex<Vec<Scratch<F>>> = Mutex::default();
    let spare = || spare.lock().unwrap_or_else(PoisonError::into_inner);
    batch.map(&[], GeneralPlan::new, |utterance, plan| {
        let frames = Frames::new(emissions, utterance, &plan.columns, options.logits);
        let mut scratch = spare().pop().unwrap_or_default();
        let mut summed = sum_paths(plan, &frames, options.gradient, &mut scratch);
        spare().push(scratch);
        if size_of::<F>() < size_of::<f64>() && !fits_f32(plan, frames.len(), summed.relative_total)
        {
            let wide = sum_paths(plan, &frames, options.gradient, &mut Scratch::<f64>::default());
            let posteriors = wide.posteriors.into_iter().map(F::of).collect();
            summed = Summed { posteriors, relative_total: wide.relative_total, total: wide.total };
        }
        let posteriors = match summed.total {
            total if total.is_nan() => Posteriors::Invalid,
            f64::NEG_INFINITY => Posteriors::NoPath,
            _ => Posteriors::Paths {
                columns: plan.columns.clone(),
                values: summed.posteriors,
                softmax: options.logits.then_some(frames.summaries),
            },
        };
        (0.0 - summed.total, posteriors)
    })
}

/// Whether `f32` held the exponents of all paths that count exactly. It does not when every path
/// has to take a score like -1e30.
fn fits_f32(plan: &Plan<GeneralPlan>, frames: usize, relative_total: f64) -> bool {
    // Part of a path can differ from the total by no more than the other parts can add.
    let gain = match &plan.kind {
        Kind::Chain(_) => 2.0,
        Kind::General(general) => general.largest_gain(),
    };
    let reach = relative_total.abs() + gain * (frames + 2) as f64;
    relative_total.is_nan() || reach * LOG2_E < f64::from(1 << 23)
}

struct Summed<G> {
    /// The log of the sum of all paths.
    total: f64,
    /// The same, before the frames' scales are put back.
    relative_total: f64,
    /// A padded row of the columns for each frame.
    posteriors: Vec<G>,
}

/// Computes in `G`.
fn sum_paths<F: Float, G: Real>(
    plan: &Plan<GeneralPlan>,
    frames: &Frames<'_, F>,
    gradient: bool,
    Scratch { scores, probabilities, records }: &mut Scratch<G>,
) -> Summed<G> {
    /// With no way back, segments need only be long enough to read their scores efficiently.
    const FORWARD_ONLY_SEGMENT: usize = 32;
    let width = plan.columns.padded_len();
    let trellis: &mut dyn Trellis<G> = match &plan.kind {
        Kind::Chain(chain) => &mut ChainTrellis::new(chain, width, records),
        Kind::General(general) => &mut GeneralTrellis::new(general, width, records),
    };
    probabilities.stride = width;
    let mut row = trellis.start();
    let mut kernel = Kernel {
        trellis,
        frames,
        scores,
        probabilities,
        scales: vec![G::default(); frames.len()],
        valid: true,
        summed: Summed { total: f64::NAN, relative_total: f64::NAN, posteriors: Vec::new() },
    };
    if gradient {
        let row_bytes = 2 * size_of::<G>() * row.len();
        let record_bytes = row_bytes + 3 * size_of::<G>() * width;
        sweep(&mut kernel, row, frames.len(), segment_len(frames.len(), row_bytes, record_bytes));
    } else {
        segments(frames.len(), FORWARD_ONLY_SEGMENT)
            .for_each(|part| row = kernel.forward(&row, part));
        kernel.turn(&row);
    }
    kernel.summed
}

struct Kernel<'a, F, G> {
    trellis: &'a mut dyn Trellis<G>,
    frames: &'a Frames<'a, F>,
    scores: &'a mut Vec<G>,
    probabilities: &'a mut Probabilities<G>,
    /// The log of what each frame's probabilities are relative to.
    scales: Vec<G>,
    valid: bool,
    summed: Summed<G>,
}

impl<F: Float, G: Real> Sweep for Kernel<'_, F, G> {
    type Row = ScaledArray<G>;

    fn forward(&mut self, start: &Self::Row, frames: Range<usize>) -> Self::Row {
        self.valid &= self.frames.read(frames.clone(), self.probabilities.stride, self.scores);
        if !self.valid {
            return start.clone();
        }
        let scales = &mut self.scales[frames];
        dispatch!(Level::new(), simd => self.probabilities.set(simd, self.scores, scales));
        self.trellis.forward(start, self.probabilities)
    }

    fn turn(&mut self, last: &Self::Row) -> bool {
        if self.valid {
            let scales = self.scales.iter().enumerate();
            let scale: f64 = scales.map(|(t, &scale)| self.frames.normalize(t, scale.wide())).sum();
            self.summed.relative_total = self.trellis.total(last);
            self.summed.total = self.summed.relative_total + scale;
        }
        self.summed.total.is_finite()
    }

    fn backward(&mut self, frames: Range<usize>) {
        let width = self.probabilities.stride;
        self.summed.posteriors.resize(self.frames.len() * width, G::default());
        let rows = &mut self.summed.posteriors[frames.start * width..frames.end * width];
        self.trellis.backward(self.probabilities, rows);
        dispatch!(Level::new(), simd => normalize_rows(simd, rows, width));
    }
}

/// Divides each row by its own sum which, unlike the total, shares the rounding errors of its terms.
#[inline(always)]
fn normalize_rows<S: Simd, F: Real>(simd: S, rows: &mut [F], width: usize) {
    for row in rows.chunks_exact_mut(width) {
        let mut sums = splat::<S, F>(simd, 0.0);
        for at in (0..width).step_by(lanes::<S, F>()) {
            sums += load(simd, row, at);
        }
        let sum = sums.reduce_sum();
        if sum > F::default() {
            for at in (0..width).step_by(lanes::<S, F>()) {
                store::<S, F>(load(simd, row, at) / sum, row, at);
            }
        }
    }
}

impl<F: Real> Probabilities<F> {
    #[inline(always)]
    fn set<S: Simd>(&mut self, simd: S, scores: &[F], scales: &mut [F]) {
        self.frames = scales.len();
        self.values.grow_to(scores.len());
        for (frame, scale) in scales.iter_mut().enumerate() {
            let row = (frame * self.stride..(frame + 1) * self.stride).step_by(lanes::<S, F>());
            let mut peaks = splat::<S, F>(simd, f64::NEG_INFINITY);
            for at in row.clone() {
                peaks = peaks.max(load(simd, scores, at));
            }
            let peak = peaks.reduce_max();
            *scale = if peak.wide().is_finite() { peak } else { F::default() };
            for at in row {
                // Knuth's two-sum: the difference, and exactly what its rounding lost.
                let score = load(simd, scores, at);
                let difference = score - *scale;
                let taken = difference - score;
                let lost = (score - (difference - taken)) - (taken + *scale);
                self.values.store(at, Scaled::<S, F>::exp(difference, lost));
            }
        }
    }
}
