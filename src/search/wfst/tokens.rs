//! The tokens of one frame, and Viterbi recombination.

use std::hint::select_unpredictable;

use crate::algo::ArcId;
use crate::search::traceback::Backpointer;
use crate::{Arc, Label, StateId};

/// A path must be better by this much to replace another, so that rounding errors cannot keep a
/// token circling an ε cycle.
const TOLERANCE: f64 = 1e-9;
/// Few probes then meet another state, so that branch is well predicted.
const SLOTS_PER_TOKEN: usize = 4;
const NO_STATE: StateId = StateId::MAX;

/// The best path so far to one state.
#[derive(Clone, Copy)]
pub(crate) struct Token {
    pub(crate) score: f64,
    pub(crate) backpointer: Backpointer<ArcId>,
    pub(super) state: StateId,
    /// The number of ε arcs since the last frame. If it reaches the number of tokens, the path has
    /// a cycle.
    pub(super) epsilon_depth: u32,
}

/// A path that has consumed a frame.
#[derive(Clone, Copy, Default)]
pub(super) struct Extension {
    pub(super) score: f64,
    pub(super) arc: ArcId,
    /// The number of the token that it extends, among those that are expanded.
    pub(super) source: u32,
    /// Its state and, after [`Tokens::recombine`], the position of that state's token.
    pub(super) target: u32,
    /// The class that it reads.
    pub(super) class: Label,
}

/// Tokens in the order in which they were made, with a hash table by state.
///
/// Whether a path finds its state taken, and whether it wins, are coin tosses. So the table is our
/// own, with linear probing and no branch on either.
#[derive(Default)]
pub(super) struct Tokens {
    list: Vec<Token>,
    /// A state and the position of its token. Their number is a power of 2.
    slots: Vec<(StateId, u32)>,
}

impl Tokens {
    #[inline]
    pub(super) fn as_slice(&self) -> &[Token] {
        &self.list
    }

    pub(super) fn as_mut_slice(&mut self) -> &mut [Token] {
        &mut self.list
    }

    pub(super) fn position(&self, state: StateId) -> Option<u32> {
        let (found, position) = self.slots[slot_of(&self.slots, state)];
        (found == state).then_some(position)
    }

    /// Replaces the tokens with the best of `extensions` into each state. Their sources are in the
    /// traceback from `first_source` on.
    pub(super) fn recombine(
        &mut self,
        extensions: &mut [Extension],
        first_source: u32,
        arcs: &[Arc],
    ) {
        self.list.clear();
        self.make_room(extensions.len());
        let (slots, mut count) = (&mut self.slots[..], 0);
        for Extension { target, .. } in extensions.iter_mut() {
            let slot = slot_of(slots, *target);
            let (found, position) = slots[slot];
            slots[slot] = (*target, select_unpredictable(found == NO_STATE, count, position));
            count += u32::from(found == NO_STATE);
            *target = slots[slot].1;
        }
        let backpointer = Backpointer::start(0);
        let none =
            Token { score: f64::NEG_INFINITY, backpointer, state: NO_STATE, epsilon_depth: 0 };
        self.list.resize(count as usize, none);
        let list = &mut self.list[..];
        for &Extension { score, arc, source, target, .. } in extensions.iter() {
            let token = &mut list[target as usize];
            let wins = score > token.score + TOLERANCE;
            // Chosen as integers, for which there is a conditional move.
            token.score =
                f64::from_bits(select_unpredictable(wins, score.to_bits(), token.score.to_bits()));
            let Backpointer { step, before } = &mut token.backpointer;
            *step = select_unpredictable(wins, arc, *step);
            *before = select_unpredictable(wins, first_source + source, *before);
        }
        list.iter_mut().for_each(|token| token.state = arcs[token.backpointer.step as usize].next);
    }

    /// Keeps `token` if it is the best for its state, and then returns its position.
    #[inline]
    pub(super) fn relax(&mut self, token: Token) -> Option<u32> {
        if self.list.len() * SLOTS_PER_TOKEN >= 2 * self.slots.len() {
            self.make_room(self.list.len());
        }
        let slot = slot_of(&self.slots, token.state);
        if self.slots[slot].0 == NO_STATE {
            self.slots[slot] = (token.state, self.list.len() as u32);
            self.list.push(token);
            return Some(self.slots[slot].1);
        }
        let position = self.slots[slot].1;
        let existing = &mut self.list[position as usize];
        (token.score > existing.score + TOLERANCE).then(|| {
            *existing = token;
            position
        })
    }

    fn make_room(&mut self, tokens: usize) {
        self.slots.clear();
        self.slots.resize(tokens.next_power_of_two() * SLOTS_PER_TOKEN, (NO_STATE, 0));
        for (position, token) in (0..).zip(&self.list) {
            let slot = slot_of(&self.slots, token.state);
            self.slots[slot] = (token.state, position);
        }
    }
}

/// The slot that has `state`, or else the empty one that it would take.
#[inline(always)]
fn slot_of(slots: &[(StateId, u32)], state: StateId) -> usize {
    let hash = u64::from(state).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let mut slot = (hash >> (u64::BITS - slots.len().trailing_zeros())) as usize;
    // One comparison, so that the compiler does not branch on each case.
    while (slots[slot].0 ^ state).min(slots[slot].0 ^ NO_STATE) != 0 {
        slot = (slot + 1) & (slots.len() - 1);
    }
    slot
}
