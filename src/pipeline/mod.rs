//! Complete jobs that connect the readers, the graph compilers and the writers.

mod audio;
mod decoding;
mod destination;
mod error;
mod graph_writer;
mod hlg;
mod lang_writer;
mod lm_text;
mod output;
mod scoring;
mod segmentation;
mod targets;
mod training;
mod transducer;
mod units;
mod warning;

pub use crate::formats::grammar::read_grammar;
pub use crate::lang::{Lang, LangWarning, read_lang, words_of_text, words_of_transcripts};
pub(crate) use audio::Progress;
pub use audio::{AcousticModel, AudioScorer, Samples};
pub use decoding::{LatticeFormat, LatticeWriter, Recognizer};
pub(crate) use decoding::{ResultFormat, ResultWriter};
use destination::Destination;
pub use error::PipelineError;
pub(crate) use graph_writer::GraphWriter;
pub use hlg::{DecodingGraph, HlgRecipe};
pub(crate) use lm_text::{TakeLine, TextFiles};
pub use output::{Job, OutputDir, OutputFile};
pub use scoring::align_text;
pub(crate) use scoring::{AlignmentFormat, AlignmentWriter, ScoreGroup, Scorer};
pub use segmentation::{KeptSummary, Recordings, SegmentFormat, SegmentWriter};
pub use targets::{SkipReason, Skipped, Summary, TargetBatch, Targets};
pub use training::{
    Batch, Batches, Check, Checked, Converted, Converter, Corpus, CorpusOptions, Epoch,
    LmSequenceWriter, Oov, Position, Problem, ProblemKind, Subsampling, oov,
};
pub(crate) use training::{MatrixFormat, MatrixWriter};
pub(crate) use transducer::Transducer;
pub use transducer::{TransducerModel, align_text_by_transducer};
pub use units::Units;
pub use warning::PipelineWarning;
