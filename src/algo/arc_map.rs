//! Results that say where their arcs came from.

use crate::{Arc, EPSILON, Fsa, Label, Ragged, Result, StateId};

/// The position of an arc in [`Fsa::arcs`].
pub type ArcId = u32;

/// In an arc map, an arc that has no counterpart in the input.
pub const NO_ARC: ArcId = ArcId::MAX;

/// The result of an operation. By default, its arc map has one input arc for each arc.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Mapped<M = Vec<ArcId>> {
    /// The resulting graph.
    pub fsa: Fsa,
    /// Where each of its arcs came from.
    pub arc_map: M,
}

/// The arc map of a composition. The side that stays where it is during an ε move has [`NO_ARC`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ArcPairs {
    /// For each arc, that of the left operand.
    pub left: Vec<ArcId>,
    /// For each arc, that of the right operand.
    pub right: Vec<ArcId>,
}

/// The arc map of an operation that joins arcs. Along a path of the result, these lists concatenate
/// to a path of the input.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ArcPaths {
    /// For each arc, the input arcs that it stands for.
    pub arcs: Ragged<ArcId>,
    /// For each state, the input arcs that its final score stands for.
    pub finals: Ragged<ArcId>,
}

impl ArcPaths {
    /// For each of the [`arcs`](Self::arcs), the labels other than ε that it writes in `input`: k2's
    /// ragged `aux_labels`. [`expand_outputs`](super::expand_outputs) makes a transducer of them.
    ///
    /// # Errors
    /// If there are more than 2³¹-1 labels.
    ///
    /// # Panics
    /// If `input` is not the graph that this map refers to.
    pub fn output_labels(&self, input: &Fsa) -> Result<Ragged<Label>> {
        let mut labels = Ragged::default();
        for path in self.arcs.iter() {
            let outputs = path.iter().map(|&arc| input.arcs()[arc as usize].output);
            labels.push(outputs.filter(|&label| label != EPSILON))?;
        }
        Ok(labels)
    }
}

/// An arc map that can follow its graph when that is trimmed.
pub(super) trait ArcMap: Sized {
    fn select(&self, arcs: &[ArcId], states: &[StateId]) -> Result<Self>;
}

impl ArcMap for Vec<ArcId> {
    fn select(&self, arcs: &[ArcId], _: &[StateId]) -> Result<Self> {
        Ok(arcs.iter().map(|&arc| self[arc as usize]).collect())
    }
}

impl ArcMap for ArcPairs {
    fn select(&self, arcs: &[ArcId], states: &[StateId]) -> Result<Self> {
        Ok(Self { left: self.left.select(arcs, states)?, right: self.right.select(arcs, states)? })
    }
}

impl ArcMap for ArcPaths {
    fn select(&self, arcs: &[ArcId], states: &[StateId]) -> Result<Self> {
        Ok(Self { arcs: self.arcs.select(arcs)?, finals: self.finals.select(states)? })
    }
}

impl Mapped {
    /// The graph of `states`, numbered in that order, and of the arcs between them.
    pub(super) fn of_states(fsa: &Fsa, states: &[StateId]) -> Result<Self> {
        let mut arc_map = Vec::with_capacity(fsa.num_arcs());
        Ok(Self { fsa: fsa.select_states(states, |arc| arc_map.push(arc))?, arc_map })
    }

    /// `fsa` as it is, in the same storage.
    pub(super) fn unchanged(fsa: Fsa) -> Self {
        Self { arc_map: (0..fsa.num_arcs() as ArcId).collect(), fsa }
    }

    /// `fsa` with other labels on its arcs.
    pub(super) fn relabelled(fsa: &Fsa, labels: impl Fn(&Arc) -> (Label, Label)) -> Self {
        let relabel = |arc: &Arc| {
            let (input, output) = labels(arc);
            Arc { input, output, ..*arc }
        };
        let arcs = fsa.rows_of(fsa.arcs().iter().map(relabel).collect());
        Self::unchanged(Fsa::from_valid_rows(arcs, fsa.final_scores().to_vec()))
    }
}

/// Takes the states of a result in order, each after its arcs.
#[derive(Default)]
pub(super) struct MappedWriter {
    arcs: Ragged<Arc>,
    final_scores: Vec<f32>,
    arc_map: Vec<ArcId>,
}

impl MappedWriter {
    #[inline]
    pub(super) fn arc(&mut self, arc: Arc, origin: ArcId) {
        self.arcs.push_value(arc);
        self.arc_map.push(origin);
    }

    /// Copies the arcs of a state whose graph lies after `states_before` states in the result, and
    /// after `arcs_before` arcs in the input.
    pub(super) fn copy_arcs(
        &mut self,
        fsa: &Fsa,
        state: StateId,
        states_before: StateId,
        arcs_before: ArcId,
    ) {
        for (position, arc) in fsa.numbered_arcs_from(state) {
            self.arc(Arc { next: states_before + arc.next, ..*arc }, arcs_before + position);
        }
    }

    #[inline]
    pub(super) fn end_state(&mut self, final_score: f32) -> Result<()> {
        self.final_scores.push(final_score);
        self.arcs.end_row()
    }

    pub(super) fn finish(self) -> Mapped {
        Mapped { fsa: Fsa::from_valid_rows(self.arcs, self.final_scores), arc_map: self.arc_map }
    }
}
