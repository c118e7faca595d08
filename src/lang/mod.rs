//! Lang directories, as icefall and Kaldi lay them out.

mod make;
mod read;
mod text;

pub use make::{Lang, LangWarning};
pub use read::read_lang;
pub use text::{words_of_text, words_of_transcripts};

use crate::formats::{Format, GraphFormat, Numbering};

pub(crate) const TOKENS: &str = "tokens.txt";
pub(crate) const WORDS: &str = "words.txt";
pub(crate) const LEXICON: &str = "lexicon.txt";
pub(crate) const LEXICON_DISAMBIG: &str = "lexicon_disambig.txt";
pub(crate) const L_DISAMBIG: &str = "L_disambig.fst.txt";
pub(crate) const L: &str = "L.fst.txt";

/// In L the id 0 is ε on both sides, as in k2 and Kaldi.
pub(crate) fn l_format() -> GraphFormat<'static> {
    GraphFormat::new(Format::OpenFst).labels(Numbering::EpsilonZero)
}
