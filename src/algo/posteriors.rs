use super::semiring::ZERO;
use super::{Direction, Distances, Semiring, shortest_distance};
use crate::{Arc, Fsa, Result, StateId};

/// The log posterior of each arc, by the forward-backward algorithm: the sum over the paths through
/// the arc, less that over all paths. It is -∞ for an arc on no path.
///
/// In the tropical semiring it is how far the best path through the arc lies below the best of all.
/// In the log semiring its exponential is the arc's expected count, which is also the gradient of
/// [`total_score`](super::total_score).
///
/// # Errors
/// As for [`shortest_distance`], which it calls twice.
pub fn arc_posteriors(fsa: &Fsa, semiring: Semiring) -> Result<Vec<f64>> {
    let passes = ForwardBackward::new(fsa, semiring)?;
    Ok(fsa.arcs_with_sources().map(|(source, arc)| passes.of_arc(source, &arc)).collect())
}

pub(super) struct ForwardBackward {
    alphas: Distances,
    betas: Distances,
    pub(super) total: f64,
}

impl ForwardBackward {
    pub(super) fn new(fsa: &Fsa, semiring: Semiring) -> Result<Self> {
        let alphas = shortest_distance(fsa, semiring, Direction::Forward)?;
        let betas = shortest_distance(fsa, semiring, Direction::Backward)?;
        Ok(Self { total: betas.total(), alphas, betas })
    }

    pub(super) fn of_arc(&self, source: StateId, arc: &Arc) -> f64 {
        self.of_continuation(source, f64::from(arc.score) + self.betas.values()[arc.next as usize])
    }

    /// The log posterior of reaching `state`, and going on from there with the score `rest`.
    pub(super) fn of_continuation(&self, state: StateId, rest: f64) -> f64 {
        match self.total {
            ZERO => ZERO,
            total => self.alphas.values()[state as usize] + rest - total,
        }
    }
}
