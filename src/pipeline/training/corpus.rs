//! Features with their graphs, in minibatches for training.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use super::epoch::{expect_among, own_pool};
use super::plan::{Plan, Position};
use super::utterances::Shared;
use super::{Batches, CorpusOptions, Epoch};
use crate::corpus::{MatrixEntry, shuffler};
use crate::pipeline::{PipelineError, PipelineWarning, Skipped, Summary};
use crate::{GraphCompiler, Result};

/// Features and transcripts, as minibatches with their graphs. Clones share the data.
///
/// ```
/// use ctcgraph::pipeline::{Corpus, CorpusOptions};
/// use ctcgraph::{GraphCompiler, SymbolTable, Tokenizer, TokenizerOptions};
///
/// let table = SymbolTable::read("fixtures/speech/tokens.txt")?;
/// let compiler = GraphCompiler::new(Tokenizer::new(table, &TokenizerOptions::default())?);
/// let (script, words) = ("fixtures/librivox/chunk_dots.scp", "fixtures/librivox/words.mlf");
/// let corpus = Corpus::open(script, words, compiler, &CorpusOptions::default().max_frames(1500))?;
/// corpus.warnings().for_each(|warning| eprintln!("{warning}"));
/// for batch in corpus.batches(0)? {
///     let batch = batch?;
///     assert_eq!(batch.features.len(), batch.graphs.len() * batch.frames * 13);
/// }
/// # Ok::<(), ctcgraph::Error>(())
/// ```
#[derive(Clone)]
pub struct Corpus {
    shared: Arc<Shared>,
    /// This view yields batch number `worker`, and then every `workers`-th batch.
    worker: usize,
    workers: usize,
}

impl fmt::Debug for Corpus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Corpus")
            .field("utterances", &self.shared.entries.len())
            .field("options", &self.shared.options)
            .field("worker", &self.worker)
            .field("workers", &self.workers)
            .finish_non_exhaustive()
    }
}

impl Corpus {
    /// Joins `features`, which is anything that [`Matrices::open`](crate::corpus::Matrices::open) takes, with `transcripts`.
    ///
    /// It reads every header and encodes every text, but no features yet. Utterances without a
    /// transcript, or too short for their graphs after subsampling, are [`skipped`](Self::skipped).
    ///
    /// # Errors
    /// Fails if the rank is out of range, `max_frames` is 0, a file cannot be read or is malformed,
    /// a text cannot be encoded, the features differ in dimension, kind or period, or no utterance
    /// remains.
    pub fn open(
        features: impl AsRef<Path>,
        transcripts: impl AsRef<Path>,
        compiler: GraphCompiler,
        options: &CorpusOptions,
    ) -> Result<Self> {
        expect_among("rank", options.rank, options.world_size)?;
        if options.max_frames == 0 {
            return Err(PipelineError::Zero("the frame budget").into());
        }
        let (features, transcripts) = (features.as_ref(), transcripts.as_ref());
        let shared =
            own_pool(0)?.install(|| Shared::open(features, transcripts, compiler, options))?;
        Ok(Self { shared: shared.into(), worker: 0, workers: 1 })
    }

    /// The view for one of `workers` data loader workers on this rank. Batches are assigned
    /// round-robin, so a loader that polls its workers round-robin, as PyTorch's does, sees the
    /// same order as with one worker.
    ///
    /// All of them must [`resume`](Self::resume) from one position: that of the last batch that the
    /// trainer received from any of them.
    ///
    /// # Errors
    /// Fails unless `worker < workers`.
    pub fn for_worker(&self, worker: usize, workers: usize) -> Result<Self> {
        expect_among("worker", worker, workers)?;
        Ok(Self { shared: self.shared.clone(), worker, workers })
    }

    /// The key and the frames of each utterance that is kept, on all ranks.
    #[doc(hidden)]
    pub fn utterances(&self) -> impl ExactSizeIterator<Item = (&str, usize)> {
        self.shared.entries.iter().map(MatrixEntry::key).zip(self.shared.lengths.iter().copied())
    }

    /// The feature dimension of a batch.
    pub fn dim(&self) -> usize {
        self.shared.dim
    }

    /// The utterances that were left out.
    #[doc(hidden)]
    pub fn skipped(&self) -> &[Skipped] {
        &self.shared.skipped
    }

    /// The counts of what was kept and left out.
    #[doc(hidden)]
    pub fn summary(&self) -> &Summary {
        &self.shared.summary
    }

    /// One warning for each kind of problem. A clean corpus has none.
    pub fn warnings(&self) -> impl Iterator<Item = PipelineWarning> {
        let Shared { options: CorpusOptions { config, max_frames, .. }, lengths, summary, .. } =
            &*self.shared;
        let count = lengths.iter().filter(|&length| length > max_frames).count();
        let long = (count > 0)
            .then_some(PipelineWarning::LongUtterances { count, max_frames: *max_frames });
        config.warnings().iter().cloned().map(Into::into).chain(summary.warnings()).chain(long)
    }

    /// The batches of `epoch` on one of `world_size` ranks, whatever shard the options name.
    ///
    /// # Errors
    /// Fails unless `rank < world_size`.
    pub fn epoch(&self, epoch: u64, rank: usize, world_size: usize) -> Result<Epoch> {
        expect_among("rank", rank, world_size)?;
        Ok(Epoch { corpus: self.shared.clone(), plan: self.plan(epoch, world_size).into(), rank })
    }

    /// The number of batches that each rank has in `epoch`.
    pub fn num_batches(&self, epoch: u64) -> usize {
        self.plan(epoch, self.shared.options.world_size).steps()
    }

    /// This rank's batches of `epoch`. They depend on the corpus, the options and `epoch` only.
    ///
    /// # Errors
    /// This call does not fail for a corpus that has been opened. Errors in reading a batch are
    /// items of the iterator.
    pub fn batches(&self, epoch: u64) -> Result<Batches> {
        self.start(self.own_epoch(epoch)?, 0)
    }

    /// The rest of the epoch in which `position` was taken, without reading what came before it.
    ///
    /// # Errors
    /// Fails if `position` has an unsupported version, or if its epoch would now have other batches.
    pub fn resume(&self, position: &Position) -> Result<Batches> {
        let epoch = self.own_epoch(position.epoch())?;
        epoch.check(position)?;
        self.start(epoch, position.batch())
    }

    fn own_epoch(&self, epoch: u64) -> Result<Epoch> {
        self.epoch(epoch, self.shared.options.rank, self.shared.options.world_size)
    }

    fn start(&self, epoch: Epoch, done: usize) -> Result<Batches> {
        let steps = (done..epoch.len()).skip(self.worker).step_by(self.workers).collect();
        Batches::start(epoch, done, steps)
    }

    fn plan(&self, epoch: u64, world_size: usize) -> Plan {
        let CorpusOptions { max_frames, shuffle, seed, .. } = self.shared.options;
        let rng = shuffle.then(|| shuffler(seed, epoch));
        Plan::new(&self.shared.lengths, self.shared.keys_hash, max_frames, world_size, epoch, rng)
    }
}
