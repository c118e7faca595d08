//! The minibatches of an epoch, prefetched on background threads.

use std::fmt;
use std::sync::mpsc::{Receiver, sync_channel};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, JoinHandle};

use super::utterances::Batch;
use super::{Epoch, Position};
use crate::Result;

/// One rank's batches of an epoch. An error affects one batch, so iteration may continue. Dropping
/// this stops its threads.
pub struct Batches {
    epoch: Epoch,
    /// The numbers of the batches in the epoch, and how many of them have been handed out.
    steps: Arc<[usize]>,
    given: usize,
    position: Position,
    /// Batches are assigned round-robin, so the order does not depend on thread timing.
    workers: Vec<Worker>,
}

impl fmt::Debug for Batches {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Batches")
            .field("position", &self.position)
            .field("remaining", &self.len())
            .finish_non_exhaustive()
    }
}

struct Worker {
    /// The lock is never contended; it only lets other threads hold a reference.
    results: Mutex<Receiver<Result<Batch>>>,
    thread: JoinHandle<()>,
}

impl Batches {
    /// Makes the batches `steps` of `epoch`, of which `done` came before.
    pub(super) fn start(epoch: Epoch, done: usize, steps: Arc<[usize]>) -> Result<Self> {
        let threads =
            epoch.corpus.options.threads.min(steps.len()).min(rayon::current_num_threads());
        let spawn = |worker: usize| {
            let (epoch, steps) = (epoch.clone(), steps.clone());
            // Each thread prefetches two batches: one in the channel, and one in progress.
            let (sender, results) = sync_channel(1);
            let work = move || {
                // Use no further threads: these are the budget, and a forked process has no global
                // pool.
                crate::threads::confine_to_caller();
                for &step in steps[worker..].iter().step_by(threads) {
                    if sender.send(epoch.batch(step)).is_err() {
                        break;
                    }
                }
            };
            let thread = thread::Builder::new().name("ctcgraph-corpus".into()).spawn(work)?;
            Ok(Worker { results: results.into(), thread })
        };
        // If any cannot start, the caller makes each batch itself.
        let workers = (0..threads).map(spawn).collect::<Result<_>>().unwrap_or_default();
        Ok(Self { position: epoch.position(done), epoch, steps, given: 0, workers })
    }

    /// Where to [`resume`](super::Corpus::resume) after the batches that have been handed out.
    pub fn position(&self) -> Position {
        self.position
    }

    /// As [`Epoch::repeated`].
    #[doc(hidden)]
    pub fn repeated(&self) -> usize {
        self.epoch.repeated()
    }
}

impl Iterator for Batches {
    type Item = Result<Batch>;

    fn next(&mut self) -> Option<Self::Item> {
        let step = *self.steps.get(self.given)?;
        let worker = self.given.checked_rem(self.workers.len());
        (self.given, self.position) = (self.given + 1, self.epoch.position(step + 1));
        let Some(worker) = worker else { return Some(self.epoch.batch(step)) };
        let results =
            self.workers[worker].results.get_mut().unwrap_or_else(PoisonError::into_inner);
        Some(results.recv().expect("a thread that makes batches has panicked"))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let left = self.steps.len() - self.given;
        (left, Some(left))
    }
}

impl ExactSizeIterator for Batches {}

impl Drop for Batches {
    fn drop(&mut self) {
        // All channels are closed before the first wait.
        let threads: Vec<_> = self.workers.drain(..).map(|worker| worker.thread).collect();
        threads.into_iter().for_each(|thread| drop(thread.join()));
    }
}
