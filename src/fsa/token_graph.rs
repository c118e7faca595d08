//! The graph that a topology is applied to.

use serde::{Deserialize, Serialize};

use std::ops::Range;

use super::{Arc, Fsa, NOT_FINAL, Ragged, StateId};
use crate::Result;

/// A WFST that reads tokens, without blanks: a spelled transcript, an LF-MMI token model, or LG.
/// Unlike an [`Fsa`] it is written in place, and is not validated.
#[derive(Default)]
pub(crate) struct TokenGraph {
    pub(crate) arcs: Ragged<Arc>,
    /// States past the end of these are not final.
    pub(crate) final_scores: Vec<f32>,
    /// One for each arc, if the graph spells a transcript.
    pub(crate) parts: Vec<Part>,
}

impl TokenGraph {
    pub(crate) fn with_capacity(states: usize, arcs: usize) -> Self {
        Self {
            arcs: Ragged::with_capacity(states, arcs),
            final_scores: Vec::with_capacity(states),
            parts: Vec::with_capacity(arcs),
        }
    }

    pub(crate) fn new(fsa: &Fsa, parts: Vec<Part>) -> Self {
        Self { arcs: fsa.to_rows(), final_scores: fsa.final_scores().to_vec(), parts }
    }

    /// Adds an arc to the state that is being written, whose number is `num_states`.
    #[inline]
    pub(crate) fn push_arc(&mut self, arc: Arc, part: Part) {
        self.arcs.push_value(arc);
        self.parts.push(part);
    }

    /// Closes the state whose arcs have just been pushed.
    #[inline]
    pub(crate) fn end_state(&mut self, final_score: f32) -> Result<()> {
        self.final_scores.push(final_score);
        self.arcs.end_row()
    }

    #[inline]
    pub(crate) fn num_states(&self) -> usize {
        self.arcs.len()
    }

    #[inline]
    pub(crate) fn final_score(&self, state: StateId) -> f32 {
        self.final_scores.get(state as usize).copied().unwrap_or(NOT_FINAL)
    }

    #[inline]
    pub(crate) fn arc_positions(&self, state: StateId) -> Range<usize> {
        self.arcs.positions(state as usize)
    }

    #[inline]
    pub(crate) fn arcs_from(&self, state: StateId) -> &[Arc] {
        self.arcs.row(state)
    }

    pub(crate) fn to_fsa(&self) -> Result<Fsa> {
        let states = 0..self.num_states() as StateId;
        Fsa::from_rows(self.arcs.clone(), states.map(|state| self.final_score(state)).collect())
    }
}

/// The part of a transcript that a token belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
#[doc(hidden)]
pub enum Part {
    /// The optional silence.
    Silence,
    /// A pronunciation of a word.
    Word {
        /// The position of the word's id in the target.
        position: u32,
        /// The position of the pronunciation among those of the word, from 0.
        variant: u32,
    },
}
