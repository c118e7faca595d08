use super::relaxation::{Edge, Relaxation};
use super::semiring::ZERO;
use super::{ArcId, NO_ARC, Semiring, topological_order};
use crate::threads::check_interrupt_at;
use crate::{Fsa, FsaError, Ragged, Result, StateId};

/// Which paths a state's distance sums over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// From the start to the state: the forward score, alpha.
    Forward,
    /// From the state to a final state, with its final score: the backward score, beta.
    Backward,
}

/// The shortest distance of each state, with what its gradient needs.
#[derive(Clone, Debug)]
pub struct Distances {
    fsa: Fsa,
    arc_scores: Vec<f64>,
    semiring: Semiring,
    direction: Direction,
    /// A topological order of the states, or else a state on a cycle.
    order: Result<Vec<StateId>, StateId>,
    values: Vec<f64>,
    /// In the tropical semiring, the arc by which each state's best path enters it or, going
    /// backward, leaves it.
    best_arcs: Vec<ArcId>,
}

/// For each state, the sum in `semiring` of the scores of all paths in `direction`. It is -∞ where
/// there are none.
///
/// Time: O(V + E) for an acyclic graph. With cycles, the tropical semiring takes O(V E) at worst, and
/// the log semiring iterates within each strongly connected component until its sums change by less
/// than 1e-13.
///
/// # Errors
/// If a cycle has a positive score or, in the log semiring, a sum does not converge.
pub fn shortest_distance(fsa: &Fsa, semiring: Semiring, direction: Direction) -> Result<Distances> {
    let arc_scores = fsa.arcs().iter().map(|arc| arc.score.into()).collect();
    Distances::with_arc_scores(fsa, arc_scores, semiring, direction)
}

/// The sum in `semiring` of the scores of all paths through the graph, or -∞ if there are none.
///
/// # Errors
/// As for [`shortest_distance`], whose time it takes.
pub fn total_score(fsa: &Fsa, semiring: Semiring) -> Result<f64> {
    Ok(shortest_distance(fsa, semiring, Direction::Forward)?.total())
}

impl Distances {
    /// [`shortest_distance`] with these scores in place of the arcs' own.
    ///
    /// # Errors
    /// If there is not a score for each arc, or as for [`shortest_distance`].
    #[doc(hidden)]
    pub fn with_arc_scores(
        fsa: &Fsa,
        arc_scores: Vec<f64>,
        semiring: Semiring,
        direction: Direction,
    ) -> Result<Self> {
        let (found, expected) = (arc_scores.len(), fsa.num_arcs());
        if found != expected {
            return Err(FsaError::WrongCount { what: "scores", found, expected, of: "arcs" }.into());
        }
        let successors = |state| fsa.arcs_from(state).iter().map(|arc| arc.next);
        let order = topological_order(fsa.num_states(), successors);
        let values = match direction {
            Direction::Forward => fsa.states().map(|s| if s == 0 { 0.0 } else { ZERO }).collect(),
            Direction::Backward => fsa.final_scores().iter().map(|&score| score.into()).collect(),
        };
        let (fsa, best_arcs) = (fsa.clone(), vec![NO_ARC; fsa.num_states()]);
        let mut distances = Self { fsa, arc_scores, semiring, direction, order, values, best_arcs };
        match distances.order {
            Ok(_) => distances.solve_in_order(),
            Err(_) => distances.solve_by_relaxation()?,
        }
        Ok(distances)
    }

    /// The distance of each state.
    pub fn values(&self) -> &[f64] {
        &self.values
    }

    /// The sum over all paths through the graph.
    pub fn total(&self) -> f64 {
        match self.direction {
            Direction::Forward => self.semiring.sum(self.ends().map(|(_, score)| score)),
            Direction::Backward => self.values.first().copied().unwrap_or(ZERO),
        }
    }

    /// The gradient, with respect to the score of each arc, of the sum of each state's distance times
    /// its weight. A distance of -∞ has no gradient. In the tropical semiring, one best path gets it.
    ///
    /// Time: O(V + E).
    ///
    /// # Errors
    /// If the graph has a cycle, or there is not a weight for each state.
    pub fn gradient(&self, weights: &[f64]) -> Result<Vec<f64>> {
        let order = self.topological_order()?;
        let (found, expected) = (weights.len(), self.values.len());
        if found != expected {
            let what = "weights";
            return Err(FsaError::WrongCount { what, found, expected, of: "states" }.into());
        }
        let (mut of_states, mut of_arcs) = (weights.to_vec(), vec![0.0; self.arc_scores.len()]);
        let against_the_distances = self.direction == Direction::Forward;
        for_each_arc(&self.fsa, order, against_the_distances, self.direction, |arc, from, to| {
            let through = self.values[from] + self.arc_scores[arc];
            let fraction = match self.semiring {
                _ if self.values[from] == ZERO || through == ZERO => 0.0,
                Semiring::Tropical => f64::from(self.best_arcs[to] as usize == arc),
                Semiring::Log => (through - self.values[to]).exp(),
            };
            if fraction != 0.0 {
                of_arcs[arc] = fraction * of_states[to];
                of_states[from] += of_arcs[arc];
            }
        });
        Ok(of_arcs)
    }

