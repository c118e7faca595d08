//! The hypotheses of a transducer's search, and their merging.

use std::collections::hash_map::Entry;

use foldhash::HashMap;

use super::predictions::Context;
use crate::search::histories::mix;
use crate::search::scorer::{Candidate, Contender};

#[derive(Clone, Copy)]
pub(super) struct Path {
    pub(super) candidate: Candidate,
    pub(super) context: Context,
    /// Whether it has always taken the likeliest class and duration. A beam search never prunes that path.
    pub(super) is_greedy: bool,
}

impl Contender for Path {
    #[inline]
    fn candidate(&mut self) -> &mut Candidate {
        &mut self.candidate
    }

    /// Older tokens change little of what a predictor expects.
    #[inline]
    fn acoustic_state(&self) -> u64 {
        let [last, before] = self.context.recent;
        mix(last.into(), before)
    }
}

/// The hypotheses that wait at one frame.
#[derive(Default)]
pub(super) struct Pool {
    pub(super) paths: Vec<Path>,
    positions: HashMap<u64, usize>,
}

impl Pool {
    /// Tokens that spell the same text are merged, unless the search must be exact.
    #[inline]
    pub(super) fn add(&mut self, new: Path, is_exact: bool) {
        let identity = mix(new.candidate.text.hash, if is_exact { new.context.all } else { 0 });
        match self.positions.entry(identity) {
            Entry::Vacant(slot) => {
                slot.insert(self.paths.len());
                self.paths.push(new);
            }
            Entry::Occupied(slot) => {
                let path = &mut self.paths[*slot.get()];
                if (new.is_greedy, new.candidate.acoustic)
                    > (path.is_greedy, path.candidate.acoustic)
                {
                    (path.context, path.is_greedy) = (new.context, new.is_greedy);
                }
                path.candidate.absorb(&new.candidate);
            }
        }
    }
}
