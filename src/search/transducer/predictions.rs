//! The cache of the predictor's states. Utterances that begin alike share them.

use foldhash::{HashMap, HashSet};

use super::network::Prediction;
use crate::Label;
use crate::search::histories::mix;

/// Fewer states are not worth freeing.
const MIN_LEN_TO_COLLECT: usize = 256;

/// The tokens that the predictor has read, as hashes. The default is none.
#[derive(Clone, Copy, Default)]
pub(super) struct Context {
    pub(super) all: u64,
    without_last: u64,
    /// The newest is first.
    pub(super) recent: [Label; 2],
}

impl Context {
    #[inline]
    pub(super) fn then(self, token: Label) -> Self {
        Self { all: mix(self.all, token), without_last: self.all, recent: [token, self.recent[0]] }
    }
}

pub(super) struct Predictions {
    states: HashMap<u64, usize>,
    free: Vec<usize>,
    limit: usize,
    /// What the predictor must do before the states that have been given out exist.
    pub(super) due: Vec<Prediction>,
}

impl Predictions {
    pub(super) fn new() -> Self {
        let states = [(Context::default().all, 0)].into_iter().collect();
        Self { states, free: Vec::new(), limit: MIN_LEN_TO_COLLECT, due: Vec::new() }
    }

    /// The context without its last token must have its state.
    pub(super) fn state_of(&mut self, context: Context) -> usize {
        if let Some(&state) = self.states.get(&context.all) {
            return state;
        }
        let to = self.free.pop().unwrap_or(self.states.len());
        self.due.push(Prediction {
            from: self.states[&context.without_last],
            token: context.recent[0],
            to,
        });
        self.states.insert(context.all, to);
        to
    }

    /// Once the states have doubled in number, frees those that no `live` context has or can come from.
    pub(super) fn collect_garbage(&mut self, live: impl Iterator<Item = Context>) {
        if self.states.len() < self.limit {
            return;
        }
        let live: HashSet<u64> = live.flat_map(|it| [it.all, it.without_last]).collect();
        let dead = self.states.extract_if(|hash, state| *state != 0 && !live.contains(hash));
        self.free.extend(dead.map(|(_, state)| state));
        // No hash order reaches the network.
        self.free.sort_unstable();
        self.limit = MIN_LEN_TO_COLLECT.max(2 * self.states.len());
    }
}
