//! Keeping the ε cycles of a decoding graph out of its lattices.

use foldhash::HashSet;

use crate::algo::ArcId;
use crate::threads::check_interrupt;
use crate::{EPSILON, Fsa, Ragged, Result, StateId};

/// `fsa` without the arcs that would close a cycle, and the position of each arc that is kept. Arcs
/// are admitted in the order of their `costs`, so the best paths stay.
pub(super) fn break_cycles(fsa: &Fsa, costs: &[f32]) -> Result<(Fsa, Vec<ArcId>)> {
    // Every other arc leads to a later frame.
    let mut epsilon_arcs: Vec<ArcId> =
        (0..).zip(fsa.arcs()).filter(|(_, arc)| arc.input == EPSILON).map(|(at, _)| at).collect();
    epsilon_arcs.sort_by(|&a, &b| costs[a as usize].total_cmp(&costs[b as usize]));
    let mut is_admitted = vec![false; fsa.num_arcs()];
    for arc in epsilon_arcs {
        check_interrupt();
        let (source, next) = (fsa.source_of(arc), fsa.arcs()[arc as usize].next);
        is_admitted[arc as usize] = !reaches(fsa, &is_admitted, next, source);
    }
    let (mut arcs, mut kept) = (Ragged::default(), Vec::new());
    for state in fsa.states() {
        for (position, arc) in fsa.numbered_arcs_from(state) {
            if arc.input != EPSILON || is_admitted[position as usize] {
                arcs.push_value(*arc);
                kept.push(position);
            }
        }
        arcs.end_row()?;
    }
    Ok((Fsa::from_valid_rows(arcs, fsa.final_scores().to_vec()), kept))
}

fn reaches(fsa: &Fsa, is_admitted: &[bool], from: StateId, to: StateId) -> bool {
    let (mut seen, mut stack) = (HashSet::from_iter([from]), vec![from]);
    while let Some(state) = stack.pop() {
        let arcs = fsa.numbered_arcs_from(state).filter(|&(at, _)| is_admitted[at as usize]);
        stack.extend(arcs.map(|(_, arc)| arc.next).filter(|&next| seen.insert(next)));
    }
    seen.contains(&to)
}
