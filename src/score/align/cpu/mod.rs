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

/// Gives the scores of one frame after another, so that a step of the recursion hides the cache misses
/// of later ones.
pub(super) trait Rows {
    /// The score of each column, and then a 0.
    fn next(&mut self) -> &[f64];
}

/// The recursion of one kind of graph. `scores` has a row of the columns and a 0 for each frame.
pub(super) trait Search {
    /// The row before the first frame.
    fn start(&mut self) -> Vec<f64>;

    /// The bytes that the backtrace needs for each frame.
    fn record_bytes(&self) -> usize;

    /// Runs the recursion over `frames` from `start`, and records them for the backtrace.
    fn forward(&mut self, start: &[f64], frames: Range<usize>, scores: &mut dyn Rows) -> Vec<f64>;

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
        let reader = Reader { level, frames, scores: Vec::new(), frame: 0, is_valid: true };
        let mut kernel = Kernel { search, reader, total: 0.0, visits };
        run_checkpointed(&mut kernel, row, emissions.lengths()[utterance], segment_len);

        let index = batch.graph_of(utterance);
        let best = BestPath::new(batch.graph(index), plan, kernel.total, &kernel.visits);
        Alignment::new(graphs, index, options.blank, &best)
    })
}

struct Reader<'a, F> {
    level: Level,
    frames: Frames<'a, F>,
    /// The rows of the segment so far.
    scores: Vec<f64>,
    /// The next to be read.
    frame: usize,
    is_valid: bool,
}

impl<F: Float> Reader<'_, F> {
    #[inline(always)]
    fn read<S: Simd>(&mut self, simd: S, start: usize) {
        let (columns, row) = (self.frames.columns, &mut self.scores[start..]);
        let is_valid = self.frames.read(simd, self.frame, row);
        self.is_valid &= row.iter().fold(is_valid, |all, &score| all & (score < f64::INFINITY));
        // Without summaries there are neither logits nor a wildcard.
        if !self.frames.summaries.is_empty() {
            row.iter_mut().for_each(|score| *score = self.frames.normalize(self.frame, *score));
            row[columns.classes().len()] -= WILDCARD_PENALTY;
            row[columns.len()] = 0.0;
        }
    }
}

impl<F: Float> Rows for Reader<'_, F> {
    fn next(&mut self) -> &[f64] {
        let start = self.scores.len();
        self.scores.resize(start + self.frames.columns.len() + 1, 0.0);
        dispatch!(self.level, simd => self.read(simd, start));
        self.frame += 1;
        &self.scores[start..]
    }
}

struct Kernel<'a, F> {
    search: &'a mut dyn Search,
    reader: Reader<'a, F>,
    /// NaN if a score is invalid.
    total: f64,
    visits: Vec<Visit>,
}

impl<F: Float> Recursion for Kernel<'_, F> {
    type Row = Vec<f64>;

    fn forward(&mut self, start: &Self::Row, frames: Range<usize>) -> Self::Row {
        let reader = &mut self.reader;
        reader.frame = frames.start;
        reader.scores.clear();
        reader.scores.reserve(frames.len() * (reader.frames.columns.len() + 1));
        self.search.forward(start, frames, reader)
    }

    fn terminate(&mut self, last: &Self::Row) -> bool {
        self.total = if self.reader.is_valid { self.search.finish(last) } else { f64::NAN };
        self.total.is_finite()
    }

    fn backward(&mut self, frames: Range<usize>) {
        self.search.backtrace(&self.reader.scores, &mut self.visits[frames]);
    }
}
