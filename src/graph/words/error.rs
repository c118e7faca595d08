use crate::{Excerpt, Label, StateId};

/// Why words cannot be spelled, or a lang directory made.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages say it")]
pub enum WordsError {
    #[error("target {target} holds the word id {word}, which has no pronunciation")]
    NoPronunciation { target: usize, word: Label },
    #[error("this is not L as icefall or ctcgraph builds it: state {state} {problem}")]
    NotLexicon { state: StateId, problem: &'static str },
    #[error("name the model's units with --tokens, --bpe or --lang")]
    NoUnits,
    #[error("{option} {rule}")]
    Misplaced { option: &'static str, rule: &'static str },
    #[error(
        "L.fst.txt was not made from this file, as they differ on {}; run `ctcgraph lang` again",
        Excerpt(word)
    )]
    StaleLexicon { word: String },
}
