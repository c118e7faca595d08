//! The utterances that a corpus keeps, and loading some as a minibatch.

use std::cmp::Reverse;
use std::path::Path;

use rayon::prelude::*;

use super::options::CorpusOptions;
use super::plan::{Position, fingerprint_of_keys};
use crate::corpus::{CorpusError, Matrices, MatrixEntry, Shape, Transcripts};
use crate::pipeline::error::PipelineError;
use crate::pipeline::targets::{SkipReason, Skipped, Summary, Targets};
use crate::{Device, Error, FsaVec, GraphCompiler, Result, TokenIds};

/// A minibatch of utterances of similar length, the longest first.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Batch {
    /// The key of each utterance.
    pub keys: Vec<String>,
    /// The features, as `[utterances, frames, dim]` with padding after each utterance's length.
    pub features: Vec<f32>,
    /// The frames of the longest utterance.
    pub frames: usize,
    /// The feature dimension.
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

pub(super) struct Shared {
    pub(super) options: CorpusOptions,
    compiler: GraphCompiler,
    /// The utterances that are kept, in the script's order.
    pub(super) entries: Vec<MatrixEntry>,
    pub(super) lengths: Vec<usize>,
    /// The fingerprint of their keys.
    pub(super) keys_hash: u32,
    targets: TokenIds,
    pub(super) dim: usize,
    pub(super) skipped: Vec<Skipped>,
    pub(super) summary: Summary,
}

impl Shared {
    pub(super) fn open(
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
