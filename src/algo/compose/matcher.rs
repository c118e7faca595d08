//! Finding the arcs of two states that have the same label.

use super::Epsilons;
use crate::algo::ArcId;
use crate::algo::arc_sort::sort_key;
use crate::threads::check_interrupt_at;
use crate::{Fsa, Ragged, Side, StateId};

/// The arcs of each state of an operand, sorted by the label that is matched.
pub(super) struct Matcher<'a> {
    pub(super) fsa: &'a Fsa,
    pub(super) side: Side,
    /// Whether it takes part in several compositions, so that none should take time for all its states.
    pub(super) is_shared: bool,
    arcs: Ragged<Keyed>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Keyed {
    key: u32,
    pub(super) arc: ArcId,
}

impl<'a> Matcher<'a> {
    pub(super) fn new(fsa: &'a Fsa, side: Side, is_shared: bool) -> Self {
        let keyed =
            (0..).zip(fsa.arcs()).map(|(at, arc)| Keyed { key: sort_key(arc, side), arc: at });
        let mut arcs = fsa.rows_of(keyed.collect());
        for state in 0..arcs.len() {
            check_interrupt_at(state);
            let positions = arcs.positions(state);
            arcs.values_mut()[positions].sort_unstable();
        }
        Self { fsa, side, is_shared, arcs }
    }

    /// The arcs that this operand takes alone, and those that need a match.
    #[inline]
    pub(super) fn split(&self, state: StateId, epsilons: Epsilons) -> (&[Keyed], &[Keyed]) {
        let arcs = self.arcs.row(state);
        match epsilons {
            Epsilons::Filter => arcs.split_at(arcs.iter().take_while(|arc| arc.key == 0).count()),
            Epsilons::Ordinary => (&[], arcs),
        }
    }

    /// Whether each state has one arc into it and an ε arc out of it, as those inside the words of a
    /// lexicon have.
    pub(super) fn inner_states(&self) -> Vec<bool> {
        let mut entries: Vec<u8> = self.fsa.states().map(|state| u8::from(state == 0)).collect();
        for arc in self.fsa.arcs() {
            entries[arc.next as usize] = entries[arc.next as usize].saturating_add(1);
        }
        let has_epsilon = |arcs: &[Keyed]| arcs.first().is_some_and(|arc| arc.key == 0);
        self.arcs
            .iter()
            .zip(entries)
            .map(|(arcs, entries)| entries == 1 && has_epsilon(arcs))
            .collect()
    }
}

/// Calls `visit` for each pair of arcs with equal keys, by binary search in the longer list.
#[inline]
pub(super) fn for_each_match(left: &[Keyed], right: &[Keyed], mut visit: impl FnMut(ArcId, ArcId)) {
    let is_left_shorter = left.len() <= right.len();
    let (shorter, mut longer) = if is_left_shorter { (left, right) } else { (right, left) };
    for one in shorter {
        longer = &longer[longer.partition_point(|other| other.key < one.key)..];
        for other in longer.iter().take_while(|other| other.key == one.key) {
            let (left, right) = if is_left_shorter { (one, other) } else { (other, one) };
            visit(left.arc, right.arc);
        }
    }
}
