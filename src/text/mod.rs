//! Text as people write it: its sentences, what in it is not spoken, and how the rest may be.

mod abbreviations;
mod cues;
mod markup;
mod numbers;
mod passages;
mod prose;
mod readings;
mod sample;
mod script;
mod sentences;

pub use cues::Cue;
pub(crate) use markup::{has_speech, without_tags, without_tags_but};
pub use passages::Split;
pub(crate) use passages::{passages, unwrapped};
pub(crate) use prose::MAX_SENTENCE_BYTES;
pub use prose::Prose;
pub use readings::Readings;
pub use sample::WordSample;
pub(crate) use script::{Reader, Script};
pub(crate) use sentences::{TERMINATORS, sentences};

/// Where `part`, which is a slice of `text`, starts in it.
fn offset(part: &str, text: &str) -> usize {
    part.as_ptr().addr() - text.as_ptr().addr()
}
