//! Complete jobs that connect the readers, the graph compilers and the writers.

mod decoding;
mod destination;
mod error;
mod graph_writer;
mod lang;
mod output;
mod scoring;
mod segmentation;
mod targets;
mod training;
mod warning;

pub use crate::{Recognition, RecognizedWord};
#[cfg(feature = "cli")]
pub(crate) use decoding::Sweep;
#[doc(hidden)]
pub use decoding::k2_search;
pub use decoding::{
    DecodingGraph, HlgRecipe, LatticeFormat, LatticeWriter, Recognizer, References, read_grammar,
};
use destination::Destination;
pub use error::PipelineError;
pub use graph_writer::GraphWriter;
pub use lang::{Lang, Units, read_lang, words_of_text, words_of_transcripts};
pub use output::{Job, OutputDir, OutputFile};
pub use scoring::{AlignmentFormat, AlignmentWriter, ScoreGroup, Scorer};
pub use segmentation::{KeptSummary, Recordings, SegmentFormat, SegmentWriter};
pub use targets::{SkipReason, Skipped, Summary, TargetBatch, Targets};
pub use training::{
    Batch, Batches, Check, Checked, Converted, Converter, Corpus, CorpusOptions, Epoch,
    LmSequenceWriter, MatrixFormat, MatrixWriter, Oov, Position, Problem, ProblemKind, Subsampling,
    oov,
};
use warning::PipelineWarning;
