//! The Viterbi algorithm on the CPU, with one thread for each utterance. Scores are `f64` logs.

mod chain;
mod general;
mod rows;
mod slices;

use std::ops::Range;

use super::incoming::Incoming;
use super::path::{BestPath, Visit};
use super::{AlignOptions, Alignment};
use crate::score::trellis::batch::{Batch, Columns, Kind};
use crate::score::trellis::checkpointing::{Recursion, run_checkpointed, segment_len};
use crate::score::trellis::emissions::Emissions;
use crate::score::trellis::frames::Frames;
use crate::simd::float::Float;
use crate::simd::instruction_set::instruction_set;
use crate::{Fsa, FsaVec, Result};
use chain::ChainSearch;
use general::GeneralSearch;
use rows::{Gathered, InPlace, Rows};

/// The recursion of one kind of graph, on rows of `G`.
trait Search<G> {
    /// The row before the first frame.
    fn start(&mut self) -> Vec<f64>;

    /// The bytes that the backtrace needs for each frame.
    fn record_bytes(&self) -> usize;

    /// Runs the recursion over `frames` from `start`, and records them for the backtrace.
    fn forward(&mut self, start: &[f64], frames: Range<usize>, rows: &mut dyn Rows<G>) -> Vec<f64>;

    /// Picks the end of the path from the row after the last frame, and gives its score.
    fn finish(&mut self, last: &[f64]) -> f64;

    /// Follows the path back over the recorded frames.
    fn backtrace(&mut self, rows: &dyn Rows<G>, visits: &mut [Visit]);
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
        let (len, columns) = (frames.len(), &plan.columns);
        let (total, visits) = match &plan.kind {
            Kind::Chain(chain) if frames.are_plain() => {
                let search = &mut ChainSearch::new(level, chain, columns.labels(), len, false);
                best_path(search, &mut InPlace::new(frames), len)
            }
            Kind::Chain(chain) => {
                let positions = Vec::from_iter(0..columns.len() as u32);
                let search =
                    &mut ChainSearch::new(level, chain, &positions, len, options.open_ends);
                best_path(search, &mut Gathered::new(level, frames), len)
            }
            Kind::General(incoming) => {
                let search = &mut GeneralSearch::new(level, incoming, columns.len() + 1);
                best_path(search, &mut Gathered::new(level, frames), len)
            }
        };
        let index = batch.graph_of(utterance);
        let best = BestPath::new(batch.graph(index), plan, total, &visits);
        Alignment::new(graphs, index, options.blank, &best)
    })
}

/// The score is NaN if one that the graph reads is invalid.
fn best_path<G>(
    search: &mut dyn Search<G>,
    rows: &mut dyn Rows<G>,
    frames: usize,
) -> (f64, Vec<Visit>) {
    let row = search.start();
    let record_bytes = search.record_bytes() + rows.record_bytes();
    let segment_len = segment_len(frames, size_of_val(&*row), record_bytes);
    let mut kernel = Kernel { search, rows, total: 0.0, visits: vec![Visit::default(); frames] };
    run_checkpointed(&mut kernel, row, frames, segment_len);
    (kernel.total, kernel.visits)
}

struct Kernel<'a, G> {
    search: &'a mut dyn Search<G>,
    rows: &'a mut dyn Rows<G>,
    total: f64,
    visits: Vec<Visit>,
}

impl<G> Recursion for Kernel<'_, G> {
    type Row = Vec<f64>;

    fn forward(&mut self, start: &Self::Row, frames: Range<usize>) -> Self::Row {
        self.rows.start_segment(frames.clone());
        self.search.forward(start, frames, self.rows)
    }

    fn terminate(&mut self, last: &Self::Row) -> bool {
        self.total = if self.rows.are_valid() { self.search.finish(last) } else { f64::NAN };
        self.total.is_finite()
    }

    fn backward(&mut self, frames: Range<usize>) {
        self.search.backtrace(self.rows, &mut self.visits[frames]);
    }
}
