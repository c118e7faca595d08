//! ε-removal.
//!
//! A run of ε arcs can be joined to the arc that follows it, as in OpenFst, or to the arc before it.
//! Joining forward copies all arcs of a backoff state to each state that backs off to it, which can
//! make a decoding graph a hundred times larger. So each state chooses the way that adds fewer arcs.

use super::connect::trim;
use super::relaxation::{Relaxation, epsilon_edges, is_epsilon};
use super::semiring::ZERO;
use super::{ArcId, ArcPaths, Mapped, Semiring, topological_order};
use crate::{Arc, Fsa, FsaError, NOT_FINAL, Ragged, Result, StateId};

/// The result and its arc map may take this much memory, or so many times that of the input's arcs.
const SPARE_BYTES: usize = 1 << 30;
const MAX_GROWTH: usize = 64;

/// ε-removal: an equivalent graph with no arc that has ε on both sides, trimmed as by
/// [`connect`](super::connect). The states keep their order.
///
/// Either a state gets the other arcs and the final scores of its ε-closure, or each arc that enters
/// it gets a copy into each state of that closure, whichever adds fewer arcs. The score of the way
/// there is its sum in `semiring`. Arcs that come to be parallel all stay, as in k2.
///
/// The arc map lists one arc of the input, with the best ε paths before and after it. So in the
/// tropical semiring, an arc's score is the sum over its list. Time: O(V + E) besides the arcs that
/// are written, if ε-closures are small. At worst, a closure takes its states times its arcs.
///
/// # Errors
/// If a cycle of ε arcs has a positive score or, in the log semiring, a sum that does not converge;
/// or if the result with its arc map would take more than 1 GiB and 64 times the input's memory.
pub fn remove_epsilon(fsa: &Fsa, semiring: Semiring) -> Result<Mapped<ArcPaths>> {
    Removal::run(fsa, &joins_backward(fsa), [semiring; 2], true)
}

/// As [`remove_epsilon`] with no arc map, which for long runs of ε is far larger than the graph.
///
/// # Errors
/// As for [`remove_epsilon`].
pub fn without_epsilon(fsa: &Fsa, semiring: Semiring) -> Result<Fsa> {
    Ok(Removal::run(fsa, &joins_backward(fsa), [semiring; 2], false)?.fsa)
}

/// Joins every run of ε arcs to what follows it. `final_semiring` combines the final scores of the
/// states in a closure.
pub(crate) fn remove_epsilon_forward(
    fsa: &Fsa,
    semiring: Semiring,
    final_semiring: Semiring,
) -> Result<Mapped<ArcPaths>> {
    Removal::run(fsa, &vec![false; fsa.num_states()], [semiring, final_semiring], true)
}

/// For each state, whether its ε arcs are better joined to the arcs that enter it. The counts are
/// estimates, which take a state once for each ε path to it.
fn joins_backward(fsa: &Fsa) -> Vec<bool> {
    let mut is_backward = vec![false; fsa.num_states()];
    let successors =
        |state| epsilon_edges(fsa, state).map(|edge| edge.to).filter(move |&to| to != state);
    let Ok(mut order) = topological_order(fsa.num_states(), successors) else { return is_backward };
    order.retain(|&state| successors(state).next().is_some());

    // For each closure: its ways to go on or to end, and the number of states that have any.
    let own = |state: StateId| {
        let arcs = fsa.arcs_from(state).iter().filter(|arc| !is_epsilon(arc)).count();
        let exits = (arcs + usize::from(fsa.final_score(state) != NOT_FINAL)) as f32;
        (exits, exits.min(1.0))
    };
    let mut closures: Vec<(f32, f32)> = fsa.states().map(own).collect();
    for &state in order.iter().rev() {
        for next in successors(state) {
            let (exits, states) = closures[next as usize];
            closures[state as usize].0 += exits;
            closures[state as usize].1 += states;
        }
    }
    let mut entries = vec![0.0_f32; fsa.num_states()];
    fsa.arcs()
        .iter()
        .filter(|arc| !is_epsilon(arc))
        .for_each(|arc| entries[arc.next as usize] += 1.0);
    for state in order.into_iter().filter(|&state| state != 0) {
        let ((exits, states), entering) = (closures[state as usize], entries[state as usize]);
        if entering * (states - 1.0) < exits - own(state).0 {
            is_backward[state as usize] = true;
            successors(state).for_each(|next| entries[next as usize] += entering);
        }
    }
    is_backward
}

/// Where an arc into a state that joins backward ends instead.
#[derive(Clone, Copy)]
struct Landing {
    state: StateId,
    /// The row of its ε path in `Removal::landing_paths`.
    path: u32,
    score: f64,
}

struct Removal<'a> {
    fsa: &'a Fsa,
    is_backward: &'a [bool],
    /// Otherwise the ε paths in the arc map are empty.
    keeps_paths: bool,
    landings: Ragged<Landing>,
    landing_paths: Ragged<ArcId>,
    arcs: Ragged<Arc>,
    arc_map: ArcPaths,
}

