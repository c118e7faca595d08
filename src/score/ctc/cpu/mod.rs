//! The forward-backward algorithm on the CPU, with one thread for each utterance.

mod chain;
mod general;
mod gradient;
mod sparse;

pub(crate) use gradient::{Contents, Gradient, Posteriors};

use std::f64::consts::LOG2_E;
use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};

use super::LossOptions;
use crate::Result;
use crate::score::trellis::batch::{Batch, Kind, Plan};
use crate::score::trellis::checkpointing::{Recursion, run_checkpointed, segment_len, segments};
use crate::score::trellis::emissions::Emissions;
use crate::score::trellis::frames::Frames;
use crate::score::trellis::workspace::Workspace;
use crate::simd::float::Float;
use crate::simd::float::Real;
use crate::simd::instruction_set::instruction_set;
use crate::simd::scaled::{Scaled, ScaledSlice, ScaledVec};
use crate::simd::softmax::FrameSummary;
use crate::simd::vector::{lanes, load, splat, store, vectorize};
use crate::threads::check_interrupt;
use chain::ChainTrellis;
use general::{GeneralPlan, GeneralTrellis};

/// The recursions of one kind of graph.
pub(super) trait Trellis<F> {
    /// The forward variables: the total probability of the paths from the start to each state.
    type Alpha: Clone;

    /// Alpha before the first frame.
    fn start(&mut self) -> Self::Alpha;

    /// The number of floats in an `Alpha`.
    fn alpha_len(&self) -> usize;

    /// The number of floats that the backward pass needs for each frame.
    fn record_len(&self) -> usize;

    /// Advances `alpha` by one frame, whose columns have these `probabilities`.
    fn forward(
        &mut self,
        alpha: &mut Self::Alpha,
        frame: usize,
        probabilities: ScaledSlice<'_, F>,
        record: &mut [F],
    );

    /// Gives the log of the sum of all paths, from alpha after the last frame.
    fn finish(&mut self, alpha: &Self::Alpha) -> f64;

    /// Runs the backward pass over one frame, starting from the last. Adds the unnormalised
    /// posterior of each column to `posteriors`.
    fn backward(&mut self, record: &[F], posteriors: &mut [F]);
}

pub(super) fn run<F: Float>(
    batch: &Batch<'_>,
    emissions: &Emissions<'_, F>,
    options: LossOptions,
) -> Result<Vec<(f64, Posteriors<F>)>> {
    let level = instruction_set()?;
    batch.map(&[], GeneralPlan::new, |utterance, plan| {
        let mut frames = Frames::new(emissions, utterance, &plan.columns, options.logits);
        let mut summed = sum_paths::<F, F>(level, plan, &mut frames, options.gradient);
        let is_inexact = |summed: &Summed<F>| !fits_f32(plan, frames.len(), summed.relative_total);
        if size_of::<F>() < size_of::<f64>() && summed.as_ref().is_some_and(is_inexact) {
            summed = sum_paths(level, plan, &mut frames, options.gradient).map(Summed::narrowed);
        }
        let Some(Summed { total, posteriors: values, .. }) = summed else {
            return (f64::NAN, Posteriors::Invalid);
        };
        let posteriors = match total {
            f64::NEG_INFINITY => Posteriors::NoPath,
            _ if !total.is_finite() => Posteriors::Invalid,
            _ => Posteriors::Paths {
                columns: plan.columns.clone(),
                values,
                softmax: options.logits.then_some(frames.summaries),
            },
        };
        (0.0 - total, posteriors)
    })
}

/// Whether `f32` represented the exponents of all non-negligible paths exactly. It does not when
/// every path has to take a score like -1e30.
fn fits_f32(plan: &Plan<GeneralPlan>, frames: usize, relative_total: f64) -> bool {
    // The score of a partial path differs from the total by at most what the other frames can add.
    let max_log_growth = match &plan.kind {
        Kind::Chain(_) => 2.0,
        Kind::General(general) => general.max_log_growth(),
    };
    let max_magnitude = relative_total.abs() + max_log_growth * (frames + 2) as f64;
    max_magnitude * LOG2_E < f64::from(1 << 23)
}

struct Summed<G> {
    /// The log of the sum of all paths.
    total: f64,
    /// The same, before the frames' scales are put back.
    relative_total: f64,
    /// A padded row of the columns for each frame.
    posteriors: Vec<G>,
}

impl Summed<f64> {
    fn narrowed<F: Real>(self) -> Summed<F> {
        let Self { total, relative_total, posteriors } = self;
        Summed { total, relative_total, posteriors: posteriors.into_iter().map(F::of).collect() }
    }
}

/// Computes in `G`. There is no sum if a score is invalid.
fn sum_paths<F: Float, G: Real>(
    level: Level,
    plan: &Plan<GeneralPlan>,
    frames: &mut Frames<'_, F>,
    gradient: bool,
) -> Option<Summed<G>> {
    let columns = plan.columns.padded_len();
    dispatch!(level, simd => match &plan.kind {
        Kind::Chain(chain) => {
            let trellis = ChainTrellis::new(simd, chain, frames.len(), columns);
            forward_backward(simd, trellis, frames, gradient)
        }
        Kind::General(general) => {
            forward_backward(simd, GeneralTrellis::new(simd, general, columns), frames, gradient)
        }
    })
}

