//! Forward-backward posteriors: of each class at each frame, and of each arc over all frames.

use std::ops::Range;

use rayon::prelude::*;

use super::{Emissions, Float, Layout, LossOptions, ScoreError, loss};
use crate::algo::{Semiring, epsilon_order};
use crate::score::trellis::checkpointing::{Recursion, run_checkpointed, segment_len};
use crate::threads::{check_interrupt, in_order};
use crate::{Arc, EPSILON, Fsa, FsaVec, Result, StateId, WILDCARD};

const NO_PATH: f64 = f64::NEG_INFINITY;

/// The posterior probability, or occupancy, of each class at each frame, given the graph.
///
/// The result is dense, of the [shape](Emissions::shape) of `emissions`, which may be logits. It is
/// zero in the padding and for an utterance with no path. It is minus the gradient of the [`loss`].
///
/// # Errors
/// As for [`loss`].
pub fn posteriors<F: Float>(graphs: &FsaVec, emissions: &Emissions<'_, F>) -> Result<Vec<F>> {
    let weights = vec![F::of(-1.0); emissions.lengths().len()];
    let loss = loss(graphs, emissions, LossOptions::default())?;
    loss.weighted_gradient(emissions, &weights, Layout::BatchFirst)
}

/// The expected counts of a graph's arcs and final states for one utterance. They are the
/// derivatives of the log-likelihood, which is minus the [`loss`], with respect to the graph's
/// scores.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ArcCounts {
    /// For each arc.
    pub arcs: Vec<f64>,
    /// For each state, the probability of ending there.
    pub finals: Vec<f64>,
}

/// The expected count of each arc, for each utterance, as needed to train the scores of a graph.
///
/// Graphs and paths are as for [`loss`], but the work is always done on the CPU, in `f64`, and takes
/// an exponential for each arc and frame. An utterance with no path has zero counts.
///
/// # Errors
/// As for [`loss`].
pub fn arc_counts<F: Float>(
    graphs: &FsaVec,
    emissions: &Emissions<'_, F>,
) -> Result<Vec<ArcCounts>> {
    emissions.shape.check_graphs(graphs.len())?;
    let fsas = graphs.to_fsas()?;
    let of_utterance = |utterance: usize| {
        let fsa = &fsas[utterance.min(fsas.len() - 1)];
        let classes = fsa.arcs().iter().map(|arc| arc.input).filter(|&label| label < WILDCARD);
        emissions.shape.check_class(utterance, classes.max().unwrap_or(0))?;
        let mut epsilon_sources =
            epsilon_order(fsa).map_err(|state| ScoreError::EpsilonCycle { utterance, state })?;
        epsilon_sources
            .retain(|&state| fsa.arcs_from(state).iter().any(|arc| arc.input == EPSILON));
        Ok(Counter::count(fsa, emissions, utterance, epsilon_sources))
    };
    // Collected in full, so that the error is the first utterance's at any thread count.
    let utterances = (0..emissions.lengths().len()).into_par_iter().with_max_len(1);
    in_order(utterances.map(of_utterance))
}

/// Forward-backward in the log semiring, arc by arc.
struct Counter<'a, F> {
    fsa: &'a Fsa,
    emissions: &'a Emissions<'a, F>,
    utterance: usize,
    /// The states that ε arcs leave, in topological order.
    epsilon_sources: Vec<StateId>,
    /// Before each frame of the current segment.
    alphas: Vec<Vec<f64>>,
    beta: Vec<f64>,
    total: f64,
    counts: ArcCounts,
}

impl<'a, F: Float> Counter<'a, F> {
    fn count(
        fsa: &'a Fsa,
        emissions: &'a Emissions<'a, F>,
        utterance: usize,
        epsilon_sources: Vec<StateId>,
    ) -> ArcCounts {
        let counts =
            ArcCounts { arcs: vec![0.0; fsa.num_arcs()], finals: vec![0.0; fsa.num_states()] };
        let (alphas, beta) =
            (Vec::new(), fsa.final_scores().iter().map(|&end| end.into()).collect());
        let mut counter = Self {
            fsa,
            emissions,
            utterance,
            epsilon_sources,
            alphas,
            beta,
            total: NO_PATH,
            counts,
        };
        let mut start: Vec<f64> =
            fsa.states().map(|s| if s == 0 { 0.0 } else { NO_PATH }).collect();
        counter.forward_over_epsilons(&mut start);
        let (frames, row_bytes) = (emissions.lengths()[utterance], size_of_val(&start[..]));
        run_checkpointed(&mut counter, start, frames, segment_len(frames, row_bytes, row_bytes));
        counter.counts
    }

