//! Shortest distances in a graph that may have cycles.
//!
//! The tropical semiring takes the Bellman-Ford algorithm with a queue. The log
//! semiring then takes Mohri's generic single-source algorithm, until the sums stop changing.

use super::semiring::ZERO;
use super::{ArcId, NO_ARC, Semiring};
use crate::memory::zeroed;
use crate::threads::check_interrupt_at;
use crate::{Arc, EPSILON, Fsa, FsaError, StateId};

/// A gain below this is the rounding of `f32` scores, and must not make a cycle of the score 0 look
/// positive. It is OpenFst's threshold.
const TOLERANCE: f64 = 1e-6;
/// What is this far below a sum, as a natural log, no longer changes it: a factor of 1e-13.
const NEGLIGIBLE: f64 = 30.0;
/// Enough for a self-loop with a probability of 0.9997.
const MAX_EXTRA_ROUNDS: usize = 100_000;

#[derive(Clone, Copy)]
pub(super) struct Edge {
    pub(super) arc: ArcId,
    pub(super) to: StateId,
    pub(super) score: f64,
}

/// A state that a search has reached.
#[derive(Clone, Copy)]
pub(super) struct Reached {
    pub(super) state: StateId,
    pub(super) distance: f64,
    /// The last arc of the best path here, and the place among the reached of the state before it.
    pub(super) best_arc: ArcId,
    previous: u32,
    /// What has been added to the distance, but not yet passed on.
    residual: f64,
    is_queued: bool,
}

/// Scratch space for searches of one graph. Each takes time only for the states that it reaches.
pub(super) struct Relaxation {
    /// For each state, one more than its place in `reached`, or 0.
    places: Vec<u32>,
    reached: Vec<Reached>,
    this_round: Vec<u32>,
    next_round: Vec<u32>,
    steps: usize,
}

impl Relaxation {
    pub(super) fn new(states: usize) -> Self {
        let (reached, this_round, next_round) = Default::default();
        Self { places: zeroed(states), reached, this_round, next_round, steps: 0 }
    }

    /// In the order in which the last search found them.
    pub(super) fn reached(&self) -> &[Reached] {
        &self.reached
    }

    /// Replaces `arcs` by those of the best path to a reached state.
    pub(super) fn write_best_path(&self, end: &Reached, arcs: &mut Vec<ArcId>) {
        arcs.clear();
        let mut step = end;
        while step.best_arc != NO_ARC {
            arcs.push(step.best_arc);
            step = &self.reached[step.previous as usize];
        }
        arcs.reverse();
    }

    /// Finds the distance of each state from `sources`, which are distinct states with their scores.
    pub(super) fn search<I: Iterator<Item = Edge>>(
        &mut self,
        sources: impl Iterator<Item = (StateId, f64)> + Clone,
        edges: impl Fn(StateId) -> I,
        semiring: Semiring,
    ) -> Result<(), FsaError> {
        self.reached.drain(..).for_each(|old| self.places[old.state as usize] = 0);
        self.next_round.clear();
        self.find_best_paths(sources.clone(), &edges)?;
        match semiring {
            Semiring::Tropical => Ok(()),
            Semiring::Log => self.sum_paths(sources, &edges),
        }
    }

    fn find_best_paths<I: Iterator<Item = Edge>>(
        &mut self,
        sources: impl Iterator<Item = (StateId, f64)>,
        edges: impl Fn(StateId) -> I,
    ) -> Result<(), FsaError> {
        for (state, score) in sources {
            let place = self.place(state);
            self.enqueue(place).distance = score;
        }
        // A best path is longer than the number of states only if it gains by going round.
        let unfinished = self.run_rounds(0, |this, previous| {
            let Reached { state, distance: so_far, .. } = this.reached[previous as usize];
            for edge in edges(state).filter(|edge| edge.score > ZERO) {
                let (place, distance) = (this.place(edge.to), so_far + edge.score);
                if distance > this.reached[place as usize].distance + TOLERANCE {
                    let next = this.enqueue(place);
                    *next = Reached { distance, best_arc: edge.arc, previous, ..*next };
                }
            }
        });
        unfinished.map_or(Ok(()), |state| Err(FsaError::PositiveCycle { state }))
    }

