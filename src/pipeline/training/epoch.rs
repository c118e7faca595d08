//! One rank's batches of an epoch, in any order.

use std::fmt;
use std::sync::Arc;

use rayon::{ThreadPool, ThreadPoolBuilder};

use super::Batch;
use super::corpus::Shared;
use super::plan::{Plan, Position};
use crate::Result;
use crate::pipeline::PipelineError;

/// One rank's batches of an epoch, each made when it is asked for. It keeps no thread, so it can be
/// used in a forked process. Clones share the data.
#[derive(Clone)]
pub struct Epoch {
    pub(super) corpus: Arc<Shared>,
    pub(super) plan: Arc<Plan>,
    pub(super) rank: usize,
}

impl fmt::Debug for Epoch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Epoch")
            .field("epoch", &self.position(0).epoch())
            .field("rank", &self.rank)
            .field("batches", &self.len())
            .finish_non_exhaustive()
    }
}

impl Epoch {
    /// The number of batches, which is the same on every rank.
    pub fn len(&self) -> usize {
        self.plan.steps()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Reads the batch with this number, from 0.
    pub fn batch(&self, step: usize) -> Result<Batch> {
        expect_among("batch", step, self.len())?;
        let utterances = self.plan.utterances(step, self.rank);
        own_pool(1)?.install(|| self.corpus.load(utterances, self.position(step + 1)))
    }

    /// How many utterances the epoch has twice, over all ranks. That happens only if even batches
    /// of one utterance cannot be shared evenly.
    pub fn repeated(&self) -> usize {
        self.plan.repeated
    }

    /// The position at which `step` batches have been had.
    pub fn position(&self, step: usize) -> Position {
        self.plan.position(step.min(self.len()))
    }

    /// Checks that `position` was taken in an epoch with these very batches.
    pub fn check(&self, position: &Position) -> Result<()> {
        self.plan.check(position)
    }
}

pub(super) fn expect_among(what: &'static str, index: usize, count: usize) -> Result<()> {
    if index < count {
        Ok(())
    } else {
        Err(PipelineError::NoSuchShard { what, index, count }.into())
    }
}

/// A forked process has none of the threads of its parent's global pool, and would wait for them
/// for ever. With 0 `threads`, the pool has one for each core.
pub(super) fn own_pool(threads: usize) -> Result<ThreadPool> {
    Ok(ThreadPoolBuilder::new().num_threads(threads).build().map_err(std::io::Error::other)?)
}
