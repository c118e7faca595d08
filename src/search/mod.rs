//! Beam search over a WFST or with an n-gram model, lattices, greedy decoding, segmentation, and error rates.

mod arc_scan;
mod beam_search;
mod classes;
mod decoder;
mod error;
mod error_rate;
mod error_report;
mod frames;
mod greedy;
mod histories;
mod hypothesis;
mod lattice;
mod model_output;
mod ngram;
mod options;
mod recognition;
mod segment;
mod stream;
mod tokens;
mod topology_lattice;
mod traceback;
#[doc(hidden)]
pub mod transducer;
mod warning;
mod word_errors;

pub use decoder::{Decoder, decode, lattices};
pub use error::DecodeError;
pub(crate) use error_rate::is_unspaced;
pub use error_rate::{Compare, ErrorRate, ErrorUnit};
pub use error_report::ErrorReport;
pub use greedy::decode_greedy;
pub(crate) use greedy::transcribe;
pub use hypothesis::{DecodedWord, Hypothesis};
pub(crate) use lattice::WordLattice;
pub use lattice::{Lattice, LatticeArc};
pub use model_output::ModelOutput;
pub use ngram::{Hotword, LmDecoder, LmOptions, LmStream, LmUnit, LmVocabulary};
pub use options::DecodeOptions;
pub use recognition::{Recognition, RecognizedWord};
pub(crate) use segment::segment_with_progress;
pub use segment::{Segment, SegmentOptions, Segmentation, segment};
pub use stream::Stream;
pub(crate) use topology_lattice::{TopologyLattice, topology_lattice};
pub use warning::SearchWarning;
pub use word_errors::WordErrors;
