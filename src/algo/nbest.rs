//! The n best paths with distinct outputs.
//!
//! This is A* over pairs of an output prefix and a state, with the exact backward scores as its
//! heuristic. From each arc that it takes off the queue, it follows the best path to the end, and
//! queues the sidetracks. That stops at a pair that has been visited, or else finds a new string. So
//! only prefixes of the results are ever visited, however many paths tie.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use foldhash::{HashMap, HashSet};

use super::semiring::ZERO;
use super::{ArcId, Direction, Distances, NO_ARC, Semiring, shortest_distance};
use crate::threads::check_interrupt_at;
use crate::{EPSILON, Fsa, Label, Ragged, Result, StateId};

/// Stands for the state after a final score.
const END: StateId = StateId::MAX;

/// The best path of each of the `n` best strings of output labels, best first, as lists of arcs.
/// There are fewer if the graph writes fewer strings.
///
/// Time: that of [`shortest_distance`], and O(log) for each arc that leaves a visited state. A state
/// is visited at most once for each prefix of a result.
///
/// # Errors
/// If a cycle has a positive score, or the paths have more than 2³¹-1 arcs in all.
pub fn nbest(fsa: &Fsa, n: usize) -> Result<Ragged<ArcId>> {
    let betas = shortest_distance(fsa, Semiring::Tropical, Direction::Backward)?;
    let (mut search, mut paths) = (Search::new(fsa, &betas), Ragged::default());
    if betas.total() > ZERO {
        search.visit(Step { arc: NO_ARC, before: 0, prefix: 0 }, 0, 0.0);
        search.queue.push(Reverse((0, 0, betas.best_arc(0))));
    }
    while paths.len() < n
        && let Some(Reverse((cost, step, arc))) = search.queue.pop()
    {
        if let Some(last) = search.follow(step, arc, f64::from_bits(cost)) {
            paths.push(search.path_to(last))?;
        }
    }
    Ok(paths)
}

/// A node of the tree of paths. Step 0 is the empty path.
#[derive(Clone, Copy)]
struct Step {
    arc: ArcId,
    before: usize,
    /// The number of the string that the path has written.
    prefix: u32,
}

struct Search<'a> {
    fsa: &'a Fsa,
    betas: &'a Distances,
    steps: Vec<Step>,
    prefixes: HashMap<(u32, Label), u32>,
    visited: HashSet<(u32, StateId)>,
    /// How far a path lies below the best, a step, and the arc to take from it or `NO_ARC` to end
    /// there. The costs are not negative, so their bits sort as they do.
    queue: BinaryHeap<Reverse<(u64, usize, ArcId)>>,
}

impl<'a> Search<'a> {
    fn new(fsa: &'a Fsa, betas: &'a Distances) -> Self {
        let (steps, prefixes, visited, queue) = Default::default();
        Self { fsa, betas, steps, prefixes, visited, queue }
    }

    /// Takes `arc` and then the best way to the end. Gives the last step if the string is new.
    fn follow(&mut self, mut before: usize, mut arc: ArcId, cost: f64) -> Option<usize> {
        let mut prefix = self.steps[before].prefix;
        while let Some(taken) = self.fsa.arcs().get(arc as usize) {
            if taken.output != EPSILON {
                let unused = self.prefixes.len() as u32 + 1;
                prefix = *self.prefixes.entry((prefix, taken.output)).or_insert(unused);
            }
            before = self.visit(Step { arc, before, prefix }, taken.next, cost)?;
            arc = self.betas.best_arc(taken.next);
        }
        self.visited.insert((prefix, END)).then_some(before)
    }

    /// Records a step into `state` and queues its sidetracks, unless a better path has been there.
    fn visit(&mut self, step: Step, state: StateId, cost: f64) -> Option<usize> {
        if !self.visited.insert((step.prefix, state)) {
            return None;
        }
        let (position, betas) = (self.steps.len(), self.betas.values());
        check_interrupt_at(position);
        self.steps.push(step);
        let arcs = self.fsa.numbered_arcs_from(state);
        let ways = arcs.map(|(at, arc)| (at, f64::from(arc.score) + betas[arc.next as usize]));
        for (arc, rest) in ways.chain([(NO_ARC, self.fsa.final_score(state).into())]) {
            if arc != self.betas.best_arc(state) && rest > ZERO {
                let cost = cost + (betas[state as usize] - rest).max(0.0);
                self.queue.push(Reverse((cost.to_bits(), position, arc)));
            }
        }
        Some(position)
    }

    fn path_to(&self, last: usize) -> impl Iterator<Item = ArcId> {
        let steps = std::iter::successors(Some(last), |&step| Some(self.steps[step].before));
        let arcs = steps.take_while(|&step| step > 0).map(|step| self.steps[step].arc);
        arcs.collect::<Vec<_>>().into_iter().rev()
    }
}
