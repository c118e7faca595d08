use super::arc_map::MappedWriter;
use super::{Mapped, NO_ARC};
use crate::fsa::Size;
use crate::{Arc, EPSILON, Fsa, FsaError, Label, NOT_FINAL, Ragged, Result, StateId, WILDCARD};

/// Gives each arc the output labels in its row of `outputs`. An arc with several becomes a chain of
/// arcs, the first of which has its input label and its score. The new states follow the arc's source
/// state, so a topological order is kept.
///
/// The arc map has [`NO_ARC`] for all but the first arc of a chain. Time: O(V + E + labels).
///
/// # Errors
/// If `outputs` does not have a row for each arc, a label is out of range, or the result would have
/// more than 2³¹-1 states or arcs.
pub fn expand_outputs(fsa: &Fsa, outputs: &Ragged<Label>) -> Result<Mapped> {
    let (found, expected) = (outputs.len(), fsa.num_arcs());
    if found != expected {
        let what = "lists of output labels";
        return Err(FsaError::WrongCount { what, found, expected, of: "arcs" }.into());
    }
    let inner_states = |arc: u32| outputs.row(arc).len().saturating_sub(1);
    let mut count = 0;
    let mut numbers = Vec::with_capacity(fsa.num_states());
    for state in fsa.states() {
        numbers.push(count as StateId);
        count += 1 + fsa.numbered_arcs_from(state).map(|(at, _)| inner_states(at)).sum::<usize>();
    }
    Size::new(count, 0).check()?;

    let mut out = MappedWriter::default();
    for state in fsa.states() {
        let mut first_inner = numbers[state as usize] + 1;
        for (position, arc) in fsa.numbered_arcs_from(state) {
            let labels = outputs.row(position);
            if let Some(&label) = labels.iter().find(|&&label| label > WILDCARD && label != EPSILON)
            {
                return Err(FsaError::BadLabel { state, label }.into());
            }
            let next = if labels.len() > 1 { first_inner } else { numbers[arc.next as usize] };
            out.arc(
                Arc { output: labels.first().copied().unwrap_or(EPSILON), next, ..*arc },
                position,
            );
            first_inner += inner_states(position) as StateId;
        }
        out.end_state(fsa.final_score(state))?;

        let mut inner = numbers[state as usize];
        for (position, arc) in fsa.numbered_arcs_from(state) {
            let labels = outputs.row(position);
            for (step, &label) in labels.iter().enumerate().skip(1) {
                inner += 1;
                let next =
                    if step + 1 < labels.len() { inner + 1 } else { numbers[arc.next as usize] };
                out.arc(Arc::new(EPSILON, label, next), NO_ARC);
                out.end_state(NOT_FINAL)?;
            }
        }
    }
    Ok(out.finish())
}
