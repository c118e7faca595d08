//! Graphs in the form in which the searches of align.cu read them.

use crate::score::align::incoming::Incoming;
use crate::score::trellis::batch::{Chain, Kind, Plan};

/// The plans of a batch, packed into 32-bit words. Each array is preceded by its length.
#[derive(Default)]
pub(super) struct PackedPlans(pub(super) Vec<u32>);

/// What the host keeps of a plan.
#[derive(Clone, Copy)]
pub(super) struct PlanSummary {
    pub(super) first_word: usize,
    pub(super) columns: usize,
    pub(super) states: usize,
    /// The size of the backpointer that a search records for a state.
    pub(super) backpointer_bytes: usize,
}

impl PackedPlans {
    /// Pushes the labels, and then the arrays of a `ChainSearch` or a `GeneralSearch`.
    pub(super) fn push_plan(&mut self, plan: &Plan<Incoming>) -> PlanSummary {
        let first_word = self.0.len();
        self.push(plan.columns.labels().iter().copied());
        let (states, backpointer_bytes) = match &plan.kind {
            Kind::Chain(chain) => (self.push_chain(chain), size_of::<u8>()),
            Kind::General(incoming) => (self.push_graph(incoming), size_of::<u32>()),
        };
        PlanSummary { first_word, columns: plan.columns.len(), states, backpointer_bytes }
    }

    /// Returns the number of states, as `push_graph` does.
    fn push_chain(&mut self, chain: &Chain) -> usize {
        let tokens = chain.token_columns.iter().flat_map(|&token| [token, chain.blank_column]);
        self.push([chain.blank_column].into_iter().chain(tokens));
        self.push(chain.skips.iter().map(|&skips| skips.into()));
        self.push([chain.loops.into()]);
        2 * chain.token_columns.len() + 1
    }

    fn push_graph(&mut self, Incoming { arcs, level_starts, finals, .. }: &Incoming) -> usize {
        self.push(level_starts.iter().copied());
        self.push(arcs.starts().iter().copied());
        self.push(arcs.values().iter().map(|entry| entry.source));
        self.push(arcs.values().iter().map(|entry| entry.column));
        self.push(arcs.values().iter().map(|entry| entry.score.to_bits()));
        self.push(finals.iter().map(|&(state, _)| state));
        self.push(finals.iter().map(|&(_, score)| score.to_bits()));
        arcs.len()
    }

    fn push(&mut self, array: impl IntoIterator<Item = u32>) {
        let start = self.0.len();
        self.0.push(0);
        self.0.extend(array);
        self.0[start] = (self.0.len() - start - 1) as u32;
    }
}
