//! Composition of a CTC topology with a token graph, by rule, in time proportional to the result.

use std::sync::Arc as Shared;

use super::{
    Arc, Arrays, EPSILON, FsaError, NOT_FINAL, Size, StateId, TokenGraph, Topology, TopologyRule,
    Writer, build,
};
use crate::Label;

/// A token graph, and the state numbering of its frame-level expansion under a topology.
///
/// Each of its states, here called nodes, gives a blank state. Unless the topology is minimal it
/// also gives a token state for each token by which it is entered. A node's token states precede
/// its blank state, except at the start node, so a topological order is preserved.
pub(crate) struct Expansion {
    graph: Shared<TokenGraph>,
    rule: TopologyRule,
    blank: Label,
    nodes: Vec<Node>,
    /// The tokens that enter each node after its first, in order. Most nodes have none.
    extra_tokens: Vec<(StateId, Label)>,
    size: Size,
}

#[derive(Clone, Copy)]
struct Node {
    /// The first token that enters it, or ε if it has no token state.
    token: Label,
    token_state: StateId,
    blank_state: StateId,
    /// Its range in `extra_tokens`.
    extra_tokens: (u32, u32),
}

/// Takes the states of the result in order, each followed by its arcs.
trait Sink {
    fn state(&mut self, final_score: f32);
    /// If the arc starts a token, `origin` is the index of that token's arc in the token graph.
    fn arc(&mut self, arc: Arc, origin: Option<usize>);
}

impl Expansion {
    pub(crate) fn new(graph: Shared<TokenGraph>, topology: Topology, blank: Label) -> Self {
        let rule = topology.rule();
        let unentered =
            Node { token: EPSILON, token_state: 0, blank_state: 0, extra_tokens: (0, 0) };
        let (mut nodes, mut extra_tokens) = (vec![unentered; graph.num_states()], Vec::new());
        for arc in graph.arcs.values().iter().filter(|_| rule.tokens_loop) {
            let first = &mut nodes[arc.next as usize].token;
            if *first == EPSILON {
                *first = arc.input;
            } else if *first != arc.input {
                extra_tokens.push((arc.next, arc.input));
            }
        }
        extra_tokens.sort_unstable();
        extra_tokens.dedup();

        let (mut size, mut end) = (Size::default(), 0);
        for (id, node) in (0..).zip(&mut nodes) {
            let start = end;
            end += extra_tokens[start..].iter().take_while(|&&(entered, _)| entered == id).count();
            let tokens = u64::from(node.token != EPSILON) + (end - start) as u64;
            node.extra_tokens = (start as u32, end as u32);
            (node.token_state, node.blank_state) = match id {
                0 => (1, 0),
                _ => (size.states as StateId, (size.states + tokens) as StateId),
            };

            let arcs = graph.arcs_from(id);
            let is_repeat = |arc: &&Arc| node.rank(arc.input, &extra_tokens).is_some();
            let onward = tokens * arcs.len() as u64;
            size.states += 1 + tokens;
            size.arcs += 1 + arcs.len() as u64 + 2 * tokens;
            if rule.has_skip_arcs() {
                size.arcs += onward;
            }
            if rule.repeats_need_blank {
                size.arcs -= arcs.iter().filter(is_repeat).count() as u64;
            }
        }
        Self { graph, rule, blank, nodes, extra_tokens, size }
    }

    pub(crate) fn into_graph(self) -> Shared<TokenGraph> {
        self.graph
    }

    /// The frame-level graph of each expansion.
    pub(crate) fn build(expansions: &[Self]) -> Result<Arrays, FsaError> {
        build(expansions.iter().map(|one| one.size), |index, out| expansions[index].emit(out))
    }

    /// For each arc of the result that starts a token, the position of that token's arc.
    pub(crate) fn origins(&self) -> Vec<Option<usize>> {
        let mut origins = Vec::new();
        self.emit(&mut origins);
        origins
    }

    /// The arcs are in the same order as those of token chains.
    #[inline(always)]
    fn emit(&self, out: &mut impl Sink) {
        for (id, node) in (0..).zip(&self.nodes) {
            if id == 0 {
                self.emit_blank_state(id, node, out);
            }
            if node.token != EPSILON {
                self.emit_token_state(id, node, node.token, node.token_state, out);
                for (state, &(_, token)) in
                    (node.token_state + 1..).zip(node.run(&self.extra_tokens))
                {
                    self.emit_token_state(id, node, token, state, out);
                }
            }
            if id != 0 {
                self.emit_blank_state(id, node, out);
            }
        }
    }

    #[inline(always)]
    fn emit_blank_state(&self, id: StateId, node: &Node, out: &mut impl Sink) {
        out.state(self.graph.final_score(id));
        out.arc(Arc::new(self.blank, EPSILON, node.blank_state), None);
        self.emit_outgoing(id, EPSILON, out);
    }

    #[inline(always)]
    fn emit_token_state(
        &self,
        id: StateId,
        node: &Node,
        token: Label,
        state: StateId,
        out: &mut impl Sink,
    ) {
        let self_loop = Arc::new(token, EPSILON, state);
        if self.rule.exits_by_epsilon {
            out.state(NOT_FINAL);
            out.arc(self_loop, None);
            out.arc(Arc::new(EPSILON, EPSILON, node.blank_state), None);
        } else {
            out.state(self.graph.final_score(id));
            out.arc(Arc::new(self.blank, EPSILON, node.blank_state), None);
            out.arc(self_loop, None);
            self.emit_outgoing(id, if self.rule.repeats_need_blank { token } else { EPSILON }, out);
        }
    }

    /// Starts each token that leaves a node, except `excluded`.
    #[inline(always)]
    fn emit_outgoing(&self, id: StateId, excluded: Label, out: &mut impl Sink) {
        let arcs = self.graph.arc_positions(id).zip(self.graph.arcs_from(id));
        for (origin, arc) in arcs.filter(|(_, arc)| arc.input != excluded) {
            let node = &self.nodes[arc.next as usize];
            let rank = node.rank(arc.input, &self.extra_tokens);
            let next = rank.map_or(node.blank_state, |rank| node.token_state + rank);
            out.arc(Arc { next, ..*arc }, Some(origin));
        }
    }
}

impl Node {
    #[inline(always)]
    fn run<'a>(&self, extra_tokens: &'a [(StateId, Label)]) -> &'a [(StateId, Label)] {
        &extra_tokens[self.extra_tokens.0 as usize..self.extra_tokens.1 as usize]
    }

    /// Which of its token states is that of `token`.
    #[inline(always)]
    fn rank(&self, token: Label, extra_tokens: &[(StateId, Label)]) -> Option<u32> {
        if token == self.token {
            return Some(0);
        }
        let found = self.run(extra_tokens).binary_search_by_key(&token, |&(_, other)| other);
        found.ok().map(|position| position as u32 + 1)
    }
}

impl Sink for Writer<'_> {
    #[inline(always)]
    fn state(&mut self, final_score: f32) {
        Writer::state(self, final_score);
    }

    #[inline(always)]
    fn arc(&mut self, arc: Arc, _: Option<usize>) {
        Writer::arc(self, arc);
    }
}

impl Sink for Vec<Option<usize>> {
    fn state(&mut self, _: f32) {}

    fn arc(&mut self, _: Arc, origin: Option<usize>) {
        self.push(origin);
    }
}
