//! One pass over a graph's arcs, for all that a decoder needs to know beforehand.

use rayon::prelude::*;

use crate::memory::zeroed;
use crate::threads::check_interrupt;
use crate::{EPSILON, Fsa, Label, StateId};

/// The arcs of this many states fit in the cache.
const STATES_PER_PIECE: usize = 1 << 12;

/// The positions of the arcs that read ε, and where those of each state start among them.
pub(crate) struct EpsilonArcs {
    positions: Vec<u32>,
    starts: Vec<u32>,
    /// A bit for each state that has any. Unlike `starts`, these stay in the cache.
    sources: Vec<u64>,
}

impl EpsilonArcs {
    pub(super) fn is_empty(&self) -> bool {
        self.positions.is_empty()
    }

    #[inline]
    pub(super) fn leave(&self, state: StateId) -> bool {
        self.sources[state as usize / 64] >> (state % 64) & 1 == 1
    }

    #[inline]
    pub(super) fn of(&self, state: StateId) -> &[u32] {
        let starts = &self.starts[state as usize..];
        &self.positions[starts[0] as usize..starts[1] as usize]
    }
}

/// The labels on a graph's arcs.
#[derive(Clone, Copy, Default)]
pub(crate) struct Labels {
    /// One more than the largest on each side, or 0 if there is only ε.
    pub(crate) inputs: Label,
    pub(crate) outputs: Label,
    pub(crate) writes_a_marker: bool,
}

/// `markers` are output labels to look out for.
pub(crate) fn scan_arcs(graph: &Fsa, markers: [Label; 2]) -> (EpsilonArcs, Labels) {
    let mut starts = zeroed(graph.num_states() + 1);
    let chunks = starts[..graph.num_states()].par_chunks_mut(STATES_PER_PIECE).enumerate();
    let pieces: Vec<_> = chunks
        .map_init(Vec::new, |counts, (piece, starts)| {
            scan_piece(graph, (piece * STATES_PER_PIECE) as StateId, markers, starts, counts)
        })
        .collect();
    let (mut positions, mut all) = (Vec::new(), Labels::default());
    for ((found, labels), starts) in pieces.into_iter().zip(starts.chunks_mut(STATES_PER_PIECE)) {
        starts.iter_mut().for_each(|start| *start += positions.len() as u32);
        positions.extend(found);
        all.inputs = all.inputs.max(labels.inputs);
        all.outputs = all.outputs.max(labels.outputs);
        all.writes_a_marker |= labels.writes_a_marker;
    }
    starts[graph.num_states()] = positions.len() as u32;
    let bits = |(firsts, ends): (&[u32], &[u32])| {
        firsts
            .iter()
            .zip(ends)
            .rev()
            .fold(0, |bits, (first, end)| bits << 1 | u64::from(first < end))
    };
    let sources = starts.par_chunks(64).zip(starts[1..].par_chunks(64)).map(bits).collect();
    (EpsilonArcs { positions, starts, sources }, all)
}

/// The arcs are scanned in one flat loop, since a loop for each state would mispredict its exit
/// branch.
fn scan_piece(
    graph: &Fsa,
    first: StateId,
    markers: [Label; 2],
    starts: &mut [u32],
    counts: &mut Vec<u32>,
) -> (Vec<u32>, Labels) {
    check_interrupt();
    let (offset, end) = (graph.arc_index(first), graph.arc_index(first + starts.len() as StateId));
    let arcs = &graph.arcs()[offset as usize..end as usize];
    let labels = arcs.iter().fold(Labels::default(), |labels, arc| Labels {
        inputs: labels.inputs.max(arc.input.wrapping_add(1)),
        outputs: labels.outputs.max(arc.output.wrapping_add(1)),
        writes_a_marker: labels.writes_a_marker | markers.contains(&arc.output),
    });
    let mut count = 0;
    counts.resize(arcs.len() + 1, 0);
    for (arc, after) in arcs.iter().zip(&mut counts[1..]) {
        count += u32::from(arc.input == EPSILON);
        *after = count;
    }
    for (state, start) in (first..).zip(starts) {
        *start = counts[(graph.arc_index(state) - offset) as usize];
    }
    // The last position that is written to a slot is that of its ε arc.
    let mut positions = vec![0; count as usize + 1];
    (offset..).zip(counts.iter()).for_each(|(position, &slot)| positions[slot as usize] = position);
    positions.pop();
    (positions, labels)
}
