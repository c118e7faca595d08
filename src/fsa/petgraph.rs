//! petgraph's visitor traits, so that its algorithms run on an `&Fsa` with no copy.

use std::iter::Map;
use std::ops::Range;
use std::slice::Iter;

use fixedbitset::FixedBitSet;
use petgraph::visit::{
    GraphBase, IntoNeighbors, IntoNodeIdentifiers, NodeCount, NodeIndexable, Visitable,
};
use petgraph::{Directed, Direction, visit};
use rayon::iter::Either;

use super::{Arc, Fsa, Ragged, StateId};

/// A node is a state, and an edge is a position in [`Fsa::arcs`].
impl GraphBase for Fsa {
    type NodeId = StateId;
    type EdgeId = u32;
}

impl visit::GraphProp for Fsa {
    type EdgeType = Directed;
}

impl NodeCount for Fsa {
    fn node_count(&self) -> usize {
        self.num_states()
    }
}

impl NodeIndexable for Fsa {
    fn node_bound(&self) -> usize {
        self.num_states()
    }

    fn to_index(&self, state: StateId) -> usize {
        state as usize
    }

    fn from_index(&self, index: usize) -> StateId {
        index as StateId
    }
}

impl visit::NodeCompactIndexable for Fsa {}

impl IntoNodeIdentifiers for &Fsa {
    type NodeIdentifiers = Range<StateId>;

    fn node_identifiers(self) -> Range<StateId> {
        0..self.num_states() as StateId
    }
}

impl<'a> IntoNeighbors for &'a Fsa {
    type Neighbors = Map<Iter<'a, Arc>, fn(&Arc) -> StateId>;

    fn neighbors(self, state: StateId) -> Self::Neighbors {
        self.arcs_from(state).iter().map(|arc| arc.next)
    }
}

impl Visitable for Fsa {
    type Map = FixedBitSet;

    fn visit_map(&self) -> FixedBitSet {
        FixedBitSet::with_capacity(self.num_states())
    }

    fn reset_map(&self, map: &mut FixedBitSet) {
        map.clear();
        map.grow(self.num_states());
    }
}

/// A graph with the predecessors of its states, which an [`Fsa`] does not keep.
struct BothWays<'a>(&'a Fsa, Ragged<StateId>);

impl GraphBase for BothWays<'_> {
    type NodeId = StateId;
    type EdgeId = u32;
}

impl IntoNodeIdentifiers for &BothWays<'_> {
    type NodeIdentifiers = Range<StateId>;

    fn node_identifiers(self) -> Range<StateId> {
        self.0.node_identifiers()
    }
}

impl<'a> IntoNeighbors for &'a BothWays<'_> {
    type Neighbors = <&'a Fsa as IntoNeighbors>::Neighbors;

    fn neighbors(self, state: StateId) -> Self::Neighbors {
        self.0.neighbors(state)
    }
}

impl<'a> visit::IntoNeighborsDirected for &'a BothWays<'_> {
    type NeighborsDirected = Either<Self::Neighbors, std::iter::Copied<Iter<'a, StateId>>>;

    fn neighbors_directed(self, state: StateId, direction: Direction) -> Self::NeighborsDirected {
        match direction {
            Direction::Outgoing => Either::Left(self.neighbors(state)),
            Direction::Incoming => Either::Right(self.1.row(state).iter().copied()),
        }
    }
}

impl Visitable for BothWays<'_> {
    type Map = FixedBitSet;

    fn visit_map(&self) -> FixedBitSet {
        self.0.visit_map()
    }

    fn reset_map(&self, map: &mut FixedBitSet) {
        self.0.reset_map(map);
    }
}

impl Fsa {
    /// The strongly connected components. Arcs lead only to the same one or to an earlier one.
    pub(crate) fn components(&self) -> Vec<Vec<StateId>> {
        let sources = self.arcs_with_sources().map(|(source, arc)| (arc.next, source));
        // petgraph's `tarjan_scc` needs no predecessors, but it recurses as deep as a path is long.
        petgraph::algo::kosaraju_scc(&BothWays(self, Ragged::grouped(self.num_states(), sources)))
    }
}
