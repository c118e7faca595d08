use crate::{ErrorKind, Excerpt, Label};

/// What is wrong with a language model or a decoding graph.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages say it")]
pub enum GrammarError {
    #[error(
        "this is not an ARPA model: it has no \\data\\ line; `ctcgraph lm` makes a model of a text"
    )]
    NotArpa,
    #[error(
        "this is IRSTLM's iARPA, whose numbers are not those of a backoff model; convert it with \
         `compile-lm --text=yes`"
    )]
    Iarpa,
    #[error("this is IRSTLM's quantised qARPA; use the model as it was before quantize-lm")]
    Quantized,
    #[error("this is HTK's matrix bigram; write a backoff bigram with `HLStats -o`")]
    MatrixBigram,
    #[error("the file ends here, before its \\end\\ line: it is truncated")]
    Truncated,
    #[error("expected {expected}, found {}", Excerpt(found))]
    ArpaSyntax { expected: String, found: String },
    #[error("the header announces {announced} {order}-grams, but {found} come before this line")]
    WrongCount { order: usize, announced: u64, found: u64 },
    #[error("the model has no unigram <s> or !ENTER, so no sentence can start")]
    NoSentenceStart,
    #[error("the model has no </s> or !EXIT, so no sentence can end")]
    NoSentenceEnd,
    #[error(
        "none of the model's words has a pronunciation: the model has {}, and the lexicon has {}",
        Excerpt(model),
        Excerpt(lexicon)
    )]
    NoSharedWord { model: String, lexicon: String },
    #[error("no sentence of the model can be spelled, so the graph would be empty")]
    NoSentence,
    #[error("{} is not in the lexicon or the word table", Excerpt(.0))]
    UnknownWord(String),
    #[error(
        "{} is not in the lexicon or the word table; labels are read as ids only if --words or \
         --lang gives their table",
        Excerpt(.0)
    )]
    IdWithoutTable(String),
    #[error(
        "this binary grammar has no symbol table; give the table of its ids with --words or --lang"
    )]
    BinaryWithoutTable,
    #[error("{} has no pronunciation or is not in the word table, and --on-oov is error", Excerpt(.0))]
    OovWord(String),
    #[error(
        "the graph has another word table, and the {0} beside this one may depend on its ids; \
         keep them with --lang or --words, or write to another directory"
    )]
    TableInUse(&'static str),
    #[error("the word id {0} is not in the word table")]
    UnknownWordId(Label),
    #[error("the grammar has a cycle of epsilon arcs with a negative cost, so no path is the best")]
    GainingCycle,
    #[error("with this LM scale and word penalty, a score is not a finite number")]
    ScoreOverflow,
    #[error("the LM scale is {0}, but it must be a number that is not negative")]
    BadScale(f32),
    #[error("the weights of the models must not be negative, and one must be above 0")]
    BadWeights,
    #[error("the word penalty is {0}, but it must be a finite number")]
    BadPenalty(f32),
    #[error("give a lexicon, an ARPA model, a grammar or a word table: there are no words")]
    NoWords,
    #[error("the text has no words")]
    EmptyText,
    #[error(
        "{0} may not be in the text, since the start and the end of each sentence are added; remove it"
    )]
    MarkerInText(String),
    #[error(
        "no word of the text remains: each is too rare for --prune, not in --words, or cannot be spelled"
    )]
    NoWordRemains,
    #[error("the order is {order}, but it must be from 1 to {most}")]
    BadOrder { order: usize, most: usize },
    #[error(
        "--prune takes at most one count for each order, and none may be lower than the one before it"
    )]
    BadPruning,
    #[error("the weight is {0}, but it must be above 0 and below 1")]
    BadShare(f64),
    #[error(
        "this model was read from a stream, or is an ensemble, so its n-grams cannot be listed"
    )]
    NoListing,
    #[error("a KenLM binary cannot be written as an ARPA file; copy the file itself")]
    BinaryToArpa,
    #[error(transparent)]
    Kenlm(#[from] KenlmError),
}

impl From<KenlmError> for ErrorKind {
    fn from(cause: KenlmError) -> Self {
        Self::Grammar(cause.into())
    }
}

/// What is wrong with a KenLM binary.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages say it")]
pub enum KenlmError {
    #[error("this KenLM binary is truncated: it is shorter than its header says")]
    Truncated,
    #[error("this KenLM binary is incomplete: build_binary stopped before it had finished")]
    Unfinished,
    #[error(
        "this KenLM binary has a format version that is not supported; use its ARPA file, or \
         rebuild it with a current build_binary"
    )]
    Version,
    #[error("this KenLM binary was built on a big-endian or 32-bit machine; use its ARPA file")]
    OtherMachine,
    #[error(
        "this KenLM binary does not list its words; give them (--words, or unigrams in \
         pyctcdecode), or rebuild it without build_binary's -v"
    )]
    NoWords,
    #[error("this KenLM binary has been overwritten since it was opened; open it again")]
    Overwritten,
    #[error("this KenLM binary is damaged: {0} cannot be right")]
    Damaged(&'static str),
    #[error(
        "a KenLM binary of the probing kind, or from build_binary -v, stores only hashes, so its \
         n-grams cannot be listed, as a graph or an interpolation needs; use the ARPA file or a trie binary, or search \
         it with decode --lm"
    )]
    NotListable,
}
