//! An n-gram as a few integers, which sort by history.

use bytemuck::{Pod, Zeroable};

use crate::lm::WordId;

/// The id of no word. It fills the history of an n-gram that is shorter than the model's order.
pub(super) const NO_WORD: WordId = 0;

/// The words of a history from the newest to the oldest, and last the word that follows it.
///
/// In that order, the n-grams of one history lie together, and so do the histories that back off to the
/// same shorter one. So the steps from each order to the next need no sorting.
pub(super) type Key<const LIMBS: usize> = [u64; LIMBS];

#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Record<const LIMBS: usize> {
    pub(super) key: Key<LIMBS>,
    /// Counts, or the bits of a probability. Sorting adds the values of equal keys.
    pub(super) value: u64,
}

// SAFETY: it is `repr(C)`, and has only `u64`s.
unsafe impl<const LIMBS: usize> Zeroable for Record<LIMBS> {}
// SAFETY: as above.
unsafe impl<const LIMBS: usize> Pod for Record<LIMBS> {}

impl<const LIMBS: usize> Record<LIMBS> {
    pub(super) fn of_probability(key: Key<LIMBS>, probability: f64) -> Self {
        Self { key, value: probability.to_bits() }
    }

    pub(super) fn probability(&self) -> f64 {
        f64::from_bits(self.value)
    }
}

/// Where each word lies in a key. Ids take no more bits than the vocabulary needs.
#[derive(Clone)]
pub(super) struct Layout {
    /// For each word of the history, and then for the word that follows: its limb and its shift.
    slots: Vec<(usize, u32)>,
    mask: u64,
}

impl Layout {
    pub(super) fn new(order: usize, num_words: usize) -> Self {
        let bits = num_words.next_power_of_two().ilog2();
        let per_limb = (u64::BITS / bits) as usize;
        let slot = |at: usize| (at / per_limb, u64::BITS - bits * (at % per_limb + 1) as u32);
        Self { slots: (0..order).map(slot).collect(), mask: (1 << bits) - 1 }
    }

    pub(super) fn order(&self) -> usize {
        self.slots.len()
    }

    pub(super) fn limbs(&self) -> usize {
        self.slots[self.order() - 1].0 + 1
    }

    /// The key of `word` after `history`, which goes from the newest word to the oldest.
    #[inline]
    pub(super) fn key<const L: usize>(
        &self,
        history: impl IntoIterator<Item = WordId>,
        word: WordId,
    ) -> Key<L> {
        let (mut key, last) = ([0; L], self.order() - 1);
        for (&(limb, shift), older) in self.slots[..last].iter().zip(history) {
            key[limb] |= u64::from(older) << shift;
        }
        self.with(key, last, word)
    }

    #[inline]
    pub(super) fn word<const L: usize>(&self, key: &Key<L>) -> WordId {
        self.before(key, self.order() - 1)
    }

    /// The word of the history that has `age` newer ones.
    #[inline]
    pub(super) fn before<const L: usize>(&self, key: &Key<L>, age: usize) -> WordId {
        let (limb, shift) = self.slots[age];
        (key[limb] >> shift & self.mask) as WordId
    }

    /// The history of an n-gram of `order`, from the newest word to the oldest.
    #[inline]
    pub(super) fn history<const L: usize>(
        &self,
        key: &Key<L>,
        order: usize,
    ) -> impl DoubleEndedIterator<Item = WordId> {
        (0..order - 1).map(|age| self.before(key, age))
    }

    #[inline]
    pub(super) fn with_word<const L: usize>(&self, key: Key<L>, word: WordId) -> Key<L> {
        self.with(key, self.order() - 1, word)
    }

    /// The n-gram of `order` without its oldest word.
    #[inline]
    pub(super) fn suffix<const L: usize>(&self, key: Key<L>, order: usize) -> Key<L> {
        self.with(key, order - 2, NO_WORD)
    }

    /// The n-gram of `order` without its last word.
    pub(super) fn prefix<const L: usize>(&self, key: &Key<L>, order: usize) -> Key<L> {
        self.key(self.history(key, order).skip(1), self.before(key, 0))
    }

    #[inline]
    fn with<const L: usize>(&self, mut key: Key<L>, slot: usize, word: WordId) -> Key<L> {
        let (limb, shift) = self.slots[slot];
        key[limb] = key[limb] & !(self.mask << shift) | u64::from(word) << shift;
        key
    }
}

/// Calls a function that is generic over the limbs of a key, with enough for `$layout`.
macro_rules! with_limbs {
    ($layout:expr, $function:ident($($argument:expr),*)) => {
        match $layout.limbs() {
            1 => $function::<1>($($argument),*),
            2 => $function::<2>($($argument),*),
            3 | 4 => $function::<4>($($argument),*),
            _ => $function::<8>($($argument),*),
        }
    };
}
pub(super) use with_limbs;

/// Eight limbs hold so many ids of any size.
pub(super) const MAX_ORDER: usize = 16;
