//! Beam search over a WFST or with an n-gram model, lattices, greedy decoding, transducers and segmentation.

mod arc_scan;
mod classes;
mod decoder;
mod error;
mod frames;
mod greedy;
mod histories;
mod hypothesis;
mod lattice;
mod model_output;
mod ngram;
mod scanner;
mod scorer;
mod segment;
mod timed_words;
mod traceback;
mod transducer;
mod warning;
mod wfst;

pub(crate) use classes::Classes;
pub use decoder::Decoder;
pub use error::DecodeError;
pub(crate) use frames::FrameReader;
pub use greedy::decode_greedy;
pub(crate) use greedy::transcribe;
pub use hypothesis::{DecodedWord, Hypothesis};
pub(crate) use lattice::WordLattice;
pub use lattice::{Lattice, LatticeArc};
pub use model_output::ModelOutput;
pub use ngram::{LmDecoder, LmStream};
pub use scorer::{Hotword, LmOptions, LmUnit, LmVocabulary, ModelKind, WordScorer};
pub use segment::{Segment, SegmentOptions, Segmentation, segment, segment_text};
pub(crate) use segment::{as_written, choose_readings, segment_with_progress};
pub use transducer::{
    JoinerInput, Prediction, TransducerDecoder, TransducerNetwork, TransducerSteps,
    TransducerStream,
};
pub use warning::SearchWarning;
pub(crate) use wfst::decode_with_lattices;
pub use wfst::{DecodeOptions, Stream, decode, lattices};
