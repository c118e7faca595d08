//! Batched connectionist temporal classification (CTC) graphs for speech recognition, on CPU and
//! CUDA, without k2 or OpenFst.
//!
//! The graphs are weighted finite-state transducers (WFSTs). The crate compiles them from
//! transcripts, lexicons and backoff n-gram models. On them it computes the CTC and LF-MMI losses
//! by forward-backward, forced alignments with word timestamps by the Viterbi algorithm, and
//! transcripts by beam search.
//!
//! ```
//! use ctcgraph::{Device, SymbolTable, Tokenizer, TokenizerOptions, Topology, ctc_graphs};
//!
//! let table = SymbolTable::from_symbols(["<blk>", "<unk>", "a", "b"])?; // or `read("tokens.txt")`
//! let tokenizer = Tokenizer::new(table, &TokenizerOptions::default())?;
//! let (ids, unknowns) = tokenizer.encode(&["abb", "ba"])?;
//! let graphs = ctc_graphs(&ids, Topology::Standard, Device::Cpu)?;
//! assert!(unknowns.is_empty());
//! assert_eq!((graphs.len(), graphs.get(0)?.num_states()), (2, 7));
//! # Ok::<(), ctcgraph::Error>(())
//! ```
//!
//! # Conventions
//! State 0 is the start state, and any state may have a final score. Scores are natural logs, and
//! higher is better. The blank is an ordinary token with any id, and is distinct from [`EPSILON`].
//! The conventions of k2 and OpenFst exist only in [`formats`].
//!
//! [`algo`] has the WFST operations, [`corpus`] reads transcripts and features, and [`pipeline`]
//! combines the parts into complete jobs.

// Some jobs serve only the command line.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

pub mod algo;
#[cfg(feature = "cli")]
pub mod cli;
pub mod corpus;
mod cuda;
mod error;
pub mod formats;
mod fsa;
mod graph;
#[doc(hidden)]
pub mod k2;
mod lang;
mod lm;
#[doc(hidden)]
pub mod memory;
mod metrics;
pub mod pipeline;
mod score;
mod search;
mod simd;
mod text;
#[doc(hidden)]
pub mod threads;

pub use ctcgraph_lexicon::{
    Case, DelimiterAt, Encoding, Error as LexiconError, ErrorKind as TextError, GuessedPieces,
    Input, Label, Lexicon, LexiconFormat, LexiconOptions, MAX_ID, ModelUnits, NormalForm, OnOov,
    Place, Pronunciation, Punctuation, SentencePiece, Silence, Spelling, SymbolTable, TextStyle,
    TokenIds, Tokenizer, TokenizerOptions, Unit, Unknown, Unknowns, Vocabulary, WILDCARD,
    Whitespace, Word, WordFault, WordList, WordMark, WordProblem, WordProblems,
};
use ctcgraph_lexicon::{Excerpt, LineReader};
#[doc(hidden)]
pub use ctcgraph_lexicon::{MAX_UNPACK_RATIO, SPARE_UNPACK_BYTES};
/// The version of rustfst that [`Fsa::to_rustfst`] and [`Fsa::from_rustfst`] use.
pub use rustfst;

pub use cuda::{CudaError, Device, GpuInfo, gpus};
pub use error::{Error, ErrorKind, Result};
pub use fsa::{
    Arc, EPSILON, Fsa, FsaBuilder, FsaError, FsaVec, NOT_FINAL, Part, Ragged, Side, StateId,
    Topology,
};
pub use graph::{
    GraphCompiler, HlgOptions, MmiCompiler, WordsError, ctc_graphs, ctc_topo, hlg, lexicon_fsa,
    lexicon_fsa_disambig, vocabulary_from_fsa, word_graphs,
};
pub use lm::{
    ArpaOptions, DropCause, Dropped, EstimateOptions, Grammar, GrammarError, KenlmError, LmText,
    LmWarning, NgramLm, Perplexity, WordScore,
};
pub use metrics::{Compare, ErrorRate, ErrorReport, ErrorUnit, MetricsWarning, WordErrors};
#[doc(hidden)]
pub use score::kernels;
pub use score::{
    AlignOptions, Alignment, ArcCounts, Criterion, CudaAligner, CudaEmissions, CudaStep, Durations,
    Emissions, HalfPrecision, Integers, Layout, Loss, LossOptions, Reduction, RnntLoss,
    RnntOptions, ScoreError, TokenSpan, WordSpan, align, arc_counts, loss, posteriors, rnnt_loss,
    tdt_loss,
};
pub use search::{
    DecodeError, DecodeOptions, DecodedWord, Decoder, Hotword, Hypothesis, Lattice, LatticeArc,
    LmDecoder, LmOptions, LmStream, LmUnit, LmVocabulary, ModelOutput, SearchWarning, Segment,
    SegmentOptions, Segmentation, Stream, decode, decode_greedy, lattices, segment, segment_text,
};
pub use search::{
    JoinerInput, Prediction, TransducerDecoder, TransducerNetwork, TransducerSteps,
    TransducerStream,
};
#[doc(hidden)]
pub use search::{ModelKind, WordScorer};
pub use simd::float::Float;
#[doc(hidden)]
pub use text::{Cue, WordSample};
pub use text::{Prose, Readings, Split};

/// Runs the manual's examples.
#[cfg(doctest)]
#[doc = include_str!("../docs/algorithms.md")]
#[doc = include_str!("../docs/training.md")]
#[doc = include_str!("../docs/lexicons.md")]
#[doc = include_str!("../docs/rust.md")]
struct Manual;