fn forward_backward<S: Simd, F: Float, G: Real, T: Trellis<G>>(
    simd: S,
    mut trellis: T,
    frames: &mut Frames<'_, F>,
    gradient: bool,
) -> Option<Summed<G>> {
    /// Without a backward pass, segments only need to be long enough to amortise copying alpha.
    const FORWARD_ONLY_SEGMENT: usize = 8;
    let (len, columns) = (frames.len(), frames.columns.padded_len());
    let [alpha_bytes, record_bytes] =
        [trellis.alpha_len(), trellis.record_len()].map(|len| len * size_of::<G>());
    let segment_len =
        if gradient { segment_len(len, alpha_bytes, record_bytes) } else { FORWARD_ONLY_SEGMENT };
    let mut workspace = Workspace::take();
    let mut alpha = trellis.start();
    let mut kernel = Kernel {
        simd,
        records: workspace.numbers(segment_len * trellis.record_len()),
        trellis,
        frames,
        scores: vec![G::of(f64::NEG_INFINITY); columns],
        probabilities: ScaledVec::zeros(columns),
        scales: vec![G::default(); len],
        valid: true,
        summed: Summed { total: f64::NAN, relative_total: f64::NAN, posteriors: Vec::new() },
    };
    if gradient {
        run_checkpointed(&mut kernel, alpha, len, segment_len);
    } else {
        segments(len, segment_len).for_each(|segment| alpha = kernel.forward(&alpha, segment));
        kernel.terminate(&alpha);
    }
    kernel.valid.then_some(kernel.summed)
}

struct Kernel<'a, 'b, S, F, G, T> {
    simd: S,
    trellis: T,
    frames: &'a mut Frames<'b, F>,
    /// The trellis's record of each frame of a segment.
    records: &'a mut [G],
    /// The columns of one frame, as logs and as probabilities.
    scores: Vec<G>,
    probabilities: ScaledVec<G>,
    /// The log of each frame's scaling factor.
    scales: Vec<G>,
    valid: bool,
    summed: Summed<G>,
}

impl<S: Simd, F: Float, G: Real, T: Trellis<G>> Kernel<'_, '_, S, F, G, T> {
    /// Reading and computing alternate frame by frame, so that waits for memory overlap with work.
    #[inline(always)]
    fn forward_frames(&mut self, alpha: &mut T::Alpha, frames: Range<usize>) {
        for (frame, record) in frames.zip(self.records.chunks_exact_mut(self.trellis.record_len()))
        {
            check_interrupt();
            self.valid &= self.frames.read(self.simd, frame, &mut self.scores);
            let FrameSummary { peak, .. } = FrameSummary::of_scores(self.simd, &self.scores);
            self.valid &= !peak.is_nan();
            if !self.valid {
                return;
            }
            // The best class then has a probability of exactly 1, so rounding errors do not
            // accumulate over confident frames.
            self.scales[frame] = G::of(if peak.is_finite() { peak } else { 0.0 });
            exponentiate(self.simd, &self.scores, self.scales[frame], &mut self.probabilities);
            self.trellis.forward(alpha, frame, self.probabilities.view(), record);
        }
    }

    #[inline(always)]
    fn backward_frames(&mut self, frames: Range<usize>) {
        let columns = self.scores.len();
        self.summed.posteriors.resize(self.frames.len() * columns, G::default());
        let rows = &mut self.summed.posteriors[frames.start * columns..frames.end * columns];
        let records = self.records.chunks_exact(self.trellis.record_len());
        for (row, record) in rows.chunks_exact_mut(columns).zip(records).rev() {
            check_interrupt();
            self.trellis.backward(record, row);
        }
        for row in rows.chunks_exact_mut(columns) {
            normalize(self.simd, row);
        }
    }
}

impl<S: Simd, F: Float, G: Real, T: Trellis<G>> Recursion for Kernel<'_, '_, S, F, G, T> {
    type Row = T::Alpha;

    fn forward(&mut self, start: &Self::Row, frames: Range<usize>) -> Self::Row {
        let mut alpha = start.clone();
        if self.valid {
            vectorize!(self.simd, self.forward_frames(&mut alpha, frames));
        }
        alpha
    }

    fn terminate(&mut self, last: &Self::Row) -> bool {
        if self.valid {
            let scales = self.scales.iter().enumerate();
            let scale: f64 = scales.map(|(t, &scale)| self.frames.normalize(t, scale.wide())).sum();
            self.summed.relative_total = vectorize!(self.simd, self.trellis.finish(last));
            self.summed.total = self.summed.relative_total + scale;
        }
        self.summed.total.is_finite()
    }

    fn backward(&mut self, frames: Range<usize>) {
        vectorize!(self.simd, self.backward_frames(frames));
    }
}

/// Turns a frame's scores, minus `scale`, into probabilities.
#[inline(always)]
fn exponentiate<S: Simd, F: Real>(
    simd: S,
    scores: &[F],
    scale: F,
    probabilities: &mut ScaledVec<F>,
) {
    let mut probabilities = probabilities.view_mut();
    for (index, vector) in scores.chunks_exact(lanes::<S, F>()).enumerate() {
        // Knuth's two-sum: the difference, and exactly what its rounding lost.
        let score = load(simd, vector, 0);
        let difference = score - scale;
        let taken = difference - score;
        let lost = (score - (difference - taken)) - (taken + scale);
        probabilities.store(index * lanes::<S, F>(), Scaled::<S, F>::exp(difference, lost));
    }
}

/// Normalises a row by its own sum and not by the utterance's total, so that the rounding errors of
/// its terms cancel.
#[inline(always)]
fn normalize<S: Simd, F: Real>(simd: S, row: &mut [F]) {
    let mut sums = splat::<S, F>(simd, 0.0);
    for vector in row.chunks_exact(lanes::<S, F>()) {
        sums += load(simd, vector, 0);
    }
    let sum = sums.reduce_sum();
    if sum > F::default() {
        for vector in row.chunks_exact_mut(lanes::<S, F>()) {
            store::<S, F>(load(simd, vector, 0) / sum, vector, 0);
        }
    }
}
