//! Options for minibatching, shuffling and sharding.

use super::Subsampling;
use crate::corpus::{FeatureConfig, ReadOptions, Splice};

/// The options of a [`Corpus`](super::Corpus).
#[derive(Clone, Debug)]
#[must_use]
pub struct CorpusOptions {
    pub(super) read: ReadOptions,
    pub(super) config: FeatureConfig,
    pub(super) splice: Splice,
    pub(super) subsampling: Subsampling,
    pub(super) max_frames: usize,
    pub(super) padding: f32,
    pub(super) shuffle: bool,
    pub(super) seed: u64,
    pub(super) rank: usize,
    pub(super) world_size: usize,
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

    /// Sets the frame splicing.
    pub fn splice(self, splice: Splice) -> Self {
        Self { splice, ..self }
    }

    /// Sets the network's subsampling, which decides what is too short.
    pub fn subsampling(self, subsampling: Subsampling) -> Self {
        Self { subsampling, ..self }
    }

    /// Sets the maximum frames in a minibatch, including padding: its utterances times the length
    /// of the longest. The default is 20,000. A longer utterance forms a batch by itself.
    pub fn max_frames(self, max_frames: usize) -> Self {
        Self { max_frames, ..self }
    }

    /// Sets the padding value, which is 0 by default.
    pub fn padding(self, padding: f32) -> Self {
        Self { padding, ..self }
    }

    /// Sets whether the batches are formed and shuffled anew for each epoch, as they are by
    /// default. Without shuffling, the longest utterances come first.
    pub fn shuffle(self, shuffle: bool) -> Self {
        Self { shuffle, ..self }
    }

    /// Sets the seed of the shuffling, which must be the same on every rank.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Shards the corpus among `world_size` processes, and selects the shard of `rank`. Each shard
    /// has the same number of batches.
    pub fn shard(self, rank: usize, world_size: usize) -> Self {
        Self { rank, world_size, ..self }
    }

    /// Sets the number of prefetch threads, 2 by default and at most the size of rayon's pool. With
    /// 0, each batch is made on demand.
    pub fn threads(self, threads: usize) -> Self {
        Self { threads, ..self }
    }
}
