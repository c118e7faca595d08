//! One graph.

use std::collections::VecDeque;
use std::fmt;
use std::ops::Range;
use std::sync::Arc as Shared;

use super::arrays::check_len;
use super::{Arc, Arrays, EPSILON, FsaError, NOT_FINAL, Ragged, StateId};
use crate::threads::check_interrupt_at;
use crate::{Label, Result, WILDCARD};

/// One weighted finite-state transducer (WFST), in host memory. An acceptor is a transducer whose
/// two labels are equal on every arc. [`algo`](crate::algo) has the operations.
///
/// It is immutable. A clone shares its storage, as does a graph that was taken from a batch. A
/// graph with no states accepts nothing.
#[derive(Clone)]
pub struct Fsa {
    arrays: Shared<Arrays>,
    /// Positions in `arrays`.
    states: Range<usize>,
}

impl Fsa {
    /// Makes a graph with one state for each of `final_scores`, and `arcs` with their source states.
    /// The arcs of each state keep their order.
    ///
    /// ```
    /// use ctcgraph::{Arc, Fsa, NOT_FINAL};
    ///
    /// let fsa = Fsa::new(vec![NOT_FINAL, 0.0], [(0, Arc::new(7, 7, 1).with_score(-0.5))])?;
    /// assert_eq!(fsa.arcs_from(0)[0].next, 1);
    /// # Ok::<(), ctcgraph::Error>(())
    /// ```
    ///
    /// # Errors
    /// If an arc names a state that does not exist, a label is out of range, a score is NaN or +∞,
    /// or there are more than 2³¹-1 states or arcs.
    pub fn new(
        final_scores: Vec<f32>,
        arcs: impl IntoIterator<Item = (StateId, Arc)>,
    ) -> Result<Self> {
        let mut arcs: Vec<_> = arcs.into_iter().collect();
        arcs.sort_by_key(|&(source, _)| source);
        let states = final_scores.len();
        if let Some(&(state, _)) = arcs.last().filter(|(source, _)| *source as usize >= states) {
            return Err(FsaError::NoSuchState { state, states }.into());
        }
        check_len("arcs", arcs.len() as u64)?;
        let mut arc_starts = vec![0; states + 1];
        arcs.iter().for_each(|&(source, _)| arc_starts[source as usize + 1] += 1);
        (0..states).for_each(|state| arc_starts[state + 1] += arc_starts[state]);
        Self::from_parts(arc_starts, final_scores, arcs.into_iter().map(|(_, arc)| arc).collect())
    }

    /// The acceptor of exactly one string.
    ///
    /// # Errors
    /// If a label is out of range.
    pub fn linear(labels: &[Label]) -> Result<Self> {
        let mut final_scores = vec![NOT_FINAL; labels.len()];
        final_scores.push(0.0);
        let arcs = (0..).zip(labels).map(|(at, &label)| (at, Arc::new(label, label, at + 1)));
        Self::new(final_scores, arcs)
    }

    /// Takes arcs that are grouped by source already, and validates them.
    pub(crate) fn from_parts(
        arc_starts: Vec<u32>,
        final_scores: Vec<f32>,
        arcs: Vec<Arc>,
    ) -> Result<Self> {
        let fsa = Self::from_valid_parts(arc_starts, final_scores, arcs)?;
        fsa.states().try_for_each(|state| fsa.validate(state))?;
        Ok(fsa)
    }

    /// The same, for a caller that has checked every state, label and score.
    pub(crate) fn from_valid_parts(
        arc_starts: Vec<u32>,
        final_scores: Vec<f32>,
        arcs: Vec<Arc>,
    ) -> Result<Self> {
        let states = check_len("states", final_scores.len() as u64)?;
        check_len("arcs", arcs.len() as u64)?;
        let state_starts = vec![0, states as u32];
        Ok(Self::within(Arrays { state_starts, arc_starts, final_scores, arcs }.into(), 0))
    }

