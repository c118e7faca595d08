use super::arc_map::MappedWriter;
use super::union::offsets;
use super::{Mapped, NO_ARC};
use crate::{Arc, EPSILON, Fsa, NOT_FINAL, Result};

/// The graph whose paths go through each of `fsas` in turn. Each final state gets an ε arc, with its
/// final score, to the start of the next graph. No graphs give the acceptor of the empty string.
///
/// The arc map counts through the arcs of `fsas`, one graph after another, and has [`NO_ARC`] for the
/// new arcs. Time: O(V + E).
///
/// # Errors
/// If the result would have more than 2³¹-1 states or arcs.
pub fn concatenate(fsas: &[Fsa]) -> Result<Mapped> {
    let mut out = MappedWriter::default();
    if fsas.is_empty() {
        out.end_state(0.0)?;
    } else if fsas.iter().any(|fsa| fsa.num_states() == 0) {
        return Ok(out.finish());
    }
    let offsets = offsets(fsas)?;
    for (index, (fsa, &(states_before, arcs_before))) in fsas.iter().zip(&offsets).enumerate() {
        for (state, &final_score) in fsa.states().zip(fsa.final_scores()) {
            out.copy_arcs(fsa, state, states_before, arcs_before);
            match offsets.get(index + 1) {
                Some(&(next_start, _)) if final_score != NOT_FINAL => {
                    out.arc(Arc::new(EPSILON, EPSILON, next_start).with_score(final_score), NO_ARC);
                    out.end_state(NOT_FINAL)?;
                }
                _ => out.end_state(final_score)?,
            }
        }
    }
    Ok(out.finish())
}
