use super::{Mapped, NO_ARC};
use crate::{Arc, EPSILON, Fsa, NOT_FINAL, Ragged, Result, StateId};

/// Reversal: the graph that has each path backwards, with the same score.
///
/// State 0 is new, and has an ε arc to each state that was final, with that final score. The others
/// follow in reverse order, so a graph that is sorted topologically stays so. If the last state is the
/// only final one, and has the score 0, no new state is needed. The arc map has
/// [`NO_ARC`] for the new arcs. Time: O(V + E).
///
/// # Errors
/// If the result would have more than 2³¹-1 states or arcs.
pub fn reverse(fsa: &Fsa) -> Result<Mapped> {
    let Some(last) = fsa.states().last() else { return Ok(Mapped::unchanged(fsa.clone())) };
    let finals = fsa.states().filter(|&state| fsa.final_score(state) != NOT_FINAL);
    let adds_start = fsa.final_score(last) != 0.0 || finals.clone().count() > 1;
    let new = |state: StateId| last + StateId::from(adds_start) - state;
    let starts = finals.filter(|_| adds_start).map(|state| {
        (0, (Arc::new(EPSILON, EPSILON, new(state)).with_score(fsa.final_score(state)), NO_ARC))
    });
    let turned = fsa.arcs_with_sources().zip(0..).map(|((source, arc), position)| {
        (new(arc.next), (Arc { next: new(source), ..arc }, position))
    });
    let listed: Vec<_> = starts.chain(turned).collect();
    let rows = Ragged::grouped(new(0) as usize + 1, listed.iter().copied());
    let arcs = (0..)
        .zip(rows.iter())
        .flat_map(|(source, row)| row.iter().map(move |&(arc, _)| (source, arc)));
    let final_scores = (0..new(0)).map(|_| NOT_FINAL).chain([0.0]).collect();
    let arc_map = rows.values().iter().map(|&(_, origin)| origin).collect();
    Ok(Mapped { fsa: Fsa::new(final_scores, arcs)?, arc_map })
}
