//! Transcripts, labels and features.
//!
//! | To read | Use |
//! | --- | --- |
//! | Transcripts | [`Transcripts`] |
//! | Features or scores | [`Matrices`], then [`FeatureConfig`] and [`Splice`] |
//! | All that an MLF holds | [`MlfReader`], or [`MlfIndex`] for a large one |
//! | Features with a class for each frame | [`TNetReader`] or [`CntkReader`] |
//! | Minibatches with their graphs | [`Corpus`](crate::pipeline::Corpus) |
//!
//! `docs/corpora.md` describes the files, and how their keys are joined.

mod audio;
mod cntk;
mod error;
mod features;
mod file_names;
mod join;
mod keys;
mod mlf;
mod options;
mod parameter_kind;
mod seekable;
mod specifier;
mod tnet;
mod transcripts;
mod transform;
mod warning;

pub(crate) use audio::{AudioEntry, AudioFiles};
pub use cntk::{
    CntkReader, ContextWindow, Precision, ReaderConfig, Sequence, StreamConfig, StreamData, Sweep,
};
pub use error::CorpusError;
pub(crate) use error::OnFault;
pub use features::{HtkFormat, Matrices, Matrix, MatrixEntry, Real, Shape};
pub(crate) use features::{Spool, Spooled};
pub(crate) use file_names::escape_file_name;
pub(crate) use join::TranscriptIndex;
pub(crate) use keys::text_files;
pub use mlf::{
    FrameLabels, IndexEntry, IndexOptions, IndexSkip, MlfEntry, MlfIndex, MlfItem, MlfLabel,
    MlfReader, MlfWriter, Redirection, StateList,
};
pub use options::{Keys, Level, ReadOptions, ScriptDialect};
pub use parameter_kind::ParameterKind;
pub(crate) use specifier::Specifier;
pub use tnet::{LabelStream, TNetOptions, TNetReader, TNetUtterance};
pub use transcripts::{Transcript, Transcripts};
pub use transform::{FeatureConfig, GpuMatrix, Splice};
pub use warning::CorpusWarning;

/// 10 ms in HTK's units, which is assumed for features where no file says otherwise.
pub(crate) const USUAL_PERIOD: u32 = 100_000;

/// The generator for shuffling one epoch. The seed is hashed, so that nearby seeds share no epochs.
pub(crate) fn shuffler(seed: u64, pass: u64) -> fastrand::Rng {
    fastrand::Rng::with_seed(fastrand::Rng::with_seed(seed).u64(..) ^ pass)
}