    /// Gives the score of taking an arc at `frame`, unless it is an ε arc.
    fn scores_at(&self, frame: usize) -> impl Fn(&Arc) -> Option<f64> + use<'a, F> {
        check_interrupt();
        let scores = self.emissions.scores_at(self.utterance, frame);
        let best =
            (0..self.emissions.shape.classes).map(|c| scores(c).wide()).fold(NO_PATH, f64::max);
        move |arc| match arc.input {
            EPSILON => None,
            WILDCARD => Some(f64::from(arc.score) + best),
            class => Some(f64::from(arc.score) + scores(class as usize).wide()),
        }
    }

    fn forward_over_epsilons(&self, alpha: &mut [f64]) {
        for &state in &self.epsilon_sources {
            for arc in self.fsa.arcs_from(state).iter().filter(|arc| arc.input == EPSILON) {
                let through = alpha[state as usize] + f64::from(arc.score);
                alpha[arc.next as usize] = Semiring::Log.plus(alpha[arc.next as usize], through);
            }
        }
    }

    fn backward_over_epsilons(&mut self, alpha: &[f64]) {
        for &state in self.epsilon_sources.iter().rev() {
            for (position, arc) in self.fsa.numbered_arcs_from(state) {
                if arc.input == EPSILON {
                    let (state, rest) =
                        (state as usize, f64::from(arc.score) + self.beta[arc.next as usize]);
                    self.counts.arcs[position as usize] += (alpha[state] + rest - self.total).exp();
                    self.beta[state] = Semiring::Log.plus(self.beta[state], rest);
                }
            }
        }
    }
}

impl<F: Float> Recursion for Counter<'_, F> {
    type Row = Vec<f64>;

    fn forward(&mut self, start: &Vec<f64>, frames: Range<usize>) -> Vec<f64> {
        self.alphas.clear();
        let mut alpha = start.clone();
        for frame in frames {
            let (score_of, mut after) = (self.scores_at(frame), vec![NO_PATH; alpha.len()]);
            for (state, &before) in self.fsa.states().zip(&alpha).filter(|&(_, &a)| a != NO_PATH) {
                for arc in self.fsa.arcs_from(state) {
                    let (next, score) = (&mut after[arc.next as usize], score_of(arc));
                    *next = score.map_or(*next, |score| Semiring::Log.plus(*next, before + score));
                }
            }
            self.forward_over_epsilons(&mut after);
            self.alphas.push(std::mem::replace(&mut alpha, after));
        }
        alpha
    }

    fn terminate(&mut self, last: &Vec<f64>) -> bool {
        let ends = || last.iter().zip(&self.beta).map(|(alpha, beta)| alpha + beta);
        self.total = Semiring::Log.sum(ends());
        if self.total == NO_PATH {
            return false;
        }
        self.counts.finals = ends().map(|end| (end - self.total).exp()).collect();
        self.backward_over_epsilons(last);
        true
    }

    fn backward(&mut self, frames: Range<usize>) {
        for (frame, alpha) in frames.zip(std::mem::take(&mut self.alphas)).rev() {
            let (score_of, mut before) = (self.scores_at(frame), vec![NO_PATH; alpha.len()]);
            for (state, &so_far) in self.fsa.states().zip(&alpha).filter(|&(_, &a)| a != NO_PATH) {
                for (position, arc) in self.fsa.numbered_arcs_from(state) {
                    let Some(score) = score_of(arc) else { continue };
                    let rest = score + self.beta[arc.next as usize];
                    self.counts.arcs[position as usize] += (so_far + rest - self.total).exp();
                    before[state as usize] = Semiring::Log.plus(before[state as usize], rest);
                }
            }
            self.beta = before;
            self.backward_over_epsilons(&alpha);
        }
    }
}
