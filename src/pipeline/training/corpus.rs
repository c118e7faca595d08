//! Features with their graphs, in batches for training.

use std::cmp::Reverse;
use std::path::Path;
use std::sync::Arc;

use rayon::prelude::*;

use super::plan::{Plan, Position};
use super::{Batch, Batches, Subsampling};
use crate::corpus::{
    CorpusError, FeatureConfig, Matrices, MatrixEntry, ReadOptions, Shape, Splice, Transcripts,
    shuffler,
};
use crate::pipeline::{PipelineError, SkipReason, Skipped, Summary, Targets};
use crate::{Device, Error, GraphCompiler, Result, TokenIds};

/// The options of a [`Corpus`].
#[derive(Clone, Debug)]
#[must_use]
pub struct CorpusOptions {
    read: ReadOptions,
    config: FeatureConfig,
    splice: Splice,
    subsampling: Subsampling,
    max_frames: usize,
    padding: f32,
    shuffle: bool,
    seed: u64,
    pub(super) rank: usize,
    world_size: usize,
    pub(super) threads: usize,
}

impl Default for CorpusOptions {
    fn default() -> Self {
        Self {
            read: ReadOptions::default(),
            config: FeatureConfig::default(),
            splice: Splice::default(),
            subsampling: Subsampling::default(),
            max_frames: 20_000,
            padding: 0.0,
            shuffle: true,
            seed: 0,
            rank: 0,
            world_size: 1,
            threads: 2,
        }
    }
}

impl CorpusOptions {
    /// Sets how the files are read.
    pub fn read(self, read: ReadOptions) -> Self {
        Self { read, ..self }
    }

    /// Converts the features as an HTK configuration says.
    pub fn config(self, config: FeatureConfig) -> Self {
        Self { config, ..self }
    }

    /// Gives each frame its neighbours.
    pub fn splice(self, splice: Splice) -> Self {
        Self { splice, ..self }
    }

    /// Sets the network's subsampling, which decides what is too short.
    pub fn subsampling(self, subsampling: Subsampling) -> Self {
        Self { subsampling, ..self }
    }

    /// Sets the budget of a batch: its utterances times the frames of its longest, 20,000 by default.
    /// An utterance that is longer still makes a batch of its own.
    pub fn max_frames(self, max_frames: usize) -> Self {
        Self { max_frames, ..self }
    }

    /// Sets the value after the end of an utterance, which is 0 by default.
    pub fn padding(self, padding: f32) -> Self {
        Self { padding, ..self }
    }

    /// Sets whether each epoch has batches and an order of its own, as it does by default.
    /// Otherwise the longest utterances come first.
    pub fn shuffle(self, shuffle: bool) -> Self {
        Self { shuffle, ..self }
    }

    /// Sets the seed of the shuffling, which must be the same on every rank.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Takes the share of one of `world_size` processes. Each gets the same number of batches.
    pub fn shard(self, rank: usize, world_size: usize) -> Self {
        Self { rank, world_size, ..self }
    }

    /// Sets the threads that make batches ahead, 2 by default. With 0, each is made when asked for.
    pub fn threads(self, threads: usize) -> Self {
        Self { threads, ..self }
    }
}

/// Features and transcripts, as batches with their graphs. Clones share the data.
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
pub struct Corpus(Arc<Shared>);

pub(super) struct Shared {
    pub(super) options: CorpusOptions,
    compiler: GraphCompiler,
    /// The utterances that are kept, in the script's order.
    entries: Vec<MatrixEntry>,
    lengths: Vec<usize>,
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
    pub fn open(
        features: impl AsRef<Path>,
        transcripts: impl AsRef<Path>,
        compiler: GraphCompiler,
        options: &CorpusOptions,
    ) -> Result<Self> {
        let &CorpusOptions { rank, world_size, max_frames, subsampling, .. } = options;
        if rank >= world_size {
            return Err(PipelineError::NoSuchRank { rank, world_size }.into());
        } else if max_frames == 0 {
            return Err(PipelineError::Zero("the frame budget").into());
        }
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
                let frames = subsampling.output_frames(length);
                let needed = compiler.min_frames(&batch.ids[at]).max(1);
                if frames < needed {
                    let reason = SkipReason::TooFewFrames { frames, needed };
                    skipped.push(Skipped { key: entry.key().into(), place: entry.place(), reason });
                    continue;
                }
                let (model, expected) = first.get_or_insert((entry, shape));
                entry.expect_like(&shape, model, expected)?;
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
        Ok(Self(Arc::new(Shared {
            options,
            compiler,
            entries,
            lengths,
            targets,
            dim,
            skipped,
            summary,
        })))
    }

    /// The key and the frames of each utterance that is kept, on all ranks.
    pub fn utterances(&self) -> impl ExactSizeIterator<Item = (&str, usize)> {
        self.0.entries.iter().map(MatrixEntry::key).zip(self.0.lengths.iter().copied())
    }

    /// The values in a frame of a batch.
    pub fn dim(&self) -> usize {
        self.0.dim
    }

    /// The utterances that were left out.
    pub fn skipped(&self) -> &[Skipped] {
        &self.0.skipped
    }

    /// The counts of what was kept and left out.
    pub fn summary(&self) -> &Summary {
        &self.0.summary
    }

    /// A line for each kind of thing that the user should know. A clean corpus has none.
    pub fn warnings(&self) -> impl Iterator<Item = String> {
        let Shared { options: CorpusOptions { config, max_frames, .. }, lengths, summary, .. } =
            &*self.0;
        let long = lengths.iter().filter(|&length| length > max_frames).count();
        let long = (long > 0).then(|| {
            format!("{long} utterances exceed the budget of {max_frames} frames; each is a batch of its own")
        });
        config.warnings().iter().cloned().chain(summary.warnings()).chain(long)
    }

    /// The number of batches that each rank has in `epoch`.
    pub fn num_batches(&self, epoch: u64) -> usize {
        self.plan(epoch).steps()
    }

    /// This rank's batches of `epoch`. They depend on the corpus, the options and `epoch` alone.
    pub fn batches(&self, epoch: u64) -> Result<Batches> {
        Batches::start(self.0.clone(), self.plan(epoch), 0)
    }

    /// The rest of the epoch in which `position` was taken, without reading what came before it.
    /// It is an error if that epoch would now have other batches.
    pub fn resume(&self, position: &Position) -> Result<Batches> {
        let plan = self.plan(position.epoch());
        plan.check(position)?;
        Batches::start(self.0.clone(), plan, position.batch())
    }

    fn plan(&self, epoch: u64) -> Plan {
        let CorpusOptions { max_frames, world_size, shuffle, seed, .. } = self.0.options;
        let rng = shuffle.then(|| shuffler(seed, epoch));
        Plan::new(&self.0.lengths, max_frames, world_size, epoch, rng)
    }
}

impl Shared {
    pub(super) fn load(&self, utterances: &[usize]) -> Result<Batch> {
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
        })
    }
}
