use crate::{Excerpt, Label};

/// Why scores cannot be decoded.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages say it")]
pub enum DecodeError {
    #[error("the graph has no states")]
    EmptyGraph,
    #[error(
        "the graph writes the word id {0}, which the word table lacks: the table belongs to \
         another graph"
    )]
    UnknownWordId(Label),
    #[error(
        "the graph writes {}, which is not a word: the table belongs to another graph",
        Excerpt(.0)
    )]
    MarkerForWord(String),
    #[error("this is not the word table that the graph was built with")]
    OtherWordTable,
    #[error("this file describes another graph; delete it if you have replaced the graph")]
    OtherGraph,
    #[error("the scores have {found} classes, but the graph reads the class {largest}")]
    TooFewClasses { found: usize, largest: Label },
    #[error("the scores have {found} classes, but the token table has {expected}")]
    WrongClasses { found: usize, expected: usize },
    #[error("the best class of a frame is {0}, which the token table lacks")]
    UnknownClass(Label),
    #[error(
        "{0}; the scores have a row for each class, so they may need to be transposed to frames by \
         classes"
    )]
    MaybeTransposed(Box<Self>),
    #[error(
        "class {class} is the best in most frames and {} in none, so the blank seems to be class \
         {class}; say which it is with --blank-id",
        Excerpt(blank)
    )]
    OtherBlank { blank: String, class: Label },
    #[error("the blank id {blank} is not one of {classes} classes")]
    BlankOutOfRange { blank: Label, classes: usize },
    #[error("frame {frame} has a score that is NaN or plus infinity")]
    BadScore { utterance: usize, frame: usize },
    #[error(
        "the joiner's logits for frame {frame} of utterance {utterance} are not finite numbers"
    )]
    BadLogits { utterance: usize, frame: usize },
    #[error(
        "the joiner has {found} outputs, but the token table has {classes} classes with the blank, \
         and there are {durations} durations"
    )]
    WrongJoiner { found: usize, classes: usize, durations: usize },
    #[error("row {row} of logprobs has a score that is NaN or plus infinity")]
    BadContextScore { row: usize },
    #[error("the graph has a cycle of epsilon arcs with a negative cost, so no path is the best")]
    GainingCycle,
    #[error("the beam is {0}, but it must be above 0")]
    BadBeam(f32),
    #[error("at least one state must be allowed to stay active")]
    NoActiveStates,
    #[error("{name} is {value}, but it must be {rule}")]
    BadOption { name: &'static str, value: f32, rule: &'static str },
    #[error(
        "the tokens can spell none of the model's words: no token has the {letter:?} of {}",
        Excerpt(word)
    )]
    NoSpellableWord { word: String, letter: char },
    #[error("the model is said to be over tokens or letters, but none of its words is one")]
    NoSharedToken,
    #[error("the token table has {0} classes, but an n-gram search takes at most 524,288")]
    TooManyClasses(usize),
    #[error(
        "this graph does not say which of its scores are the language model's, so its lattices \
         cannot be rescored; rebuild it with `ctcgraph hlg`, and keep all the files of its directory"
    )]
    NotRescorable,
    #[error(
        "a context must have at least one token, and {classes} to the power {context_len} must be from 1 to 2^64"
    )]
    BadContext { classes: usize, context_len: u32 },
    #[error("the lattice of {asked} frames was asked for, but only {decoded} have been decoded")]
    TooFewFrames { asked: usize, decoded: usize },
    #[error("a stream takes the frames of one utterance, but this chunk is a batch of {0}")]
    ChunkIsBatch(usize),
    #[error("segmentation takes the scores of one recording, but these are a batch of {0}")]
    RecordingIsBatch(usize),
    #[error("the lattice has too many word sequences at a beam of {beam}; narrow --lattice-beam")]
    WordGraphTooLarge { beam: f32 },
    #[error("a list of words replaces the vocabulary of a language model, but there is none")]
    WordsWithoutModel,
}

pub(super) fn check_pruning(beam: f32, max_active: usize) -> Result<(), DecodeError> {
    match max_active {
        _ if beam.is_nan() || beam <= 0.0 => Err(DecodeError::BadBeam(beam)),
        0 => Err(DecodeError::NoActiveStates),
        _ => Ok(()),
    }
}
