//! The arcs into neighbouring states, as diagonals of the transition matrix.
//!
//! Neighbouring states mostly have neighbouring sources: in a token chain, each state is entered
//! from itself and the two states before it. The sources of a diagonal are read with one contiguous
//! SIMD load instead of a gather.

use crate::simd::vector::MAX_LANES;

/// Arcs from the sources `start..start + 16`, each into the state of its own lane.
pub(in crate::score) struct Diagonal {
    pub(in crate::score) start: usize,
    /// Minus infinity where there is no arc.
    pub(in crate::score) scores: [f32; MAX_LANES],
}

/// An arc into one of 16 neighbouring states.
#[derive(Clone, Copy)]
pub(in crate::score) struct LaneArc {
    pub(in crate::score) lane: usize,
    /// At least [`MARGIN`].
    pub(in crate::score) source: usize,
    pub(in crate::score) score: f32,
}

/// The padding that diagonals need before the first source and after the last.
pub(in crate::score) const MARGIN: usize = MAX_LANES;

pub(in crate::score) struct DiagonalFinder {
    /// For each start, the index of its last diagonal. Those of earlier calls are left in place.
    latest: Vec<u32>,
}

impl DiagonalFinder {
    /// For sources below `bound`.
    pub(in crate::score) fn new(bound: usize) -> Self {
        Self { latest: vec![0; bound] }
    }

    /// Returns `None` if the arcs need more than `limit` diagonals.
    pub(in crate::score) fn find(
        &mut self,
        arcs: impl Iterator<Item = LaneArc>,
        limit: usize,
    ) -> Option<Vec<Diagonal>> {
        let mut diagonals: Vec<Diagonal> = Vec::new();
        for LaneArc { lane, source, score } in arcs {
            let start = source - lane;
            let latest = &mut self.latest[start];
            let is_lane_free =
                |d: &Diagonal| d.start == start && d.scores[lane] == f32::NEG_INFINITY;
            if !diagonals.get(*latest as usize).is_some_and(is_lane_free) {
                if diagonals.len() == limit {
                    return None;
                }
                *latest = diagonals.len() as u32;
                diagonals.push(Diagonal { start, scores: [f32::NEG_INFINITY; MAX_LANES] });
            }
            diagonals[*latest as usize].scores[lane] = score;
        }
        Some(diagonals)
    }
}
