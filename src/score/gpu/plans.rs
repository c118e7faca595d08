//! Graphs in the form in which the kernels read them.

use crate::Result;
use crate::cuda::{Buffer, Gpu};
use crate::score::batch::{Chain, Plan};

/// The plans of a batch, as arrays that each follow their length.
#[derive(Default)]
pub(in crate::score) struct Words(Vec<u32>);

impl Words {
    pub(in crate::score) fn push(&mut self, array: impl IntoIterator<Item = u32>) {
        let start = self.0.len();
        self.0.push(0);
        self.0.extend(array);
        self.0[start] = (self.0.len() - start - 1) as u32;
    }

    /// Pushes a `Chain` of table.cuh, and gives the column of each of its states.
    pub(in crate::score) fn push_chain(&mut self, chain: &Chain) -> Vec<u32> {
        let tokens = chain.token_columns.iter().flat_map(|&token| [token, chain.blank_column]);
        let columns: Vec<u32> = [chain.blank_column].into_iter().chain(tokens).collect();
        self.push(columns.iter().copied());
        self.push(chain.skips.iter().map(|&skips| skips.into()));
        self.push([chain.loops.into()]);
        columns
    }
}

/// What a kernel needs for one graph, in bytes but for the threads.
#[derive(Clone, Copy)]
pub(in crate::score) struct Needs {
    /// How many threads it can keep busy.
    pub(in crate::score) threads: usize,
    pub(in crate::score) row: usize,
    pub(in crate::score) record: usize,
}

/// The plans of a batch on a GPU.
pub(in crate::score) struct UploadedPlans {
    pub(super) words: Buffer<u32>,
    /// For each graph: its first word, its number of columns, and its needs.
    pub(super) graphs: Vec<(usize, usize, Needs)>,
}

impl UploadedPlans {
    /// Uploads each plan's labels, and then what `describe` pushes.
    pub(in crate::score) fn new<G>(
        gpu: &Gpu,
        plans: &[Plan<G>],
        mut describe: impl FnMut(&Plan<G>, &mut Words) -> Needs,
    ) -> Result<Self> {
        let mut words = Words::default();
        let push = |plan: &Plan<G>| {
            let start = words.0.len();
            words.push(plan.columns.labels().iter().copied());
            (start, plan.columns.len(), describe(plan, &mut words))
        };
        let graphs = plans.iter().map(push).collect();
        Ok(Self { words: Buffer::upload(gpu, &words.0)?, graphs })
    }
}
