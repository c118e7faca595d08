//! Transcripts, labels and features.
//!
//! `docs/corpora.md` describes the files, and how their keys are joined.
#![allow(dead_code)]

mod error;
mod features;
mod join;
mod keys;
mod mlf;
mod options;
mod seekable;
mod transcripts;

pub use error::CorpusError;
pub(crate) use error::OnFault;
pub use features::{HtkFormat, Matrices, Matrix, MatrixEntry, ParameterKind, Real, Shape};
pub(crate) use join::TranscriptIndex;
pub use mlf::{MlfEntry, MlfItem, MlfLabel, MlfReader, MlfWriter, Redirection};
pub use options::{Keys, Level, ReadOptions, ScriptDialect};
pub use transcripts::{Transcript, Transcripts};
