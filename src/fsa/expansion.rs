//! A topology applied by rule to a graph of tokens, in time proportional to the result.

use super::{
    Arc, Arrays, EPSILON, Fsa, FsaError, NOT_FINAL, Size, StateId, Topology, Writer, build,
};
use crate::Label;

/// A graph of tokens with no ε on its input side, as a topology turns it into a graph of frames.
///
/// Each of its states, here called nodes, gives a blank state. Unless the topology is minimal it
/// also gives a token state for each token by which it is entered. A node's token states precede
/// its blank state, but for the start, so an order in which arcs lead forward is kept.
pub(crate) struct Expansion<'a> {
    graph: &'a Fsa,
    topology: Topology,
    blank: Label,
    /// The node and the token of each state.
    states: Vec<(StateId, Label)>,
    blank_state_of_node: Vec<StateId>,
    /// For each arc of the graph, the state that it enters.
    state_of_arc: Vec<StateId>,
}

/// What an arc of the result does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Step {
    /// It starts the token of the arc at this position in the graph of tokens.
    Start(usize),
    /// It reads the last token again.
    Hold,
    /// It reads a blank, or nothing.
    Rest,
}

/// Takes the states of the result in order, each followed by its arcs.
trait Sink {
    fn state(&mut self, final_score: f32);
    fn arc(&mut self, arc: Arc, step: Step);
}

impl<'a> Expansion<'a> {
    pub(crate) fn new(graph: &'a Fsa, topology: Topology, blank: Label) -> Self {
        let arcs = graph.arcs();
        let mut entering: Vec<(StateId, Label, u32)> = match topology {
            Topology::Minimal => Vec::new(),
            _ => (0..).zip(arcs).map(|(at, arc)| (arc.next, arc.input, at)).collect(),
        };
        entering.sort_unstable_by_key(|&(node, token, _)| u64::from(node) << 32 | u64::from(token));

        // Without token states, an arc enters the blank state, which has its node's number.
        let mut state_of_arc: Vec<StateId> = arcs.iter().map(|arc| arc.next).collect();
        let mut states = Vec::with_capacity(graph.num_states() + entering.len());
        let mut blank_state_of_node = Vec::with_capacity(graph.num_states());
        let mut entering = entering.into_iter().peekable();
        for node in graph.states() {
            if node == 0 {
                blank_state_of_node.push(0);
                states.push((node, blank));
            }
            while let Some((_, token, at)) = entering.next_if(|&(next, ..)| next == node) {
                if states.last() != Some(&(node, token)) {
                    states.push((node, token));
                }
                state_of_arc[at as usize] = states.len() as StateId - 1;
            }
            if node != 0 {
                blank_state_of_node.push(states.len() as StateId);
                states.push((node, blank));
            }
        }
        Self { graph, topology, blank, states, blank_state_of_node, state_of_arc }
    }

    /// The graph of frames for each expansion.
    pub(crate) fn build(expansions: &[(Self, Size)]) -> Result<Arrays, FsaError> {
        build(expansions.iter().map(|&(_, size)| size), |index, out| expansions[index].0.emit(out))
    }

    /// This expansion and the size of its result.
    pub(crate) fn measured(self) -> (Self, Size) {
        let mut size = Size::default();
        self.emit(&mut size);
        (self, size)
    }

    /// What each arc of the result does.
    pub(crate) fn steps(&self) -> Vec<Step> {
        let mut steps = Vec::new();
        self.emit(&mut steps);
        steps
    }

    /// The arcs have the order that token chains have.
    #[inline]
    fn emit(&self, out: &mut impl Sink) {
        let Self { graph, topology, blank, .. } = *self;
        for (state, &(node, token)) in (0..).zip(&self.states) {
            let blank_state = self.blank_state_of_node[node as usize];
            let hold = Arc::new(token, EPSILON, state);
            if token != blank && topology == Topology::Compact {
                out.state(NOT_FINAL);
                out.arc(hold, Step::Hold);
                out.arc(Arc::new(EPSILON, EPSILON, blank_state), Step::Rest);
                continue;
            }
            out.state(graph.final_score(node));
            out.arc(Arc::new(blank, EPSILON, blank_state), Step::Rest);
            if token != blank {
                out.arc(hold, Step::Hold);
            }
            let arcs = graph.arcs_from(node);
            let Some(first) = arcs.first().and_then(|arc| graph.arcs().element_offset(arc)) else {
                continue;
            };
            for (at, arc) in (first..).zip(arcs) {
                if arc.input != token || topology != Topology::Standard {
                    out.arc(Arc { next: self.state_of_arc[at], ..*arc }, Step::Start(at));
                }
            }
        }
    }
}

impl Sink for Size {
    fn state(&mut self, _: f32) {
        self.states += 1;
    }

    fn arc(&mut self, _: Arc, _: Step) {
        self.arcs += 1;
    }
}

impl Sink for Writer<'_> {
    fn state(&mut self, final_score: f32) {
        Writer::state(self, final_score);
    }

    fn arc(&mut self, arc: Arc, _: Step) {
        Writer::arc(self, arc);
    }
}

impl Sink for Vec<Step> {
    fn state(&mut self, _: f32) {}

    fn arc(&mut self, _: Arc, step: Step) {
        self.push(step);
    }
}
