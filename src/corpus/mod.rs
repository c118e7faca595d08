//! Transcripts, scripts and features.
//!
//! `docs/formats.md` describes the files, and how their keys are joined.

mod error;
mod features;
mod join;
mod keys;
mod mlf;
mod options;
mod script;
mod transcripts;

pub use error::CorpusError;
pub(crate) use features::FrameCounter;
pub(crate) use join::TranscriptIndex;
pub use options::{Keys, Level, ReadOptions, ScriptDialect};
pub use script::{Script, ScriptEntry};
pub use transcripts::{Transcript, Transcripts};
