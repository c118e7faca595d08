//! The states of a determinized graph: weighted subsets of the input's states.

use std::hash::{BuildHasher, Hash, Hasher};

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;

use crate::StateId;

/// Residual scores that round to the same multiple of this are taken to be equal. It absorbs the
/// rounding of `f32` scores, without which a cycle might never lead back to a known subset.
const QUANTUM: f64 = 1.0 / 65536.0;
const UNSEEN: StateId = StateId::MAX;

/// A state of the input, and what the best path to it has that the output has not yet written.
#[derive(Clone, Copy)]
pub(super) struct Element {
    pub(super) state: StateId,
    pub(super) residual: f64,
    /// The range in [`Subsets::symbols`] of its delayed output.
    pub(super) delayed: (u32, u32),
}

impl Element {
    pub(super) fn settled(state: StateId) -> Self {
        Self { state, residual: 0.0, delayed: (0, 0) }
    }
}

/// Numbers the distinct subsets in the order in which they are found.
pub(super) struct Subsets {
    /// The first element of each subset, and then that of the one being written.
    starts: Vec<u32>,
    elements: Vec<Element>,
    symbols: Vec<u32>,
    /// For each input state, the subset that has it alone with nothing delayed. Most subsets are such,
    /// and this finds them without hashing.
    singletons: Vec<StateId>,
    /// All other subsets, with their hashes.
    others: HashTable<(StateId, u32)>,
    hasher: RandomState,
    /// Residuals need no comparison if the delayed output decides them.
    compares_residuals: bool,
}

impl Subsets {
    pub(super) fn new(input_states: usize, compares_residuals: bool) -> Self {
        Self {
            starts: vec![0],
            elements: Vec::new(),
            symbols: Vec::new(),
            singletons: vec![UNSEEN; input_states],
            others: HashTable::new(),
            hasher: RandomState::default(),
            compares_residuals,
        }
    }

    pub(super) fn len(&self) -> usize {
        self.starts.len() - 1
    }

    /// The elements and delayed symbols that are stored.
    pub(super) fn size(&self) -> usize {
        self.elements.len() + self.symbols.len()
    }

    #[inline]
    pub(super) fn elements(&self, subset: usize) -> &[Element] {
        &self.elements[self.starts[subset] as usize..self.starts[subset + 1] as usize]
    }

    #[inline]
    pub(super) fn symbols(&self, (start, end): (u32, u32)) -> &[u32] {
        &self.symbols[start as usize..end as usize]
    }

    /// The number of the subset that has `state` alone, with nothing delayed.
    #[inline]
    pub(super) fn singleton(&mut self, state: StateId) -> StateId {
        if self.singletons[state as usize] == UNSEEN {
            self.singletons[state as usize] = self.len() as StateId;
            self.elements.push(Element::settled(state));
            self.starts.push(self.elements.len() as u32);
        }
        self.singletons[state as usize]
    }

    /// Adds an element to the subset that [`finish`](Self::finish) will number. Its delayed output is
    /// that of `element` and then `last`, less the first `written` symbols.
    #[inline]
    pub(super) fn push(&mut self, element: Element, last: Option<u32>, written: usize) {
        let (start, (from, to)) = (self.symbols.len(), element.delayed);
        let (from, to) = (from as usize + written, to as usize);
        if from <= to {
            self.symbols.extend_from_within(from..to);
            self.symbols.extend(last);
        }
        let delayed = (start as u32, self.symbols.len() as u32);
        self.elements.push(Element { delayed, ..element });
    }

    /// The number of the subset whose elements have just been pushed, in order of their states.
    pub(super) fn finish(&mut self) -> StateId {
        let Self { starts, elements, symbols, others, .. } = self;
        let (number, first) = (starts.len() - 1, starts[starts.len() - 1] as usize);
        let key = |element: &Element| {
            let residual = if self.compares_residuals { element.residual } else { 0.0 };
            let delayed = &symbols[element.delayed.0 as usize..element.delayed.1 as usize];
            (element.state, (residual / QUANTUM).round() as i64, delayed)
        };
        let mut hasher = self.hasher.build_hasher();
        elements[first..].iter().for_each(|element| key(element).hash(&mut hasher));
        let hash = hasher.finish() as u32;
        // The table reads both ends of a hash.
        let widened = |hash: u32| u64::from(hash) << 32 | u64::from(hash);
        let is_equal = |&(other, other_hash): &(StateId, u32)| {
            let range = || starts[other as usize] as usize..starts[other as usize + 1] as usize;
            other_hash == hash
                && elements[range()].iter().map(key).eq(elements[first..].iter().map(key))
        };
        match others.entry(widened(hash), is_equal, |&(_, hash)| widened(hash)) {
            Entry::Occupied(known) => {
                symbols.truncate(elements[first].delayed.0 as usize);
                elements.truncate(first);
                known.get().0
            }
            Entry::Vacant(slot) => {
                starts.push(elements.len() as u32);
                slot.insert((number as StateId, hash)).get().0
            }
        }
    }
}
