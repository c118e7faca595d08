use super::arc_map::MappedWriter;
use super::{ArcId, Mapped, NO_ARC};
use crate::fsa::Size;
use crate::{Arc, EPSILON, Fsa, NOT_FINAL, Result, StateId};

/// The graph that has the paths of all of `fsas`. A new start state has an ε arc to each of theirs.
///
/// The arc map counts through the arcs of `fsas`, one graph after another, and has [`NO_ARC`] for the
/// new arcs. Time: O(V + E).
///
/// # Errors
/// If the result would have more than 2³¹-1 states or arcs.
pub fn union(fsas: &[Fsa]) -> Result<Mapped> {
    let offsets = offsets(fsas)?;
    let mut out = MappedWriter::default();
    for (_, &(states_before, _)) in fsas.iter().zip(&offsets).filter(|(f, _)| f.num_states() > 0) {
        out.arc(Arc::new(EPSILON, EPSILON, 1 + states_before), NO_ARC);
    }
    out.end_state(NOT_FINAL)?;
    for (fsa, (states_before, arcs_before)) in fsas.iter().zip(offsets) {
        for state in fsa.states() {
            out.copy_arcs(fsa, state, 1 + states_before, arcs_before);
            out.end_state(fsa.final_score(state))?;
        }
    }
    Ok(out.finish())
}

/// The numbers of states and of arcs before each graph.
pub(super) fn offsets(fsas: &[Fsa]) -> Result<Vec<(StateId, ArcId)>> {
    fsas.iter().map(|fsa| Size::new(fsa.num_states(), fsa.num_arcs())).sum::<Size>().check()?;
    let advance = |before: &mut (StateId, ArcId), fsa: &Fsa| {
        let after = (before.0 + fsa.num_states() as StateId, before.1 + fsa.num_arcs() as ArcId);
        Some(std::mem::replace(before, after))
    };
    Ok(fsas.iter().scan((0, 0), advance).collect())
}
