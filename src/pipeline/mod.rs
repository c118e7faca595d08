//! Whole jobs, which join the readers, the compilers and the writers.

mod error;
mod graph_writer;
mod output;
mod scoring;
mod targets;

pub use error::PipelineError;
pub use graph_writer::GraphWriter;
pub use output::{OutputDir, OutputFile};
pub use scoring::{AlignmentFormat, AlignmentWriter, ScoreGroup, Scorer};
pub use targets::{SkipReason, Skipped, Summary, TargetBatch, Targets};
mod training;
#[allow(unused_imports, unreachable_pub)]
pub use training::*;
mod lang;
#[allow(unused_imports, unreachable_pub)]
pub use lang::*;
mod decoding;
#[allow(unused_imports, unreachable_pub)]
pub use decoding::*;