    /// Takes the arcs of each state, and validates them.
    pub(crate) fn from_rows(arcs: Ragged<Arc>, final_scores: Vec<f32>) -> Result<Self> {
        let (arc_starts, arcs) = arcs.into_parts();
        Self::from_parts(arc_starts, final_scores, arcs)
    }

    /// The same, for a caller that has checked every state, label and score.
    pub(crate) fn from_valid_rows(arcs: Ragged<Arc>, final_scores: Vec<f32>) -> Self {
        let (arc_starts, arcs) = arcs.into_parts();
        let state_starts = vec![0, final_scores.len() as u32];
        Self::within(Arrays { state_starts, arc_starts, final_scores, arcs }.into(), 0)
    }

    /// A copy of the arcs of each state.
    pub(crate) fn to_rows(&self) -> Ragged<Arc> {
        self.rows_of(self.arcs().to_vec())
    }

    /// Groups a value for each arc by the arc's source state.
    pub(crate) fn rows_of<T>(&self, values: Vec<T>) -> Ragged<T> {
        let starts = &self.arrays.arc_starts[self.states.start..=self.states.end];
        Ragged::from_valid_parts(starts.iter().map(|start| start - starts[0]).collect(), values)
    }

    /// Makes `start` the start state, by swapping it with state 0.
    pub(crate) fn with_start(self, start: StateId) -> Result<Self> {
        if start as usize >= self.num_states() {
            return Err(FsaError::NoSuchState { state: start, states: self.num_states() }.into());
        } else if start == 0 {
            return Ok(self);
        }
        let mut order: Vec<StateId> = self.states().collect();
        order.swap(0, start as usize);
        self.select_states(&order, |_| ())
    }

    /// The graph of `states`, numbered in that order, and of the arcs between them. `on_arc` is
    /// given the position of each arc that is kept.
    pub(crate) fn select_states(
        &self,
        states: &[StateId],
        mut on_arc: impl FnMut(u32),
    ) -> Result<Self> {
        const DROPPED: StateId = StateId::MAX;
        let mut numbers = vec![DROPPED; self.num_states()];
        (0..).zip(states).for_each(|(number, &state)| numbers[state as usize] = number);
        let mut arcs = Ragged::reserved(states.len(), self.num_arcs())?;
        for &state in states {
            for (position, arc) in self.numbered_arcs_from(state) {
                let next = numbers[arc.next as usize];
                if next != DROPPED {
                    arcs.push_value(Arc { next, ..*arc });
                    on_arc(position);
                }
            }
            arcs.end_row()?;
        }
        Ok(Self::from_valid_rows(arcs, states.iter().map(|&s| self.final_score(s)).collect()))
    }

    pub(crate) fn within(arrays: Shared<Arrays>, graph: usize) -> Self {
        Self { states: arrays.states(graph), arrays }
    }

    fn validate(&self, state: StateId) -> Result<(), FsaError> {
        check_interrupt_at(state as usize);
        let check_score = |score: f32| match score < f32::INFINITY {
            true => Ok(()),
            false => Err(FsaError::BadScore { state, score }),
        };
        let check_label = |label: Label| match label {
            ..=WILDCARD | EPSILON => Ok(()),
            _ => Err(FsaError::BadLabel { state, label }),
        };
        for arc in self.arcs_from(state) {
            if arc.next as usize >= self.num_states() {
                return Err(FsaError::NoSuchState { state: arc.next, states: self.num_states() });
            }
            check_label(arc.input)?;
            check_label(arc.output)?;
            check_score(arc.score)?;
        }
        check_score(self.final_score(state))
    }

    /// The number of states.
    #[inline]
    pub fn num_states(&self) -> usize {
        self.states.len()
    }

    /// The number of arcs.
    pub fn num_arcs(&self) -> usize {
        self.arcs().len()
    }

    /// The states, from the start state 0.
    pub fn states(&self) -> Range<StateId> {
        0..self.num_states() as StateId
    }

