use crate::{Excerpt, Label, StateId};

/// Why a word graph, a lexicon transducer or a lang directory cannot be built.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages say it")]
pub enum WordsError {
    #[error("target {target} holds the word id {word}, which has no pronunciation")]
    NoPronunciation { target: usize, word: Label },
    #[error("this is not L as icefall or ctcgraph builds it: state {state} {problem}")]
    NotLexicon { state: StateId, problem: &'static str },
    #[error("the token model has the label {0}, which the token table lacks")]
    UnlistedToken(Label),
    #[error("the token model accepts nothing, as no path leads from its start to a final state")]
    EmptyModel,
    #[error(
        "LF-MMI needs a model over tokens, and this one has other words; estimate it with --lm-unit token"
    )]
    NotOverTokens,
    #[error(
        "this model would give P more than {0} arcs, which is the limit; take a lower order, or prune it"
    )]
    TokenModelTooLarge(usize),
    #[error("state {0} of the token model lies on a cycle of ε arcs with a positive score")]
    GainingCycle(StateId),
    #[error(
        "the silence {} is not in the lexicon, but {} is; name it with --silence, or use \
         --silence none",
        Excerpt(named),
        Excerpt(listed)
    )]
    SilenceCase { named: String, listed: String },
    #[error(
        "a lang directory needs the blank at the id 0, where this model has {}; use the model \
         itself, with --bpe",
        Excerpt(.0)
    )]
    BlankNotFirst(String),
    #[error("none of the words can be spelled{0}")]
    NothingSpelled(String),
    #[error("name the model's units with --tokens, --bpe or --lang")]
    NoUnits,
    #[error(
        "this is not an L that torch.save has written as a zip archive, so its optional silence is \
         unknown; run `ctcgraph lang`, or give --tokens, --lexicon and --silence"
    )]
    UnreadableSavedL,
    #[error("{option} {rule}")]
    Misplaced { option: &'static str, rule: &'static str },
    #[error(
        "L.fst.txt was not made from this file, as they differ on {}; run `ctcgraph lang` again",
        Excerpt(word)
    )]
    StaleLexicon { word: String },
}
