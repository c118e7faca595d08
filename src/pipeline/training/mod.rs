//! Data loading for training: validation, minibatching, shuffling and sharding.

mod batches;
mod check;
mod convert;
mod corpus;
mod epoch;
mod lm_writer;
mod oov;
mod options;
mod plan;
mod subsampling;
mod utterances;

pub use batches::Batches;
pub use check::{Check, Checked, Problem, ProblemKind};
pub use convert::{Converted, Converter};
pub(crate) use convert::{MatrixFormat, MatrixWriter};
pub use corpus::Corpus;
pub use epoch::Epoch;
pub use lm_writer::LmSequenceWriter;
pub use oov::{Oov, oov};
pub use options::CorpusOptions;
pub use plan::Position;
pub use subsampling::Subsampling;
pub use utterances::Batch;
