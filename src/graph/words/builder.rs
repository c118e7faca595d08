use crate::fsa::Spelled;
use crate::{Arc, Fsa, Part, Result, StateId};

/// Takes the states of a graph of tokens in order, each followed by its arcs.
pub(super) struct Builder {
    arc_starts: Vec<u32>,
    final_scores: Vec<f32>,
    arcs: Vec<Arc>,
    parts: Vec<Part>,
}

impl Builder {
    pub(super) fn with_capacity(len: usize) -> Self {
        Self {
            arc_starts: Vec::with_capacity(len),
            final_scores: Vec::with_capacity(len),
            arcs: Vec::with_capacity(len),
            parts: Vec::with_capacity(len),
        }
    }

    pub(super) fn next_state(&self) -> StateId {
        self.final_scores.len() as StateId
    }

    pub(super) fn state(&mut self, final_score: f32) {
        self.arc_starts.push(self.arcs.len() as u32);
        self.final_scores.push(final_score);
    }

    pub(super) fn arc(&mut self, arc: Arc, part: Part) {
        self.arcs.push(arc);
        self.parts.push(part);
    }

    pub(super) fn finish(mut self) -> Result<Spelled> {
        self.arc_starts.push(self.arcs.len() as u32);
        let tokens = Fsa::from_parts(self.arc_starts, self.final_scores, self.arcs)?;
        Ok(Spelled { tokens, parts: self.parts })
    }
}
