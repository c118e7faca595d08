//! Forward-backward on a general graph.

use fearless_simd::prelude::*;

use super::Trellis;
use super::sparse::{Product, SparseMatrix};
use crate::Fsa;
use crate::score::ctc::transitions::{Term, TransitionMatrix};
use crate::score::trellis::batch::Columns;
use crate::simd::float::Real;
use crate::simd::gather::Indices;
use crate::simd::scaled::{Scaled, ScaledArray, ScaledSlice, ScaledVec, log_sum};
use crate::simd::vector::{Vector, lanes, splat};

/// The precomputed form of a graph, shared by all utterances that use it. The nodes have the first
/// slots in both directions.
pub(super) struct GeneralPlan {
    forward: SparseMatrix,
    backward: SparseMatrix,
    /// The column of each node's slot, in each direction.
    forward_columns: Indices,
    backward_columns: Indices,
    /// The forward slot of each node's backward slot, unless they are the same.
    forward_slots: Option<Indices>,
    /// In forward slots.
    finals: Vec<Term>,
    max_log_growth: f64,
}

impl GeneralPlan {
    pub(super) fn new(fsa: &Fsa, columns: &Columns) -> Result<Self, u32> {
        let transitions = TransitionMatrix::new(fsa, columns)?;
        let forward = SparseMatrix::new(&transitions.forward, &transitions.level_starts);
        let backward = SparseMatrix::new(&transitions.backward, &transitions.level_starts);
        let by_slot = |matrix: &SparseMatrix, values: &[u32]| {
            let mut arranged = vec![0; transitions.node_columns.len()];
            let nodes = matrix.slots[..arranged.len()].iter().zip(values);
            nodes.for_each(|(&slot, &value)| arranged[slot as usize] = value);
            Indices::new(arranged)
        };
        let in_slots = |end: &Term| Term { source: forward.slots[end.source as usize], ..*end };
        Ok(Self {
            forward_columns: by_slot(&forward, &transitions.node_columns),
            backward_columns: by_slot(&backward, &transitions.node_columns),
            forward_slots: (forward.slots != backward.slots)
                .then(|| by_slot(&backward, &forward.slots)),
            finals: transitions.finals.iter().map(in_slots).collect(),
            max_log_growth: transitions.max_log_growth(fsa.num_arcs()),
            forward,
            backward,
        })
    }

    /// An upper bound on what one frame's arcs can add to the log of a sum of paths.
    pub(super) fn max_log_growth(&self) -> f64 {
        self.max_log_growth
    }
}

/// A frame's record has the nodes' alpha, and then the columns' probabilities.
pub(super) struct GeneralTrellis<'a, S: Simd, F: Real> {
    simd: S,
    plan: &'a GeneralPlan,
    forward: Product<'a, F>,
    backward: Product<'a, F>,
    /// The nodes' slots, with padding.
    nodes: usize,
    /// The length of a row of probabilities.
    columns: usize,
    /// The backward variables: the total probability of the paths from each vertex to the end.
    beta: ScaledVec<F>,
    /// Alpha times beta for each node, at one frame.
    joint: Vec<Scaled<S, F>>,
}

impl<'a, S: Simd, F: Real> GeneralTrellis<'a, S, F> {
    pub(super) fn new(simd: S, plan: &'a GeneralPlan, columns: usize) -> Self {
        let (forward, backward) = (Product::new(&plan.forward), Product::new(&plan.backward));
        let nodes = plan.forward.level(0).len();
        let joint = vec![Scaled::zero(simd); nodes / lanes::<S, F>()];
        Self { simd, plan, beta: backward.first_values(), forward, backward, nodes, columns, joint }
    }

    fn compute_joins(&self, alpha: &mut ScaledVec<F>) {
        for level in 1..self.plan.forward.num_levels() {
            self.forward.compute(self.simd, level, alpha);
        }
    }

