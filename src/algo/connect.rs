use super::Mapped;
use super::arc_map::ArcMap;
use crate::threads::check_interrupt_at;
use crate::{Fsa, NOT_FINAL, Ragged, Result, StateId};

/// Trims a graph: keeps only the states that lie on a path from the start to a final state. They
/// keep their order.
///
/// The arc map has the position of each arc that is kept. Time: O(V + E).
///
/// # Errors
/// If there is not enough memory.
pub fn connect(fsa: &Fsa) -> Result<Mapped> {
    trim(Mapped::unchanged(fsa.clone()))
}

/// [`connect`] for the result of another operation.
pub(super) fn trim<M: ArcMap>(result: Mapped<M>) -> Result<Mapped<M>> {
    let (from_start, to_end) = (accessible(&result.fsa), coaccessible(&result.fsa));
    keep_states(result, |state| from_start[state as usize] && to_end[state as usize])
}

/// [`trim`] for a result whose states can all be reached from the start.
pub(super) fn trim_dead_ends<M: ArcMap>(result: Mapped<M>) -> Result<Mapped<M>> {
    let to_end = coaccessible(&result.fsa);
    keep_states(result, |state| to_end[state as usize])
}

fn keep_states<M: ArcMap>(result: Mapped<M>, keep: impl Fn(StateId) -> bool) -> Result<Mapped<M>> {
    if result.fsa.states().all(&keep) {
        return Ok(result);
    }
    let states: Vec<StateId> = result.fsa.states().filter(|&state| keep(state)).collect();
    let Mapped { fsa, arc_map: kept } = Mapped::of_states(&result.fsa, &states)?;
    drop(result.fsa);
    Ok(Mapped { fsa, arc_map: result.arc_map.select(&kept, &states)? })
}

/// Whether each state can be reached from the start.
fn accessible(fsa: &Fsa) -> Vec<bool> {
    let mut reached: Vec<bool> = fsa.states().map(|state| state == 0).collect();
    let mut stack = Vec::new();
    // A pass in the order of memory. Only a state that it has already passed goes on the stack.
    for newest in fsa.states() {
        check_interrupt_at(newest as usize);
        stack.extend(reached[newest as usize].then_some(newest));
        while let Some(state) = stack.pop() {
            for arc in fsa.arcs_from(state) {
                if !std::mem::replace(&mut reached[arc.next as usize], true) && arc.next < newest {
                    stack.push(arc.next);
                }
            }
        }
    }
    reached
}

/// Whether a final state can be reached from each state.
pub(crate) fn coaccessible(fsa: &Fsa) -> Vec<bool> {
    let mut reaches: Vec<bool> = fsa.final_scores().iter().map(|&end| end != NOT_FINAL).collect();
    let mut unsettled: Vec<StateId> = fsa.states().rev().collect();
    // Most arcs lead to later states. Those that end a word lead back, as backoff arcs do. So two
    // passes from the last state and one from the first settle nearly all states of a decoding graph,
    // and only the arcs of the rest have to be reversed.
    for is_from_first in [false, false, true] {
        if is_from_first {
            unsettled.reverse();
        }
        let mut kept = 0;
        for index in 0..unsettled.len() {
            check_interrupt_at(index);
            let state = unsettled[index];
            let is_settled = reaches[state as usize]
                || fsa.arcs_from(state).iter().any(|arc| reaches[arc.next as usize]);
            reaches[state as usize] = is_settled;
            unsettled[kept] = state;
            kept += usize::from(!is_settled);
        }
        unsettled.truncate(kept);
    }
    if unsettled.is_empty() {
        return reaches;
    }

    let reversed = |&state: &StateId| fsa.arcs_from(state).iter().map(move |arc| (arc.next, state));
    let sources = Ragged::grouped(fsa.num_states(), unsettled.iter().flat_map(reversed));
    let is_entry = |&state: &StateId| reaches[state as usize] && !sources.row(state).is_empty();
    let mut stack: Vec<StateId> = fsa.states().filter(is_entry).collect();
    while let Some(state) = stack.pop() {
        for &source in sources.row(state) {
            if !std::mem::replace(&mut reaches[source as usize], true) {
                stack.push(source);
            }
        }
    }
    reaches
}
