//! Whole jobs, which join the readers, the compilers and the writers.

mod decoding;
mod error;
mod graph_writer;
mod lang;
mod output;
mod scoring;
mod targets;
mod training;

pub use decoding::*;
pub use error::PipelineError;
pub use graph_writer::GraphWriter;
pub use lang::*;
pub use output::{OutputDir, OutputFile};
pub use scoring::{AlignmentFormat, AlignmentWriter, ScoreGroup, Scorer};
pub use targets::{SkipReason, Skipped, Summary, TargetBatch, Targets};
pub use training::*;
