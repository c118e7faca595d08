use super::{ArcId, Mapped};
use crate::fsa::reserve;
use crate::threads::check_interrupt_at;
use crate::{Arc, Fsa, Result, Side};

/// Orders the arcs of each state by their labels on `side`, with ε first. Ties keep their order.
///
/// The arc map is a permutation. Time: O(V + E log D).
///
/// # Errors
/// If there is not enough memory.
pub fn arc_sort(fsa: &Fsa, side: Side) -> Result<Mapped> {
    let unsorted = fsa.arcs();
    let (mut arcs, mut arc_map) = (reserve(unsorted.len())?, reserve(unsorted.len())?);
    arc_map.extend(0..unsorted.len() as ArcId);
    for state in fsa.states() {
        check_interrupt_at(state as usize);
        let own = &mut arc_map[fsa.arc_index(state) as usize..fsa.arc_index(state + 1) as usize];
        own.sort_by_key(|&arc| sort_key(&unsorted[arc as usize], side));
    }
    arcs.extend(arc_map.iter().map(|&arc| unsorted[arc as usize]));
    let fsa = Fsa::from_valid_rows(fsa.rows_of(arcs), fsa.final_scores().to_vec());
    Ok(Mapped { fsa, arc_map })
}

/// ε gets the key 0.
#[inline]
pub(super) fn sort_key(arc: &Arc, side: Side) -> u32 {
    arc.label(side).wrapping_add(1)
}