impl<'a> Removal<'a> {
    fn run(
        fsa: &'a Fsa,
        is_backward: &'a [bool],
        [semiring, final_semiring]: [Semiring; 2],
        keeps_paths: bool,
    ) -> Result<Mapped<ArcPaths>> {
        let (landings, landing_paths, arc_map) = Default::default();
        let arcs = Ragged::reserved(fsa.num_states(), fsa.num_arcs())?;
        let mut this =
            Self { fsa, is_backward, keeps_paths, landings, landing_paths, arcs, arc_map };
        let mut closure = Relaxation::new(fsa.num_states());
        let is_entered = this.find_landings(&mut closure, semiring)?;

        let mut final_scores = vec![NOT_FINAL; fsa.num_states()];
        let (mut path, mut final_path) = (Vec::new(), Vec::new());
        for (state, final_score) in fsa.states().zip(&mut final_scores) {
            final_path.clear();
            if !is_entered[state as usize] {
                // It will be trimmed.
            } else if is_backward[state as usize] || !fsa.arcs_from(state).iter().any(is_epsilon) {
                this.copy_arcs(state, &[], 0.0)?;
                *final_score = fsa.final_score(state);
            } else {
                closure.search(
                    [(state, 0.0)].into_iter(),
                    |at| epsilon_edges(fsa, at),
                    semiring,
                )?;
                let (mut all_ends, mut best_end) = (ZERO, ZERO);
                for reached in closure.reached() {
                    if keeps_paths {
                        closure.write_best_path(reached, &mut path);
                    }
                    this.copy_arcs(reached.state, &path, reached.distance)?;
                    let end = reached.distance + f64::from(fsa.final_score(reached.state));
                    all_ends = final_semiring.plus(all_ends, end);
                    if end > best_end {
                        best_end = end;
                        final_path.clone_from(&path);
                    }
                }
                *final_score = all_ends as f32;
            }
            this.arcs.end_row()?;
            this.arc_map.finals.push(final_path.iter().copied())?;
        }
        trim(Mapped { fsa: Fsa::from_rows(this.arcs, final_scores)?, arc_map: this.arc_map })
    }

    /// Also says which states an arc of the result can enter.
    fn find_landings(&mut self, closure: &mut Relaxation, semiring: Semiring) -> Result<Vec<bool>> {
        let (fsa, is_backward) = (self.fsa, self.is_backward);
        let mut is_entered: Vec<bool> = fsa.states().map(|state| state == 0).collect();
        fsa.arcs().iter().for_each(|arc| is_entered[arc.next as usize] |= !is_epsilon(arc));
        // The search stops at a state that joins forward, since that has the rest of the closure.
        let edges = |at| epsilon_edges(fsa, at).take_while(move |_| is_backward[at as usize]);
        let is_dead_end = |state: StateId| {
            is_backward[state as usize]
                && fsa.final_score(state) == NOT_FINAL
                && fsa.arcs_from(state).iter().all(is_epsilon)
        };
        let mut path = Vec::new();
        for state in fsa.states() {
            if is_backward[state as usize] && is_entered[state as usize] {
                closure.search([(state, 0.0)].into_iter(), edges, semiring)?;
                for reached in closure.reached().iter().filter(|at| !is_dead_end(at.state)) {
                    let (state, row) = (reached.state, self.landing_paths.len() as u32);
                    self.landings.push_value(Landing { state, path: row, score: reached.distance });
                    if self.keeps_paths {
                        closure.write_best_path(reached, &mut path);
                    }
                    self.landing_paths.push(path.iter().copied())?;
                    self.check_size()?;
                }
            }
            self.landings.end_row()?;
        }
        self.landings.values().iter().for_each(|at| is_entered[at.state as usize] = true);
        Ok(is_entered)
    }

    /// Writes the arcs of `state` other than ε, as if they followed the ε path `before`.
    #[inline]
    fn copy_arcs(&mut self, state: StateId, before: &[ArcId], score: f64) -> Result<()> {
        for (position, arc) in self.fsa.numbered_arcs_from(state).filter(|(_, a)| !is_epsilon(a)) {
            let (score, path) =
                (score + f64::from(arc.score), before.iter().copied().chain([position]));
            if !self.is_backward[arc.next as usize] {
                self.arcs.push_value(arc.with_score(score as f32));
                self.arc_map.arcs.push(path)?;
                continue;
            }
            for landing in self.landings.row(arc.next) {
                let score = (score + landing.score) as f32;
                self.arcs.push_value(Arc { next: landing.state, score, ..*arc });
                let after = self.landing_paths.row(landing.path).iter().copied();
                self.arc_map.arcs.push(path.clone().chain(after))?;
            }
            self.check_size()?;
        }
        Ok(self.check_size()?)
    }

    #[inline]
    fn check_size(&self) -> Result<(), FsaError> {
        let ArcPaths { arcs, finals } = &self.arc_map;
        let paths: usize =
            [arcs, finals, &self.landing_paths].map(|it| it.len() + it.values().len()).iter().sum();
        let bytes = size_of_val(self.arcs.values())
            + size_of_val(self.landings.values())
            + paths * size_of::<ArcId>();
        let limit = SPARE_BYTES.max(MAX_GROWTH * size_of_val(self.fsa.arcs()));
        (bytes <= limit)
            .then_some(())
            .ok_or(FsaError::EpsilonRemovalLimit { megabytes: limit >> 20 })
    }
}
