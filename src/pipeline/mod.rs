//! Whole jobs, which join the readers, the compilers and the writers.

mod error;
mod graph_writer;
mod output;
mod targets;

pub use error::PipelineError;
pub use graph_writer::GraphWriter;
pub use output::{OutputDir, OutputFile};
pub use targets::{SkipReason, Skipped, Summary, TargetBatch, Targets};
