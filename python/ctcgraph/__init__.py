"""Batched CTC graphs for speech recognition, on CPU and CUDA, without k2 or OpenFst.

>>> import ctcgraph, numpy
>>> tokenizer = ctcgraph.Tokenizer(ctcgraph.SymbolTable(["<blk>", "a", "b"]))
>>> graphs = ctcgraph.ctc_graphs(tokenizer.encode(["abb", "ba"]))
>>> loss, gradient = ctcgraph.loss(graphs, numpy.zeros((2, 4, 3)), [4, 2], logits=True)
>>> numpy.exp(loss).round().tolist()
[81.0, 9.0]

The package builds weighted finite-state transducers (WFSTs) for connectionist temporal
classification (CTC). On them it computes losses by forward-backward, forced alignments with word
timestamps by the Viterbi algorithm, and transcripts by beam search. It needs only NumPy.
`ctcgraph.torch` has the losses for PyTorch, and `ctcgraph.audio` runs a model on audio files.
"""

from . import corpus
from ._native import (
    EPSILON,
    WILDCARD,
    Alignment,
    Decoder,
    DecodingGraph,
    Fsa,
    FsaVec,
    GraphCompiler,
    Lattice,
    Lexicon,
    LmDecoder,
    MmiCompiler,
    NgramLm,
    SentencePiece,
    Stream,
    SymbolTable,
    TokenIds,
    Tokenizer,
    Vocabulary,
    __version__,
    ctc_graphs,
    ctc_topo,
    devices,
    empty_cache,
    get_num_threads,
    hlg,
    set_num_threads,
)
from .corpus import Batch, Corpus
from .errors import (
    CorpusError,
    CudaError,
    DataError,
    DataWarning,
    Error,
    ExistingFileError,
    FileError,
    FormatError,
    GraphError,
    MissingFileError,
    ScoreError,
    TextError,
)
from .results import Hypothesis, Segment, TokenSpan, WordErrors, WordSpan
from .scoring import (
    align,
    decode,
    decode_greedy,
    lattices,
    loss,
    rnnt_loss,
    transcribe,
    word_errors,
)
from .segmentation import align_text, segment, write_segments

__all__ = [
    "EPSILON",
    "WILDCARD",
    "Alignment",
    "Batch",
    "Corpus",
    "CorpusError",
    "CudaError",
    "DataError",
    "DataWarning",
    "Decoder",
    "DecodingGraph",
    "Error",
    "ExistingFileError",
    "FileError",
    "FormatError",
    "Fsa",
    "FsaVec",
    "GraphCompiler",
    "GraphError",
    "Hypothesis",
    "Lattice",
    "Lexicon",
    "LmDecoder",
    "MissingFileError",
    "MmiCompiler",
    "NgramLm",
    "ScoreError",
    "Segment",
    "SentencePiece",
    "Stream",
    "SymbolTable",
    "TextError",
    "TokenIds",
    "TokenSpan",
    "Tokenizer",
    "Vocabulary",
    "WordErrors",
    "WordSpan",
    "__version__",
    "align",
    "align_text",
    "corpus",
    "ctc_graphs",
    "ctc_topo",
    "decode",
    "decode_greedy",
    "devices",
    "empty_cache",
    "get_num_threads",
    "hlg",
    "lattices",
    "loss",
    "rnnt_loss",
    "segment",
    "set_num_threads",
    "transcribe",
    "word_errors",
    "write_segments",
]