    pub(super) fn topological_order(&self) -> Result<&[StateId], FsaError> {
        self.order.as_deref().map_err(|&state| FsaError::Cyclic { state })
    }

    /// Going forward, the score of ending at each state.
    pub(super) fn ends(&self) -> impl Iterator<Item = (StateId, f64)> {
        let finals = self.fsa.states().zip(self.fsa.final_scores());
        let finals = finals.filter(|&(_, &score)| f64::from(score) != ZERO);
        finals.map(|(state, &score)| (state, self.values[state as usize] + f64::from(score)))
    }

    pub(super) fn best_arc(&self, state: StateId) -> ArcId {
        self.best_arcs[state as usize]
    }

    fn solve_in_order(&mut self) {
        let Self { fsa, arc_scores, semiring, direction, order, values, best_arcs } = self;
        let (order, from_last) =
            (order.as_deref().unwrap_or(&[]), *direction == Direction::Backward);
        for_each_arc(fsa, order, from_last, *direction, |arc, from, to| {
            if values[from] != ZERO {
                let through = values[from] + arc_scores[arc];
                // As in k2, the last of several best arcs wins.
                if through >= values[to] && through != ZERO {
                    best_arcs[to] = arc as ArcId;
                }
                values[to] = semiring.plus(values[to], through);
            }
        });
    }

    fn solve_by_relaxation(&mut self) -> Result<()> {
        let fsa = &self.fsa;
        let edges_of = |state| {
            let (scores, direction) = (&self.arc_scores, self.direction);
            fsa.numbered_arcs_from(state).map(move |(arc, own)| {
                let (from, to) = oriented(state, own.next, direction);
                (from, Edge { arc, to, score: scores[arc as usize] })
            })
        };
        let edges = Ragged::grouped(fsa.num_states(), fsa.states().flat_map(edges_of));
        let mut relaxation = Relaxation::new(fsa.num_states());
        if self.semiring == Semiring::Log {
            return self.sum_by_components(&edges, &mut relaxation);
        }
        let sources = fsa.states().zip(self.values.iter().copied()).filter(|&(_, at)| at != ZERO);
        relaxation.search(sources, |state| edges.row(state).iter().copied(), self.semiring)?;
        for reached in relaxation.reached() {
            self.values[reached.state as usize] = reached.distance;
            self.best_arcs[reached.state as usize] = reached.best_arc;
        }
        Ok(())
    }

    /// Settles each strongly connected component before those that it leads to, so that only cycles
    /// are iterated.
    fn sum_by_components(
        &mut self,
        edges: &Ragged<Edge>,
        relaxation: &mut Relaxation,
    ) -> Result<()> {
        let (mut components, values) = (self.fsa.components(), &mut self.values);
        if self.direction == Direction::Forward {
            components.reverse();
        }
        let mut component_of = vec![usize::MAX; values.len()];
        for (component, states) in components.iter().enumerate() {
            check_interrupt_at(component);
            states.iter().for_each(|&state| component_of[state as usize] = component);
            let is_inside = |edge: &Edge| component_of[edge.to as usize] == component;
            let inner = |state| edges.row(state).iter().copied().filter(is_inside);
            if inner(states[0]).next().is_some() {
                let sources = states.iter().map(|&state| (state, values[state as usize]));
                relaxation.search(sources.filter(|&(_, at)| at != ZERO), inner, Semiring::Log)?;
                relaxation.reached().iter().for_each(|it| values[it.state as usize] = it.distance);
            }
            for &state in states {
                for edge in edges.row(state).iter().filter(|edge| !is_inside(edge)) {
                    let (through, to) = (values[state as usize] + edge.score, edge.to as usize);
                    values[to] = Semiring::Log.plus(values[to], through);
                }
            }
        }
        Ok(())
    }
}

/// The state of an arc whose distance is an input, and the state whose distance it adds to.
fn oriented(source: StateId, next: StateId, direction: Direction) -> (StateId, StateId) {
    match direction {
        Direction::Forward => (source, next),
        Direction::Backward => (next, source),
    }
}

/// Visits each arc and its [`oriented`] states, with the source states in `order` or in its reverse.
fn for_each_arc(
    fsa: &Fsa,
    order: &[StateId],
    from_last: bool,
    direction: Direction,
    mut visit: impl FnMut(usize, usize, usize),
) {
    for step in 0..order.len() {
        check_interrupt_at(step);
        let state = order[if from_last { order.len() - 1 - step } else { step }];
        for (position, arc) in fsa.numbered_arcs_from(state) {
            let (from, to) = oriented(state, arc.next, direction);
            visit(position as usize, from as usize, to as usize);
        }
    }
}