    fn sum_paths<I: Iterator<Item = Edge>>(
        &mut self,
        sources: impl Iterator<Item = (StateId, f64)>,
        edges: impl Fn(StateId) -> I,
    ) -> Result<(), FsaError> {
        let add = |this: &mut Self, state, score: f64| {
            let place = this.place(state);
            let sums = &mut this.reached[place as usize];
            sums.distance = Semiring::Log.plus(sums.distance, score);
            sums.residual = Semiring::Log.plus(sums.residual, score);
            if sums.residual > sums.distance - NEGLIGIBLE {
                this.enqueue(place);
            }
        };
        self.reached.iter_mut().for_each(|state| state.distance = ZERO);
        sources.for_each(|(state, score)| add(self, state, score));
        let unfinished = self.run_rounds(MAX_EXTRA_ROUNDS, |this, place| {
            let from = &mut this.reached[place as usize];
            let (state, residual) = (from.state, std::mem::replace(&mut from.residual, ZERO));
            for edge in edges(state).filter(|edge| edge.score > ZERO) {
                add(this, edge.to, residual + edge.score);
            }
        });
        unfinished.map_or(Ok(()), |state| Err(FsaError::DivergentSum { state }))
    }

    /// Relaxes the queued states until there are none. Gives a state that is still queued after a
    /// round for each reached state, and `extra_rounds` more.
    fn run_rounds(
        &mut self,
        extra_rounds: usize,
        mut relax: impl FnMut(&mut Self, u32),
    ) -> Option<StateId> {
        let mut earlier_residuals = Vec::new();
        for round in 0.. {
            let &first = self.next_round.first()?;
            if round > self.reached.len() + extra_rounds {
                return Some(self.reached[first as usize].state);
            }
            if extra_rounds > 0 && self.diverges(round, &mut earlier_residuals) {
                return Some(self.reached[first as usize].state);
            }
            std::mem::swap(&mut self.this_round, &mut self.next_round);
            self.next_round.clear();
            for index in 0..self.this_round.len() {
                self.steps += 1;
                check_interrupt_at(self.steps);
                let place = self.this_round[index];
                self.reached[place as usize].is_queued = false;
                relax(self, place);
            }
        }
        None
    }

    /// If every state has got back at least the residual that it had at an earlier round, that will
    /// happen for ever. As in Brent's cycle detection, the earlier round is the last power of two.
    fn diverges(&self, round: usize, earlier: &mut Vec<(usize, f64)>) -> bool {
        let is_back = |&(place, residual): &(usize, f64)| self.reached[place].residual >= residual;
        let diverges = !earlier.is_empty() && earlier.iter().all(is_back);
        if round.is_power_of_two() {
            let residuals = self.reached.iter().map(|state| state.residual).enumerate();
            *earlier = residuals.filter(|&(_, residual)| residual > ZERO).collect();
        }
        diverges
    }

    fn place(&mut self, state: StateId) -> u32 {
        if self.places[state as usize] == 0 {
            let (distance, residual) = (ZERO, ZERO);
            self.reached.push(Reached {
                state,
                distance,
                best_arc: NO_ARC,
                previous: 0,
                residual,
                is_queued: false,
            });
            self.places[state as usize] = self.reached.len() as u32;
        }
        self.places[state as usize] - 1
    }

    fn enqueue(&mut self, place: u32) -> &mut Reached {
        let state = &mut self.reached[place as usize];
        if !std::mem::replace(&mut state.is_queued, true) {
            self.next_round.push(place);
        }
        state
    }
}

#[inline]
pub(super) fn is_epsilon(arc: &Arc) -> bool {
    arc.input == EPSILON && arc.output == EPSILON
}

/// The arcs of a state that have ε on both sides.
pub(super) fn epsilon_edges(fsa: &Fsa, state: StateId) -> impl Iterator<Item = Edge> {
    let arcs = fsa.numbered_arcs_from(state);
    let epsilons = arcs.filter(|(_, arc)| is_epsilon(arc));
    epsilons.map(|(position, arc)| Edge { arc: position, to: arc.next, score: arc.score.into() })
}

/// Whether some cycle of ε arcs has a positive score.
pub(crate) fn has_positive_epsilon_cycle(fsa: &Fsa) -> bool {
    let (sources, edges) =
        (fsa.states().map(|state| (state, 0.0)), |state| epsilon_edges(fsa, state));
    Relaxation::new(fsa.num_states()).search(sources, edges, Semiring::Tropical).is_err()
}
