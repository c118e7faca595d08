use std::ops::Range;

use super::{Arc, Fsa, Part, StateId};
use crate::Result;

/// A graph whose input is neither ε nor the blank, for a topology to be applied to. Unlike an
/// [`Fsa`] it is written in place, and taken on trust.
pub(crate) struct TokenGraph {
    /// The first arc and the final score of each state, and then the number of arcs.
    states: Vec<(u32, f32)>,
    arcs: Vec<Arc>,
    /// One for each arc, if the graph spells a transcript.
    parts: Vec<Part>,
}

impl TokenGraph {
    pub(crate) fn with_capacity(states: usize, arcs: usize) -> Self {
        let mut graph = Self {
            states: Vec::with_capacity(states + 1),
            arcs: Vec::with_capacity(arcs),
            parts: Vec::with_capacity(arcs),
        };
        graph.states.push((0, 0.0));
        graph
    }

    pub(crate) fn new(fsa: &Fsa, parts: Vec<Part>) -> Self {
        let mut graph = Self { parts, ..Self::with_capacity(fsa.num_states(), 0) };
        for state in fsa.states() {
            graph.arcs.extend_from_slice(fsa.arcs_from(state));
            graph.end_state(fsa.final_score(state));
        }
        graph
    }

    /// Adds an arc to the state that is being written, whose number is `num_states`.
    #[inline]
    pub(crate) fn push_arc(&mut self, arc: Arc, part: Part) {
        self.arcs.push(arc);
        self.parts.push(part);
    }

    /// Closes the state whose arcs have just been pushed.
    #[inline]
    pub(crate) fn end_state(&mut self, final_score: f32) {
        let state = self.num_states();
        self.states[state].1 = final_score;
        self.states.push((self.arcs.len() as u32, 0.0));
    }

    #[inline]
    pub(crate) fn num_states(&self) -> usize {
        self.states.len() - 1
    }

    pub(crate) fn states(&self) -> Range<StateId> {
        0..self.num_states() as StateId
    }

    #[inline]
    pub(crate) fn final_score(&self, state: StateId) -> f32 {
        self.states[state as usize].1
    }

    pub(crate) fn arcs(&self) -> &[Arc] {
        &self.arcs
    }

    pub(crate) fn parts(&self) -> &[Part] {
        &self.parts
    }

    #[inline]
    pub(crate) fn arc_positions(&self, state: StateId) -> Range<usize> {
        self.states[state as usize].0 as usize..self.states[state as usize + 1].0 as usize
    }

    #[inline]
    pub(crate) fn arcs_from(&self, state: StateId) -> &[Arc] {
        &self.arcs[self.arc_positions(state)]
    }

    pub(crate) fn to_fsa(&self) -> Result<Fsa> {
        let arc_starts = self.states.iter().map(|&(start, _)| start).collect();
        let final_scores = self.states().map(|state| self.final_score(state)).collect();
        Fsa::from_parts(arc_starts, final_scores, self.arcs.clone())
    }
}
