//! The states of a composition, and their numbers.

use foldhash::HashMap;

use crate::StateId;
use crate::memory::zeroed;

/// A state of each operand, and the state of the ε filter.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Pair {
    pub(super) left: StateId,
    pub(super) right: StateId,
    /// The right operand has moved alone, so the left one may not until the next match.
    pub(super) must_wait: bool,
}

/// Numbers pairs in the order in which they are found.
///
/// Most states of the larger operand are in one or two pairs, and are met in about the order of their
/// numbers. So each has two slots of its own, which spares most cache misses of a hash table.
pub(super) struct PairTable {
    pairs: Vec<Pair>,
    slots_are_left: bool,
    /// The rest of a pair and its number, or zeros.
    slots: Vec<[[u32; 2]; 2]>,
    others: HashMap<u64, StateId>,
}

impl PairTable {
    /// Each of the `states` of the left or of the right operand gets slots.
    pub(super) fn new(slots_are_left: bool, states: usize) -> Self {
        Self {
            pairs: Vec::new(),
            slots_are_left,
            slots: zeroed(states),
            others: HashMap::default(),
        }
    }

    #[inline]
    pub(super) fn get(&self, number: usize) -> Option<Pair> {
        self.pairs.get(number).copied()
    }

    /// The number of a pair that will never be looked up.
    #[inline]
    pub(super) fn add(&mut self, pair: Pair) -> StateId {
        self.pairs.push(pair);
        self.pairs.len() as StateId - 1
    }

    #[inline]
    pub(super) fn find_or_add(&mut self, pair: Pair) -> StateId {
        let (owner, other) =
            if self.slots_are_left { (pair.left, pair.right) } else { (pair.right, pair.left) };
        // A state's number has 31 bits.
        let (rest, new) =
            ((other + 1) << 1 | u32::from(pair.must_wait), self.pairs.len() as StateId);
        let mut slots = self.slots[owner as usize].iter_mut();
        let number = match slots.find(|slot| slot[0] == rest || slot[0] == 0) {
            Some(slot) if slot[0] == rest => return slot[1],
            Some(empty) => {
                *empty = [rest, new];
                new
            }
            None => *self.others.entry(u64::from(owner) << 32 | u64::from(rest)).or_insert(new),
        };
        if number == new { self.add(pair) } else { number }
    }
}
