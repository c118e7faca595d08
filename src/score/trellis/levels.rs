//! Level scheduling of the ε transitions within one frame.

use crate::Ragged;
use crate::algo::topological_order;

/// Vertices grouped by the length of the longest path that leads to them. Those of one level can be
/// computed in parallel once all earlier levels are done.
pub(in crate::score) struct Levels {
    /// The vertices of each level, in order.
    pub(in crate::score) members: Ragged<u32>,
    /// The position of each vertex among all members.
    pub(in crate::score) ranks: Vec<u32>,
}

impl Levels {
    /// `levels` gives the lowest level that each vertex may have. The error is a vertex on a cycle.
    pub(in crate::score) fn new(
        mut levels: Vec<u32>,
        edges: impl Iterator<Item = (u32, u32)> + Clone,
    ) -> Result<Self, u32> {
        let successors = Ragged::grouped(levels.len(), edges);
        let successors_of = |vertex| successors.row(vertex).iter().copied();
        for from in topological_order(levels.len(), successors_of)? {
            for to in successors_of(from) {
                levels[to as usize] = levels[to as usize].max(levels[from as usize] + 1);
            }
        }
        let depth = levels.iter().max().map_or(1, |&deepest| deepest as usize + 1);
        let members = Ragged::grouped(depth, levels.iter().copied().zip(0..));
        let mut ranks = vec![0; levels.len()];
        (0..).zip(members.values()).for_each(|(rank, &vertex)| ranks[vertex as usize] = rank);
        Ok(Self { members, ranks })
    }
}
