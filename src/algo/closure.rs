use super::arc_map::MappedWriter;
use super::{Mapped, NO_ARC};
use crate::{Arc, EPSILON, Fsa, NOT_FINAL, Result, StateId};

/// The Kleene closure: the graph whose paths go through `fsa` any number of times, or not at all.
///
/// The start is the only final state, and every other final state gets an ε arc back to it. A final
/// state with no arcs and the score 0 is merged with the start instead, as in k2. If any arc enters
/// the start of `fsa`, a new start state precedes it.
///
/// The arc map has [`NO_ARC`] for the new arcs. Time: O(V + E).
///
/// # Errors
/// If the result would have more than 2³¹-1 states or arcs.
pub fn closure(fsa: &Fsa) -> Result<Mapped> {
    let has_new_start = fsa.num_states() == 0 || fsa.arcs().iter().any(|arc| arc.next == 0);
    let is_merged =
        |state| state > 0 && fsa.final_score(state) == 0.0 && fsa.arcs_from(state).is_empty();
    let mut count = StateId::from(has_new_start);
    let mut number = |state| {
        count += StateId::from(!is_merged(state));
        if is_merged(state) { 0 } else { count - 1 }
    };
    let numbers: Vec<StateId> = fsa.states().map(&mut number).collect();

    let mut out = MappedWriter::default();
    if has_new_start {
        numbers.iter().take(1).for_each(|&old| out.arc(Arc::new(EPSILON, EPSILON, old), NO_ARC));
        out.end_state(0.0)?;
    }
    for state in fsa.states().filter(|&state| !is_merged(state)) {
        for (position, arc) in fsa.numbered_arcs_from(state) {
            out.arc(Arc { next: numbers[arc.next as usize], ..*arc }, position);
        }
        if fsa.final_score(state) != NOT_FINAL {
            out.arc(Arc::new(EPSILON, EPSILON, 0).with_score(fsa.final_score(state)), NO_ARC);
        }
        out.end_state(if numbers[state as usize] == 0 { 0.0 } else { NOT_FINAL })?;
    }
    Ok(out.finish())
}
