//! Beam search over a WFST or with an n-gram model, lattices, greedy decoding, segmentation, and error rates.

mod arc_scan;
mod beam_search;
mod decoder;
mod detokenizer;
mod error;
mod error_rate;
mod frames;
mod greedy;
mod histories;
mod hypothesis;
mod lattice;
mod ngram;
mod options;
mod recognition;
mod segment;
mod stream;
mod tokens;
mod traceback;
#[doc(hidden)]
pub mod transducer;
mod warning;
mod word_errors;

pub use decoder::{Decoder, decode, lattices};
pub(crate) use detokenizer::{Detokenizer, TimedToken};
pub use error::DecodeError;
pub use error_rate::{ErrorRate, ErrorUnit};
pub(crate) use frames::HIGHEST_LOG_PROBABILITY;
pub use greedy::decode_greedy;
pub use hypothesis::{DecodedWord, Hypothesis};
pub(crate) use lattice::WordLattice;
pub use lattice::{Lattice, LatticeArc};
pub use ngram::{Hotword, LmDecoder, LmOptions, LmStream, LmUnit, LmVocabulary};
pub use options::DecodeOptions;
pub use recognition::{Recognition, RecognizedWord};
pub(crate) use segment::segment_with_progress;
pub use segment::{Segment, SegmentOptions, Segmentation, segment};
pub use stream::Stream;
pub use warning::SearchWarning;
pub use word_errors::WordErrors;
