//! A general graph's arcs, grouped by the state that they enter.

use super::AlignOptions;
use crate::score::trellis::batch::Columns;
use crate::score::trellis::levels::Levels;
use crate::{Arc, EPSILON, Fsa, NOT_FINAL, Ragged, WILDCARD};

/// An arc, seen from the state that it enters.
#[derive(Clone, Copy, Default)]
pub(crate) struct Entry {
    /// The source, for `n` states. Below `n` it is a state at the same frame, for an ε arc. From
    /// `n` it is a state at the previous frame. `2n` is the initial score, which is 0 in the step
    /// before the first frame and minus infinity afterwards.
    pub(crate) source: u32,
    /// For ε, the column after the last.
    pub(crate) column: u32,
    pub(crate) score: f32,
    /// The arc's index in the graph, or `None` if it was added here.
    origin: Option<u32>,
}

/// A graph whose states are renumbered by level, so that each comes after the sources of its ε arcs.
pub(crate) struct Incoming {
    /// For each state, in the graph's order.
    pub(crate) arcs: Ragged<Entry>,
    /// The first state of each level, and then the number of states.
    pub(crate) level_starts: Vec<u32>,
    /// The final states and their scores, in the graph's order.
    pub(crate) finals: Vec<(u32, f32)>,
}

impl Incoming {
    /// The error is a state on a cycle of ε.
    pub(crate) fn new(fsa: &Fsa, columns: &Columns, options: AlignOptions) -> Result<Self, u32> {
        let own =
            (0..).zip(fsa.arcs_with_sources()).map(|(index, (from, arc))| (from, arc, Some(index)));
        let mut arcs: Vec<_> = own.collect();
        let finals = fsa.states().zip(fsa.final_scores().iter().copied());
        let mut finals: Vec<_> = finals.filter(|&(_, score)| score != NOT_FINAL).collect();
        let (mut states, mut start) = (fsa.states().end, fsa.states().next());
        if options.open_ends && states > 0 {
            // A state before the start and one after the finals, which read blanks and wildcards.
            let (lead, trail) = (states, states + 1);
            let mut add = |from, input, to, score| {
                arcs.push((from, Arc::new(input, EPSILON, to).with_score(score), None));
            };
            add(lead, EPSILON, 0, 0.0);
            finals.drain(..).for_each(|(state, score)| add(state, EPSILON, trail, score));
            for state in [lead, trail] {
                add(state, WILDCARD, state, 0.0);
                add(state, options.blank, state, 0.0);
            }
            finals.push((trail, 0.0));
            (states, start) = (states + 2, Some(lead));
        }

        let epsilons = arcs.iter().filter(|(_, arc, _)| arc.input == EPSILON);
        let edges = epsilons.map(|(from, arc, _)| (*from, arc.next));
        let Levels { members, ranks } = Levels::new(vec![0; states as usize], edges)?;
        let rank = |state: u32| ranks[state as usize];
        let entries = arcs.iter().map(|&(from, arc, origin)| {
            let source = rank(from) + if arc.input == EPSILON { 0 } else { states };
            (
                rank(arc.next),
                Entry { source, column: columns.of(arc.input), score: arc.score, origin },
            )
        });
        let initial = Entry { source: 2 * states, column: columns.of(EPSILON), ..Entry::default() };
        Ok(Self {
            arcs: Ragged::grouped(
                ranks.len(),
                entries.chain(start.map(|start| (rank(start), initial))),
            ),
            level_starts: members.into_parts().0,
            finals: finals.into_iter().map(|(state, score)| (rank(state), score)).collect(),
        })
    }

    /// The index in the graph of the arc at `place`, unless an open end added it.
    pub(crate) fn origin(&self, place: u32) -> Option<u32> {
        self.arcs.values()[place as usize].origin
    }

    /// Whether the arc at `place`, which reads a frame, enters the state that it leaves.
    pub(crate) fn is_loop(&self, place: u32) -> bool {
        let source = self.arcs.values()[place as usize].source as usize - self.arcs.len();
        (self.arcs.starts()[source]..self.arcs.starts()[source + 1]).contains(&place)
    }
}