    /// All arcs, in order of their source states.
    #[inline]
    pub fn arcs(&self) -> &[Arc] {
        self.arrays.arcs(self.states.clone())
    }

    /// All arcs with their source states, as [`new`](Self::new) takes them.
    pub fn arcs_with_sources(&self) -> impl Iterator<Item = (StateId, Arc)> + Clone {
        let states = self.states().inspect(|&state| check_interrupt_at(state as usize));
        states.flat_map(|state| self.arcs_from(state).iter().map(move |&arc| (state, arc)))
    }

    /// The arcs that leave `state`.
    ///
    /// # Panics
    /// If there is no such state.
    #[inline]
    pub fn arcs_from(&self, state: StateId) -> &[Arc] {
        assert!((state as usize) < self.num_states(), "there is no state {state}");
        let position = self.states.start + state as usize;
        self.arrays.arcs(position..position + 1)
    }

    /// The position in [`arcs`](Self::arcs) of the first arc that leaves `state`.
    #[inline]
    pub(crate) fn arc_index(&self, state: StateId) -> u32 {
        let starts = &self.arrays.arc_starts[self.states.start..];
        starts[state as usize] - starts[0]
    }

    /// The arcs that leave `state`, with their positions in [`arcs`](Self::arcs).
    #[inline]
    pub(crate) fn numbered_arcs_from(
        &self,
        state: StateId,
    ) -> impl Iterator<Item = (u32, &Arc)> + Clone {
        (self.arc_index(state)..).zip(self.arcs_from(state))
    }

    /// The state that the arc at `position` leaves.
    pub(crate) fn source_of(&self, position: u32) -> StateId {
        let starts = &self.arrays.arc_starts[self.states.clone()];
        starts.partition_point(|start| start - starts[0] <= position) as StateId - 1
    }

    /// The minimum number of frames on any accepting path, or `None` if there is no such path. Each
    /// arc whose input is not ε consumes one frame.
    #[doc(hidden)]
    pub fn min_frames(&self) -> Option<usize> {
        let mut is_settled = vec![false; self.num_states()];
        let mut queue: VecDeque<_> = self.states().take(1).map(|start| (start, 0)).collect();
        while let Some((state, frames)) = queue.pop_front() {
            if std::mem::replace(&mut is_settled[state as usize], true) {
                continue;
            } else if self.final_score(state) != NOT_FINAL {
                return Some(frames);
            }
            for arc in self.arcs_from(state).iter().filter(|arc| arc.score != NOT_FINAL) {
                match arc.input {
                    EPSILON => queue.push_front((arc.next, frames)),
                    _ => queue.push_back((arc.next, frames + 1)),
                }
            }
        }
        None
    }

    /// The score for ending at each state, which is [`NOT_FINAL`] where no path ends.
    #[inline]
    pub fn final_scores(&self) -> &[f32] {
        &self.arrays.final_scores[self.states.clone()]
    }

    #[inline]
    pub(crate) fn final_score(&self, state: StateId) -> f32 {
        self.final_scores()[state as usize]
    }
}

/// The graph with no states.
impl Default for Fsa {
    fn default() -> Self {
        let (state_starts, arc_starts) = (vec![0, 0], vec![0]);
        let arrays =
            Arrays { state_starts, arc_starts, final_scores: Vec::new(), arcs: Vec::new() };
        Self::within(arrays.into(), 0)
    }
}

/// Equal graphs have the same states and the same arcs in the same order.
impl PartialEq for Fsa {
    fn eq(&self, other: &Self) -> bool {
        self.final_scores() == other.final_scores()
            && self.states().all(|state| self.arcs_from(state) == other.arcs_from(state))
    }
}

impl fmt::Debug for Fsa {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let state = |state| (state, (self.final_score(state), self.arcs_from(state)));
        f.debug_map().entries(self.states().map(state)).finish()
    }
}
