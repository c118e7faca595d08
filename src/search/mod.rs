//! Viterbi beam search over a WFST, greedy decoding, and error rates.

mod beam_search;
mod decoder;
mod error;
mod error_rate;
mod frames;
mod greedy;
mod hypothesis;
mod options;

mod arc_scan;
mod traceback;
mod warning;
mod word_errors;

pub use decoder::{Decoder, decode};
pub use error::DecodeError;
pub use error_rate::{ErrorRate, ErrorUnit};
pub(crate) use frames::HIGHEST_LOG_PROBABILITY;
pub use greedy::decode_greedy;
pub use hypothesis::{DecodedWord, Hypothesis};
pub use options::DecodeOptions;
pub use word_errors::WordErrors;
