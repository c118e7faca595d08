use super::arc_map::MappedWriter;
use super::connect::trim;
use super::posteriors::ForwardBackward;
use super::semiring::ZERO;
use super::{Mapped, Semiring};
use crate::{Fsa, FsaError, NOT_FINAL, Result};

/// Relative to the total score. Without it, rounding could prune the best path at a beam of 0.
const TOLERANCE: f64 = 1e-12;

/// Keeps the arcs and the final scores whose [log posterior](super::arc_posteriors) is at least
/// `-beam`, and trims the result.
///
/// In the tropical semiring this is lattice beam pruning: every path within `beam` of the best
/// survives. In the log semiring, `beam` is minus the log of a threshold on the posterior.
///
/// The arc map has the position of each arc that is kept. It takes the time of
/// [`arc_posteriors`](super::arc_posteriors).
///
/// # Errors
/// If `beam` is negative or NaN, or as for [`shortest_distance`](super::shortest_distance).
pub fn prune(fsa: &Fsa, semiring: Semiring, beam: f64) -> Result<Mapped> {
    if beam.is_nan() || beam < 0.0 {
        return Err(FsaError::BadBeam(beam).into());
    }
    let passes = ForwardBackward::new(fsa, semiring)?;
    let threshold = -beam - TOLERANCE * (1.0 + passes.total.abs());
    let survives = |posterior: f64| posterior > ZERO && posterior >= threshold;
    let mut out = MappedWriter::default();
    for (state, &final_score) in fsa.states().zip(fsa.final_scores()) {
        for (position, arc) in fsa.numbered_arcs_from(state) {
            if survives(passes.of_arc(state, arc)) {
                out.arc(*arc, position);
            }
        }
        let ends = survives(passes.of_continuation(state, final_score.into()));
        out.end_state(if ends { final_score } else { NOT_FINAL })?;
    }
    trim(out.finish())
}
