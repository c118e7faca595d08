use super::Mapped;
use crate::threads::check_interrupt_at;
use crate::{EPSILON, Fsa, FsaError, Result, StateId};

/// Sorts the states topologically, so that no arc leads to a lower state. Self-loops may stay, as in
/// k2. A graph that is sorted already is not changed.
///
/// The arc map is a permutation. Time: O(V + E).
///
/// # Errors
/// If the graph has any other cycle, or an arc from another state into the start.
pub fn top_sort(fsa: &Fsa) -> Result<Mapped> {
    let successors = |state| {
        // The start is made to precede every state, so that it stays state 0.
        let all = 0..if state == 0 { fsa.num_states() as StateId } else { 0 };
        let next = fsa.arcs_from(state).iter().map(|arc| arc.next);
        next.chain(all).filter(move |&next| next != state)
    };
    let order = topological_order(fsa.num_states(), successors)
        .map_err(|state| FsaError::NoTopologicalOrder { state })?;
    Mapped::of_states(fsa, &order)
}

/// An order of the states in which every arc that reads ε leads forward, or else a state on a cycle
/// of such arcs.
pub(crate) fn epsilon_order(fsa: &Fsa) -> Result<Vec<StateId>, StateId> {
    topological_order(fsa.num_states(), |state| {
        fsa.arcs_from(state).iter().filter(|arc| arc.input == EPSILON).map(|arc| arc.next)
    })
}

/// An order of the vertices `0..len` in which every edge leads forward, or else a vertex on a cycle.
///
/// This is Kahn's algorithm. It takes the vertices in their own order for as long as it can.
pub(crate) fn topological_order<I: Iterator<Item = u32>>(
    len: usize,
    successors: impl Fn(u32) -> I,
) -> Result<Vec<u32>, u32> {
    let vertices = 0..len as u32;
    let mut in_degrees = vec![0_u32; len];
    for vertex in vertices.clone() {
        check_interrupt_at(vertex as usize);
        successors(vertex).for_each(|next| in_degrees[next as usize] += 1);
    }
    let (mut order, mut done) = (Vec::with_capacity(len), 0);
    for newest in vertices.clone() {
        order.extend((in_degrees[newest as usize] == 0).then_some(newest));
        while let Some(&vertex) = order.get(done) {
            check_interrupt_at(done);
            done += 1;
            for next in successors(vertex) {
                in_degrees[next as usize] -= 1;
                order.extend((in_degrees[next as usize] == 0 && next < newest).then_some(next));
            }
        }
    }
    let left_over = vertices.filter(|&vertex| in_degrees[vertex as usize] > 0);
    let Some(first) = left_over.clone().next() else { return Ok(order) };
    // Each vertex that is left over has a predecessor that is too, so walking back ends in a cycle.
    let mut predecessors = vec![0; len];
    for vertex in left_over {
        successors(vertex).for_each(|next| predecessors[next as usize] = vertex);
    }
    let (mut is_seen, mut vertex) = (vec![false; len], first);
    while !std::mem::replace(&mut is_seen[vertex as usize], true) {
        vertex = predecessors[vertex as usize];
    }
    Err(vertex)
}
