//! Features with their graphs, in minibatches for training.

use std::cmp::Reverse;
use std::fmt;
use std::path::Path;
use std::sync::Arc;

use rayon::prelude::*;

use super::epoch::{expect_among, own_pool};
use super::plan::{Plan, Position, fingerprint_of_keys};
use super::{Batch, Batches, CorpusOptions, Epoch};
use crate::corpus::{CorpusError, Matrices, MatrixEntry, Shape, Transcripts, shuffler};
use crate::pipeline::{PipelineError, PipelineWarning, SkipReason, Skipped, Summary, Targets};
use crate::{Device, Error, GraphCompiler, Result, TokenIds};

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

pub(super) struct Shared {
    pub(super) options: CorpusOptions,
    compiler: GraphCompiler,
    /// The utterances that are kept, in the script's order.
    entries: Vec<MatrixEntry>,
    lengths: Vec<usize>,
    /// The fingerprint of their keys.
    keys_hash: u32,
    targets: TokenIds,
    dim: usize,
    skipped: Vec<Skipped>,
    summary: Summary,
}

impl Corpus {
    /// Joins `features`, which is anything that [`Matrices::open`] takes, with `transcripts`.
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
    pub fn utterances(&self) -> impl ExactSizeIterator<Item = (&str, usize)> {
        self.shared.entries.iter().map(MatrixEntry::key).zip(self.shared.lengths.iter().copied())
    }

    /// The feature dimension of a batch.
    pub fn dim(&self) -> usize {
        self.shared.dim
    }

    /// The utterances that were left out.
    pub fn skipped(&self) -> &[Skipped] {
        &self.shared.skipped
    }

    /// The counts of what was kept and left out.
    pub fn summary(&self) -> &Summary {
        &self.shared.summary
    }

    /// One warning for each kind of problem. A clean corpus has none.
    pub fn warnings(&self) -> impl Iterator<Item = String> {
        let Shared { options: CorpusOptions { config, max_frames, .. }, lengths, summary, .. } =
            &*self.shared;
        let count = lengths.iter().filter(|&length| length > max_frames).count();
        let long = (count > 0)
            .then_some(PipelineWarning::LongUtterances { count, max_frames: *max_frames });
        let long = long.map(|warning| warning.to_string());
        config.warnings().iter().cloned().chain(summary.warnings()).chain(long)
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
    /// Fails as [`Epoch::check`] does, if that epoch would now have different batches.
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

impl Shared {
    fn open(
        features: &Path,
        transcripts: &Path,
        compiler: GraphCompiler,
        options: &CorpusOptions,
    ) -> Result<Self> {
        let features = Matrices::open(features, &options.read)?;
        let transcripts = Transcripts::open(transcripts, &options.read)?;
        let mut source = Targets::of_features(&compiler, transcripts, &features)?;
        let (mut entries, mut lengths, mut parts, mut skipped) = (vec![], vec![], vec![], vec![]);
        let mut first: Option<(&MatrixEntry, Shape)> = None;
        while let Some(batch) = source.next_batch()? {
            skipped.extend(batch.skipped);
            let listed: Vec<_> =
                batch.positions.iter().map(|&at| &features.entries()[at]).collect();
            let shapes: Vec<_> =
                listed.par_iter().map(|entry| options.config.shape(entry)).collect();
            let mut kept = Vec::new();
            for (at, (entry, shape)) in listed.into_iter().zip(shapes).enumerate() {
                let shape = shape?;
                let length = options.splice.rows_after(shape.frames);
                let frames = options.subsampling.output_frames(length);
                let needed = compiler.min_frames(&batch.ids[at]).max(1);
                if frames < needed {
                    let reason = SkipReason::TooFewFrames { frames, needed };
                    skipped.push(Skipped { key: entry.key().into(), place: entry.place(), reason });
                    continue;
                }
                let (first_entry, expected) = first.get_or_insert((entry, shape));
                entry.expect_like(&shape, first_entry, expected)?;
                entries.push(entry.clone());
                lengths.push(length);
                kept.push(at);
            }
            parts.push(batch.ids.select(&kept)?);
        }
        let mut summary = source.finish()?;
        let Some((_, shape)) = first else {
            return Err(Error::at(features.place(), PipelineError::NothingRemains(skipped.len())));
        };
        let targets = TokenIds::concat(&parts)?;
        (summary.kept, summary.too_short) = (entries.len(), summary.kept - entries.len());
        summary.empty = targets.iter().filter(|target| target.is_empty()).count();
        let (options, dim) =
            (options.clone(), options.splice.output_shape(shape.frames, shape.dim)?.1);
        let keys_hash = fingerprint_of_keys(entries.iter().map(MatrixEntry::key));
        Ok(Self { options, compiler, entries, lengths, keys_hash, targets, dim, skipped, summary })
    }

    pub(super) fn load(&self, utterances: &[usize], position: Position) -> Result<Batch> {
        let CorpusOptions { config, splice, subsampling, padding, .. } = &self.options;
        let mut utterances = utterances.to_vec();
        utterances.sort_by_key(|&at| Reverse(self.lengths[at]));
        let lengths: Vec<_> = utterances.iter().map(|&at| self.lengths[at]).collect();
        let (frames, dim) = (lengths[0], self.dim);
        let mut features = Vec::with_capacity(lengths.len() * frames * dim);
        for &at in &utterances {
            let entry = &self.entries[at];
            let matrix = splice.apply_on(config.apply::<f32>(entry)?, Device::Cpu)?;
            if (matrix.rows(), matrix.cols()) != (self.lengths[at], dim) {
                return Err(Error::at(entry.place(), CorpusError::Changed));
            }
            features.extend_from_slice(matrix.data());
            features.resize(features.len() + (frames - matrix.rows()) * dim, *padding);
        }
        let targets = self.targets.select(&utterances)?;
        Ok(Batch {
            keys: utterances.iter().map(|&at| self.entries[at].key().into()).collect(),
            output_lengths: lengths
                .iter()
                .map(|&length| subsampling.output_frames(length))
                .collect(),
            graphs: self.compiler.compile(&targets)?,
            features,
            frames,
            dim,
            lengths,
            targets,
            position,
        })
    }
}