    /// Adds the nodes' joint probabilities to their columns, divided by two to the power of
    /// `exponent`.
    #[inline(always)]
    fn add_posteriors(&self, exponent: F, posteriors: &mut [F]) {
        let exponent = Vector::<S, F>::splat(self.simd, exponent);
        let columns = self.plan.backward_columns.as_slice().chunks_exact(lanes::<S, F>());
        for (joint, columns) in self.joint.iter().zip(columns) {
            let relative = joint.relative_to(exponent);
            // Most are negligible and skipped. Half of the rest add to the blank's sum, and so form
            // a dependency chain.
            let mut counted = relative.simd_gt(F::of(F::NEGLIGIBLE_POSTERIOR)).to_bitmask();
            while counted != 0 {
                let lane = counted.trailing_zeros() as usize;
                posteriors[columns[lane] as usize] += relative[lane];
                counted &= counted - 1;
            }
        }
    }
}

impl<S: Simd, F: Real> Trellis<F> for GeneralTrellis<'_, S, F> {
    type Alpha = ScaledVec<F>;

    fn start(&mut self) -> Self::Alpha {
        let mut alpha = self.forward.first_values();
        self.forward.compute(self.simd, 0, &mut alpha);
        self.compute_joins(&mut alpha);
        self.forward.end_first_step(&mut alpha);
        alpha
    }

    fn alpha_len(&self) -> usize {
        2 * self.forward.num_values()
    }

    #[inline(always)]
    fn record_len(&self) -> usize {
        2 * (self.nodes + self.columns)
    }

    #[inline(always)]
    fn forward(
        &mut self,
        alpha: &mut Self::Alpha,
        _frame: usize,
        probabilities: ScaledSlice<'_, F>,
        record: &mut [F],
    ) {
        let (simd, plan, matrix) = (self.simd, self.plan, &self.plan.forward);
        let (recorded_alpha, recorded_probabilities) = record.split_at_mut(2 * self.nodes);
        ScaledArray::within_mut(recorded_probabilities).copy_from(probabilities);
        alpha.copy_within(matrix.current(0)..matrix.previous(0), matrix.previous(0));
        self.forward.compute(simd, 0, alpha);

        let (mut values, mut recorded) =
            (alpha.view_mut(), ScaledArray::within_mut(recorded_alpha));
        for node in (0..self.joint.len()).map(|index| index * lanes::<S, F>()) {
            let emitted = probabilities.gather(simd, &plan.forward_columns, node);
            let value = values.load(simd, matrix.current(node)).times(emitted);
            values.store(matrix.current(node), value);
            recorded.store(node, value);
        }
        self.compute_joins(alpha);
    }

    fn finish(&mut self, alpha: &Self::Alpha) -> f64 {
        let log = |end: &Term| alpha.log(self.plan.forward.current(end.source as usize));
        log_sum(self.plan.finals.iter().map(|end| log(end) + f64::from(end.score)))
    }

    #[inline(always)]
    fn backward(&mut self, record: &[F], posteriors: &mut [F]) {
        let (simd, plan, matrix) = (self.simd, self.plan, &self.plan.backward);
        for level in (0..matrix.num_levels()).rev() {
            self.backward.compute(simd, level, &mut self.beta);
        }
        self.backward.end_first_step(&mut self.beta);

        let (alphas, probabilities) = record.split_at(2 * self.nodes);
        let (alphas, probabilities) =
            (ScaledArray::within(alphas), ScaledArray::within(probabilities));
        let (mut betas, previous) = (self.beta.view_mut(), matrix.previous(0));
        let mut largest = splat::<S, F>(simd, f64::NEG_INFINITY);
        for (index, joint) in self.joint.iter_mut().enumerate() {
            let node = index * lanes::<S, F>();
            let alpha = match &plan.forward_slots {
                Some(slots) => alphas.gather(simd, slots, node),
                None => alphas.load(simd, node),
            };
            let beta = betas.load(simd, matrix.current(node));
            *joint = alpha.times(beta);
            largest = largest.max(joint.exponent);
            let emitted = probabilities.gather(simd, &plan.backward_columns, node);
            betas.store(previous + node, beta.times(emitted));
        }
        self.add_posteriors(largest.reduce_max(), posteriors);
    }
}
