//! Random access to one rank's minibatches of an epoch.

use std::fmt;
use std::sync::Arc;

use rayon::{ThreadPool, ThreadPoolBuilder};

use super::Batch;
use super::plan::{Plan, Position};
use super::utterances::Shared;
use crate::Result;
use crate::pipeline::PipelineError;

/// One rank's batches of an epoch, each made on demand. It keeps no thread, so it can be used in a
/// forked process. Clones share the data.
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
    ///
    /// # Errors
    /// Fails if `step` is out of range, features cannot be read or have changed since the corpus
    /// was opened, the graphs cannot be compiled, or no thread can be started.
    pub fn batch(&self, step: usize) -> Result<Batch> {
        expect_among("batch", step, self.len())?;
        let utterances = self.plan.utterances(step, self.rank);
        own_pool(1)?.install(|| self.corpus.load(utterances, self.position(step + 1)))
    }

    /// The number of utterances that occur twice in the epoch, over all ranks. It is above 0 only
    /// if even single-utterance batches cannot be divided evenly among the ranks.
    pub(crate) fn repeated(&self) -> usize {
        self.plan.repeated
    }

    /// The position after `step` batches.
    pub fn position(&self, step: usize) -> Position {
        self.plan.position(step.min(self.len()))
    }

    /// Checks that `position` was taken in an epoch with exactly these batches.
    ///
    /// # Errors
    /// Fails if `position` has an unsupported version, or comes from another epoch, corpus, seed,
    /// frame budget or world size.
    pub(crate) fn check(&self, position: &Position) -> Result<()> {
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
