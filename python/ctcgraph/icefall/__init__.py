"""icefall's lexicon and training graph compilers, with its arguments, attributes and results.

The graphs are those of `ctcgraph.k2`. docs/migrating.md lists each difference.
"""

from ._lexicon import Lexicon, UniqLexicon, save_lexicon_graphs
from ._tokens import BpeCtcTrainingGraphCompiler, CharCtcTrainingGraphCompiler
from ._words import CtcTrainingGraphCompiler, MmiTrainingGraphCompiler

__all__ = [
    "BpeCtcTrainingGraphCompiler",
    "CharCtcTrainingGraphCompiler",
    "CtcTrainingGraphCompiler",
    "Lexicon",
    "MmiTrainingGraphCompiler",
    "UniqLexicon",
    "save_lexicon_graphs",
]
