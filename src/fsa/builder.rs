//! A graph that can still be changed.

use super::{Arc, Fsa, FsaError, NOT_FINAL, StateId};
use crate::Result;

/// A mutable graph, like OpenFst's `VectorFst`. [`build`](Self::build) validates it, and freezes it
/// into an [`Fsa`]. The first state is the start.
///
/// ```
/// use ctcgraph::{Arc, FsaBuilder};
///
/// let mut builder = FsaBuilder::default();
/// let (start, end) = (builder.add_state(), builder.add_state());
/// builder.add_arc(start, Arc::new(7, 7, end).with_score(-0.5)).set_final(end, 0.0);
/// let fsa = builder.build()?;
///
/// let mut scaled = FsaBuilder::from(&fsa);
/// scaled.arcs_mut().for_each(|(_, arc)| arc.score *= 2.0);
/// assert_eq!(scaled.build()?.arcs()[0].score, -1.0);
/// # Ok::<(), ctcgraph::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct FsaBuilder {
    num_states: usize,
    /// In the order in which they were set, so that the last one for a state counts.
    final_scores: Vec<(StateId, f32)>,
    arcs: Vec<(StateId, Arc)>,
}

impl FsaBuilder {
    /// Adds a state that is not final, and returns its number.
    pub fn add_state(&mut self) -> StateId {
        self.num_states += 1;
        (self.num_states - 1) as StateId
    }

    /// Adds an arc that leaves `source`. Either of its states may be added later.
    pub fn add_arc(&mut self, source: StateId, arc: Arc) -> &mut Self {
        self.arcs.push((source, arc));
        self
    }

    /// Sets the score for ending at `state`. [`NOT_FINAL`] undoes it.
    pub fn set_final(&mut self, state: StateId, score: f32) -> &mut Self {
        self.final_scores.push((state, score));
        self
    }

    /// The arcs with their source states, in the order in which they were added.
    pub fn arcs_mut(&mut self) -> impl Iterator<Item = (StateId, &mut Arc)> {
        self.arcs.iter_mut().map(|(source, arc)| (*source, arc))
    }

    /// Removes the arcs for which `keep` is false. It is given each arc's source state too.
    pub fn retain_arcs(&mut self, mut keep: impl FnMut(StateId, &Arc) -> bool) -> &mut Self {
        self.arcs.retain(|(source, arc)| keep(*source, arc));
        self
    }

    /// Makes the graph. The arcs of each state keep their order.
    ///
    /// # Errors
    /// If an arc or a final score refers to a state that was never added, or as for [`Fsa::new`].
    pub fn build(self) -> Result<Fsa> {
        let states = self.num_states;
        let mut final_scores = vec![NOT_FINAL; states];
        for (state, score) in self.final_scores {
            let missing = FsaError::NoSuchState { state, states };
            *final_scores.get_mut(state as usize).ok_or(missing)? = score;
        }
        Fsa::new(final_scores, self.arcs)
    }
}

impl From<&Fsa> for FsaBuilder {
    fn from(fsa: &Fsa) -> Self {
        let final_scores = fsa.states().zip(fsa.final_scores().iter().copied());
        Self {
            num_states: fsa.num_states(),
            final_scores: final_scores.filter(|&(_, score)| score != NOT_FINAL).collect(),
            arcs: fsa.arcs_with_sources().collect(),
        }
    }
}
