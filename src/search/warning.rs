//! Problems that do not stop decoding or scoring, but that the user should know about.

use crate::Excerpt;

/// A warning from decoding or segmentation. It displays as one line.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages say it")]
pub enum SearchWarning {
    #[error("{utterance} has no frames, so its text is empty")]
    NoFrames { utterance: String },
    #[error(
        "the scores have {found} classes and the token table has {expected}; the others are \
         taken for padding, since none is ever the best"
    )]
    ExtraClasses { found: usize, expected: usize },
    #[error(
        "{count} of the vocabulary's {} words cannot be spelled and are left out: no token has \
         the {letter:?} of {}, for example",
        count + kept,
        Excerpt(word)
    )]
    UnspellableWords { count: usize, kept: usize, word: String, letter: char },
    #[error(
        "the lattice would have had more than {max_arcs} arcs, so its beam was narrowed to {beam:.3}"
    )]
    NarrowedLattice { max_arcs: usize, beam: f32 },
    #[error(
        "the rescoring model lacks {count} of the lattice's {words} words, such as {}, and scores \
         them as <unk>",
        Excerpt(word)
    )]
    UnknownToRescoringLm { count: usize, words: usize, word: String },
    #[error("the model is over tokens or letters, so the list of words has no effect")]
    WordsUnused,
    #[error("an empty hotword is ignored")]
    EmptyHotword,
    #[error("the hotword {} is ignored: no token has its {letter:?}", Excerpt(phrase))]
    UnspellableHotword { phrase: String, letter: char },
    #[error("the scores have {found} classes, but the token table has {expected}")]
    OtherClasses { found: usize, expected: usize },
    #[error(
        "the text does not match the audio: only {:.0}% of the text was found, in {:.0}% of the \
         speech; check that they belong together, and that the tokens are the model's",
        100.0 * text,
        100.0 * speech
    )]
    UnrelatedText { text: f64, speech: f64 },
}
