//! Text as people write it: its passages and its sentences.

mod abbreviations;
mod passages;
mod sample;
mod sentences;

pub use passages::Split;
pub(crate) use passages::{passages, unwrapped};
pub use sample::WordSample;
pub(crate) use sentences::sentences;
