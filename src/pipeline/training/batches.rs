//! The batches of an epoch, made ahead on other threads.

use std::fmt;
use std::sync::mpsc::{Receiver, sync_channel};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, JoinHandle};

use super::{Epoch, Position};
use crate::{FsaVec, Result, TokenIds};

/// Utterances of like lengths, the longest first.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Batch {
    /// The key of each utterance.
    pub keys: Vec<String>,
    /// The features, as `[utterances, frames, dim]` with padding after each utterance's length.
    pub features: Vec<f32>,
    /// The frames of the longest utterance.
    pub frames: usize,
    /// The values in a frame.
    pub dim: usize,
    /// The frames of each utterance.
    pub lengths: Vec<usize>,
    /// The same after subsampling.
    pub output_lengths: Vec<usize>,
    /// The ids of each transcript.
    pub targets: TokenIds,
    /// Their graphs, on the compiler's device.
    pub graphs: FsaVec,
    /// Where to [`resume`](super::Corpus::resume) after this batch.
    pub position: Position,
}

/// One rank's batches of an epoch. An error concerns one batch, so reading may go on after it.
/// Dropping this stops its threads.
pub struct Batches {
    epoch: Epoch,
    /// The numbers of the batches in the epoch, and how many of them have been handed out.
    steps: Arc<[usize]>,
    given: usize,
    position: Position,
    /// They take turns, so the order does not depend on their speed.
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
        let spawn = |turn: usize| {
            let (epoch, steps) = (epoch.clone(), steps.clone());
            // With the batch that it is making, each thread is two ahead.
            let (sender, results) = sync_channel(1);
            let work = move || {
                // These threads are the limit, and a forked process has no global pool to turn to.
                crate::threads::confine_to_caller();
                for &step in steps[turn..].iter().step_by(threads) {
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
    pub fn repeated(&self) -> usize {
        self.epoch.repeated()
    }
}

impl Iterator for Batches {
    type Item = Result<Batch>;

    fn next(&mut self) -> Option<Self::Item> {
        let step = *self.steps.get(self.given)?;
        let turn = self.given.checked_rem(self.workers.len());
        (self.given, self.position) = (self.given + 1, self.epoch.position(step + 1));
        let Some(turn) = turn else { return Some(self.epoch.batch(step)) };
        let results = self.workers[turn].results.get_mut().unwrap_or_else(PoisonError::into_inner);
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
