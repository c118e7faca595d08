//! The recursions of any graph.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};

use super::cpu::{Probabilities, Trellis};
use super::network::{Network, Term};
use super::sparse::{Product, SparseMatrix};
use crate::Fsa;
use crate::score::batch::Columns;
use crate::score::float::Real;
use crate::score::scaled::{ScaledArray, lanes, log_sum, splat, store};

/// What the utterances that share a graph share. The nodes have the first slots in both directions.
pub(super) struct GeneralPlan {
    forward: SparseMatrix,
    backward: SparseMatrix,
    /// The column of each node's slot, in each direction.
    forward_columns: Vec<u32>,
    backward_columns: Vec<u32>,
    /// The forward slot of each node's backward slot.
    forward_slots: Vec<u32>,
    /// In forward slots.
    finals: Vec<Term>,
    largest_gain: f64,
}

impl GeneralPlan {
    pub(super) fn new(fsa: &Fsa, columns: &Columns) -> Result<Self, u32> {
        let network = Network::new(fsa, columns)?;
        let forward = SparseMatrix::new(&network.forward, &network.level_starts);
        let backward = SparseMatrix::new(&network.backward, &network.level_starts);
        let by_slot = |matrix: &SparseMatrix, values: &[u32]| {
            let mut arranged = vec![0; network.node_columns.len()];
            let nodes = matrix.slots[..arranged.len()].iter().zip(values);
            nodes.for_each(|(&slot, &value)| arranged[slot as usize] = value);
            arranged
        };
        let in_slots = |end: &Term| Term { source: forward.slots[end.source as usize], ..*end };
        let scores = network.backward.values.iter().map(|term| term.score);
        let gain = f64::from(scores.fold(0.0, f32::max)) + (fsa.num_arcs() as f64 + 1.0).ln();
        Ok(Self {
            forward_columns: by_slot(&forward, &network.node_columns),
            backward_columns: by_slot(&backward, &network.node_columns),
            forward_slots: by_slot(&backward, &forward.slots),
            finals: network.finals.iter().map(in_slots).collect(),
            largest_gain: gain * forward.num_levels() as f64,
            forward,
            backward,
        })
    }

    /// The most by which one frame's arcs can raise the log of a sum of paths.
    pub(super) fn largest_gain(&self) -> f64 {
        self.largest_gain
    }
}

pub(super) struct GeneralTrellis<'a, F> {
    plan: &'a GeneralPlan,
    forward: Product<'a, F>,
    backward: Product<'a, F>,
    /// The nodes' slots, with padding.
    nodes: usize,
    /// The length of a row of posteriors.
    columns: usize,
    /// The nodes' probabilities at one frame.
    emitted: ScaledArray<F>,
    /// The nodes' values after each frame of the segment.
    records: &'a mut ScaledArray<F>,
    /// The paths through each node at one frame.
    through: ScaledArray<F>,
    node_shares: Vec<F>,
}

impl<'a, F: Real> GeneralTrellis<'a, F> {
    pub(super) fn new(
        plan: &'a GeneralPlan,
        columns: usize,
        records: &'a mut ScaledArray<F>,
    ) -> Self {
        let nodes = plan.forward.level(0).len();
        Self {
            plan,
            forward: Product::new(&plan.forward),
            backward: Product::new(&plan.backward),
            nodes,
            columns,
            emitted: ScaledArray::zeros(nodes),
            records,
            through: ScaledArray::zeros(nodes),
            node_shares: vec![F::default(); nodes],
        }
    }

    #[inline(always)]
    fn compute_joins<S: Simd>(&mut self, simd: S) {
        for level in 1..self.plan.forward.num_levels() {
            self.forward.compute(simd, level);
        }
    }

    #[inline(always)]
    fn enter_start<S: Simd>(&mut self, simd: S) {
        self.forward.compute(simd, 0);
        self.compute_joins(simd);
        self.forward.end_first_step();
    }

    #[inline(always)]
    fn forward_frames<S: Simd>(&mut self, simd: S, probabilities: &Probabilities<F>) {
        let slots = self.plan.forward.num_slots();
        for frame in 0..probabilities.frames {
            let row = frame * probabilities.stride;
            self.emitted.gather(0, &probabilities.values, row, &self.plan.forward_columns);
            self.forward.values.copy_within(slots, 0..slots);
            self.forward.compute(simd, 0);
            for node in (0..self.nodes).step_by(lanes::<S, F>()) {
                let value =
                    self.forward.values.load(simd, node).times(self.emitted.load(simd, node));
                self.forward.values.store(node, value);
                self.records.store(frame * self.nodes + node, value);
            }
            self.compute_joins(simd);
        }
    }

    #[inline(always)]
    fn backward_frames<S: Simd>(
        &mut self,
        simd: S,
        probabilities: &Probabilities<F>,
        shares: &mut [F],
    ) {
        let plan = self.plan;
        for (frame, shares) in shares.chunks_exact_mut(self.columns).enumerate().rev() {
            for level in (0..plan.backward.num_levels()).rev() {
                self.backward.compute(simd, level);
            }
            self.backward.end_first_step();
            let row = frame * probabilities.stride;
            self.emitted.gather(0, &probabilities.values, row, &plan.backward_columns);
            self.through.gather(0, self.records, frame * self.nodes, &plan.forward_slots);
            let mut largest = splat::<S, F>(simd, f64::NEG_INFINITY);
            for node in (0..self.nodes).step_by(lanes::<S, F>()) {
                let ahead = self.backward.values.load(simd, node);
                let through = ahead.times(self.through.load(simd, node));
                largest = largest.max(through.exponent);
                self.through.store(node, through);
                let with_frame = ahead.times(self.emitted.load(simd, node));
                self.backward.values.store(plan.backward.num_slots() + node, with_frame);
            }

            let largest = largest.reduce_max();
            for node in (0..self.nodes).step_by(lanes::<S, F>()) {
                let share = self.through.load(simd, node).relative_to(largest);
                store::<S, F>(share, &mut self.node_shares, node);
            }
            // Most are zero, and half of the rest would wait in turn for the blank's sum.
            let node_shares = plan.backward_columns.iter().zip(&self.node_shares);
            for (&column, &share) in node_shares.filter(|&(_, &share)| share > F::default()) {
                shares[column as usize] += share;
            }
        }
    }
}

impl<F: Real> Trellis<F> for GeneralTrellis<'_, F> {
    fn start(&mut self) -> ScaledArray<F> {
        dispatch!(Level::new(), simd => self.enter_start(simd));
        self.forward.values.copy_of(0..self.plan.forward.num_slots())
    }

    fn forward(
        &mut self,
        start: &ScaledArray<F>,
        probabilities: &Probabilities<F>,
    ) -> ScaledArray<F> {
        self.records.grow_to(probabilities.frames * self.nodes);
        self.forward.values.copy_from(0, start, 0..start.len());
        dispatch!(Level::new(), simd => self.forward_frames(simd, probabilities));
        self.forward.values.copy_of(0..start.len())
    }

    fn total(&self, last: &ScaledArray<F>) -> f64 {
        log_sum(
            self.plan.finals.iter().map(|end| last.log(end.source as usize) + f64::from(end.score)),
        )
    }

    fn backward(&mut self, probabilities: &Probabilities<F>, shares: &mut [F]) {
        dispatch!(Level::new(), simd => self.backward_frames(simd, probabilities, shares));
    }
}
