//! A general graph as a transition matrix, so that each frame of forward-backward is a sparse
//! matrix-vector product followed by an elementwise product with the emission probabilities.
//!
//! The arcs that enter a state by reading one label are summed in a *node*, which is multiplied by
//! that label's probability once. A state with one node and no ε arc into it is that node, as all
//! states of a CTC graph are. Any other state is a *join* of its nodes and ε arcs. Posteriors are
//! needed only for nodes, so the only per-arc work is in the forward and backward matrix products.

use foldhash::{HashMap, HashMapExt};

use crate::Ragged;
use crate::score::trellis::batch::Columns;
use crate::score::trellis::levels::Levels;
use crate::{EPSILON, Fsa, NOT_FINAL};

/// A term of a vertex's sum.
#[derive(Clone, Copy, Default)]
pub(super) struct Term {
    /// The source, for `n` vertices. Below `n` it is a vertex at the same frame. From `n` it is a
    /// vertex at the previously computed frame. `2n` is the initial probability, which is 1 in the
    /// first step and 0 afterwards.
    pub(super) source: u32,
    pub(super) score: f32,
}

pub(super) struct TransitionMatrix {
    /// The column of each node. The nodes are the first vertices, and all of level 0.
    pub(super) node_columns: Vec<u32>,
    /// The first vertex of each level, and then the number of vertices.
    pub(super) level_starts: Vec<u32>,
    /// The terms of each vertex. A first step, before the frames, enters the start state.
    pub(super) forward: Ragged<Term>,
    /// In the backward pass, levels are computed from the last, and the first step enters the final
    /// states.
    pub(super) backward: Ragged<Term>,
    /// The vertices of the final states.
    pub(super) finals: Vec<Term>,
}

#[derive(Clone, Copy)]
struct Edge {
    from: u32,
    to: u32,
    score: f32,
    takes_frame: bool,
}

impl TransitionMatrix {
    /// The error is a state on a cycle of ε.
    pub(super) fn new(fsa: &Fsa, columns: &Columns) -> Result<Self, u32> {
        let mut node_of = HashMap::with_capacity(fsa.num_states());
        let mut nodes = Vec::new();
        let mut edges = Vec::with_capacity(fsa.num_arcs());
        // For each state, its node and the number of distinct incoming labels. An ε arc counts as
        // two.
        let mut entries = vec![(0, 0_u64); fsa.num_states()];
        for (from, arc) in fsa.arcs_with_sources() {
            let entry = &mut entries[arc.next as usize];
            let to = if arc.input == EPSILON {
                entry.1 += 2;
                arc.next
            } else {
                *node_of.entry((arc.next, arc.input)).or_insert_with(|| {
                    *entry = (nodes.len() as u32, entry.1 + 1);
                    nodes.push((arc.next, columns.of(arc.input)));
                    entry.0
                })
            };
            edges.push(Edge { from, to, score: arc.score, takes_frame: arc.input != EPSILON });
        }

        let mut floors = vec![0; nodes.len()];
        let vertex = |&(node, ways): &(u32, u64)| match ways {
            1 => node,
            _ => {
                floors.push(1);
                floors.len() as u32 - 1
            }
        };
        let vertices: Vec<u32> = entries.iter().map(vertex).collect();
        for edge in &mut edges {
            edge.from = vertices[edge.from as usize];
            if !edge.takes_frame {
                edge.to = vertices[edge.to as usize];
            }
        }
        let joins = (0..).zip(&nodes).map(|(from, &(state, _))| (from, vertices[state as usize]));
        let joins = joins.filter(|(node, vertex)| node != vertex);
        edges.extend(joins.map(|(from, to)| Edge { from, to, score: 0.0, takes_frame: false }));

        let within_frame = edges.iter().filter(|edge| !edge.takes_frame).map(|e| (e.from, e.to));
        let Levels { members, ranks } = Levels::new(floors, within_frame).map_err(|stuck| {
            vertices.iter().take_while(|&&vertex| vertex != stuck).count() as u32
        })?;
        let count = ranks.len() as u32;
        let rank = |vertex: u32| ranks[vertex as usize];
        let term = |into, source, edge: &Edge| {
            let source = rank(source) + if edge.takes_frame { count } else { 0 };
            (rank(into), Term { source, score: edge.score })
        };
        let entry = |vertex, score| (vertex, Term { source: 2 * count, score });
        let finals: Vec<Term> = (vertices.iter().zip(fsa.final_scores()))
            .filter(|&(_, &score)| score != NOT_FINAL)
            .map(|(&vertex, &score)| Term { source: rank(vertex), score })
            .collect();
        let start = vertices.first().map(|&vertex| entry(rank(vertex), 0.0));
        let forward = edges.iter().map(|edge| term(edge.to, edge.from, edge)).chain(start);
        let ends = finals.iter().map(|end| entry(end.source, end.score));
        let backward = edges.iter().map(|edge| term(edge.from, edge.to, edge)).chain(ends);
        Ok(Self {
            node_columns: nodes.iter().map(|&(_, column)| column).collect(),
            level_starts: members.into_parts().0,
            forward: Ragged::grouped(ranks.len(), forward),
            backward: Ragged::grouped(ranks.len(), backward),
            finals,
        })
    }

    /// An upper bound on what one frame can add to the log of a sum of paths, in a graph with this
    /// many `arcs`.
    pub(super) fn max_log_growth(&self, arcs: usize) -> f64 {
        let best_score = self.backward.values().iter().map(|term| term.score).fold(0.0, f32::max);
        (f64::from(best_score) + (arcs as f64 + 1.0).ln()) * (self.level_starts.len() - 1) as f64
    }
}
