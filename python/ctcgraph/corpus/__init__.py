"""Transcripts, features and labels, as HTK, Kaldi, CNTK, TNet, lhotse, NeMo and WeNet store them.

`read_options` are those of the command line: `encoding`, `level`, `keys` and `scp_dialect`.
Files are written atomically.
"""

from .batches import Batch, Corpus, Oov, Problem, check, oov
from .features import Features, Header, splice, write_htk, write_kaldi
from .labels import MlfEntry, MlfIndex, MlfLabel, Redirection, read_mlf, read_transcripts, write_mlf
from .readers import ClassVocabulary, CntkReader, CntkSequence, TNetReader, TNetUtterance

__all__ = [
    "Batch",
    "ClassVocabulary",
    "CntkReader",
    "CntkSequence",
    "Corpus",
    "Features",
    "Header",
    "MlfEntry",
    "MlfIndex",
    "MlfLabel",
    "Oov",
    "Problem",
    "Redirection",
    "TNetReader",
    "TNetUtterance",
    "check",
    "oov",
    "read_mlf",
    "read_transcripts",
    "splice",
    "write_htk",
    "write_kaldi",
    "write_mlf",
]
