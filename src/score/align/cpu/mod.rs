//! The Viterbi algorithm on the CPU, with one thread for each utterance. Scores are `f64` logs.

mod chain;
mod general;
mod slices;

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};

use super::incoming::Incoming;
use super::path::{BestPath, Visit};
use super::{AlignOptions, Alignment, WILDCARD_PENALTY};
use crate::score::trellis::batch::{Batch, Columns, Kind};
use crate::score::trellis::checkpointing::{Recursion, run_checkpointed, segment_len};
use crate::score::trellis::emissions::Emissions;
use crate::score::trellis::frames::Frames;
use crate::simd::float::Float;
use crate::simd::instruction_set::instruction_set;
use crate::{Fsa, FsaVec, Result};
use chain::ChainSearch;
use general::GeneralSearch;

/// The recursion of one kind of graph. `scores` has a row of the columns and a 0 for each frame.
pub(super) trait Search {
    /// The row before the first frame.
    fn start(&mut self) -> Vec<f64>;

    /// The bytes that the backtrace needs for each frame.
    fn record_bytes(&self) -> usize;

    /// Runs the recursion over `frames` from `start`, and records them for the backtrace.
    fn forward(&mut self, start: &[f64], frames: Range<usize>, scores: &[f64]) -> Vec<f64>;

    /// Picks the end of the path from the row after the last frame, and gives its score.
    fn finish(&mut self, last: &[f64]) -> f64;

    /// Follows the path back over the recorded frames.
    fn backtrace(&mut self, scores: &[f64], visits: &mut [Visit]);
}

pub(super) fn run<F: Float>(
    graphs: &FsaVec,
    batch: &Batch<'_>,
    emissions: &Emissions<'_, F>,
    options: AlignOptions,
) -> Result<Vec<Alignment>> {
    let level = instruction_set()?;
    let planner = |fsa: &Fsa, columns: &Columns| Incoming::new(fsa, columns, options);
    batch.map(&options.extra_labels(), planner, |utterance, plan| {
        let frames = Frames::new(emissions, utterance, &plan.columns, options.logits);
        let width = plan.columns.len() + 1;
        let search: &mut dyn Search = match &plan.kind {
            Kind::Chain(chain) => {
                &mut ChainSearch::new(level, chain, width, frames.len(), options.open_ends)
            }
            Kind::General(incoming) => &mut GeneralSearch::new(level, incoming, width),
        };
        let row = search.start();
        let record_bytes = search.record_bytes() + width * size_of::<f64>();
        let segment_len = segment_len(frames.len(), size_of_val(&*row), record_bytes);
        let visits = vec![Visit::default(); frames.len()];
        let mut kernel = Kernel { level, search, frames, scores: Vec::new(), total: 0.0, visits };
        run_checkpointed(&mut kernel, row, emissions.lengths()[utterance], segment_len);

        let index = batch.graph_of(utterance);
        let best = BestPath::new(batch.graph(index), plan, kernel.total, &kernel.visits);
        Alignment::new(graphs, index, options.blank, &best)
    })
}

struct Kernel<'a, F> {
    level: Level,
    search: &'a mut dyn Search,
    frames: Frames<'a, F>,
    scores: Vec<f64>,
    /// NaN once a score has been invalid.
    total: f64,
    visits: Vec<Visit>,
}

impl<F: Float> Kernel<'_, F> {
    #[inline(always)]
    fn read_scores<S: Simd>(&mut self, simd: S, frames: Range<usize>) {
        let (columns, mut valid) = (self.frames.columns, true);
        let width = columns.len() + 1;
        self.scores.resize(frames.len() * width, 0.0);
        for (frame, row) in frames.clone().zip(self.scores.chunks_exact_mut(width)) {
            valid &= self.frames.read(simd, frame, row);
        }
        if !self.scores.iter().fold(valid, |valid, &score| valid & (score < f64::INFINITY)) {
            self.total = f64::NAN;
        }
        // Without summaries there are neither logits nor a wildcard.
        if self.frames.summaries.is_empty() {
            return;
        }
        for (frame, row) in frames.zip(self.scores.chunks_exact_mut(width)) {
            row.iter_mut().for_each(|score| *score = self.frames.normalize(frame, *score));
            row[columns.classes().len()] -= WILDCARD_PENALTY;
            row[columns.len()] = 0.0;
        }
    }
}

impl<F: Float> Recursion for Kernel<'_, F> {
    type Row = Vec<f64>;

    fn forward(&mut self, start: &Self::Row, frames: Range<usize>) -> Self::Row {
        dispatch!(self.level, simd => self.read_scores(simd, frames.clone()));
        self.search.forward(start, frames, &self.scores)
    }

    fn terminate(&mut self, last: &Self::Row) -> bool {
        self.total += self.search.finish(last);
        self.total.is_finite()
    }

    fn backward(&mut self, frames: Range<usize>) {
        self.search.backtrace(&self.scores, &mut self.visits[frames]);
    }
}
