//! Greedy search, beam search and forced alignment for transducers, whose networks the caller runs.

mod align;
mod beam_search;
mod decoder;
mod greedy_words;
mod network;
mod pool;
mod predictions;
mod round;

pub use decoder::{TransducerDecoder, TransducerStream};
pub use network::{JoinerInput, Prediction, TransducerNetwork, TransducerSteps};
