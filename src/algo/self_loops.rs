use super::arc_map::MappedWriter;
use super::{Mapped, NO_ARC};
use crate::{Arc, EPSILON, Fsa, Result};

/// Gives each state an ε self-loop with the score 0, before its other arcs. A composition with
/// [`Epsilons::Ordinary`](super::Epsilons::Ordinary) then lets the other operand take its ε arcs.
///
/// The arc map has [`NO_ARC`] for the loops. Time: O(V + E).
///
/// # Errors
/// If the result would have more than 2³¹-1 arcs.
pub fn add_epsilon_self_loops(fsa: &Fsa) -> Result<Mapped> {
    let mut out = MappedWriter::default();
    for state in fsa.states() {
        out.arc(Arc::new(EPSILON, EPSILON, state), NO_ARC);
        out.copy_arcs(fsa, state, 0, 0);
        out.end_state(fsa.final_score(state))?;
    }
    Ok(out.finish())
}

/// Removes the self-loops that have ε on both sides, whatever their scores.
///
/// The arc map has the position of each arc that is kept. Time: O(V + E).
///
/// # Errors
/// None at present.
pub fn remove_epsilon_self_loops(fsa: &Fsa) -> Result<Mapped> {
    let mut out = MappedWriter::default();
    for state in fsa.states() {
        for (position, arc) in fsa.numbered_arcs_from(state) {
            if (arc.input, arc.output, arc.next) != (EPSILON, EPSILON, state) {
                out.arc(*arc, position);
            }
        }
        out.end_state(fsa.final_score(state))?;
    }
    Ok(out.finish())
}
