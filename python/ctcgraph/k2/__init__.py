"""The calls to k2 that CTC training and 1-best decoding make, with no k2 installed.

    from ctcgraph import k2

    k2.install()  # so that icefall's own `import k2` finds this module too

Losses are exact and no lattice is built. docs/migrating.md lists each difference.
"""

from typing import TYPE_CHECKING

import torch

from . import _install, _tensors, ragged, version
from ._compose import compose, connect
from ._dense import DenseFsaVec
from ._fsa import Fsa, to_str
from ._graphs import arc_sort, create_fsa_vec, ctc_graph, ctc_topo, invert, linear_fsa
from ._install import install
from ._lattice import intersect_dense, intersect_dense_pruned, shortest_path
from ._load import load
from ._loss import CtcLoss, ctc_loss
from .ragged import RaggedShape, RaggedTensor
from .symbol_table import SymbolTable

__all__ = [
    "CtcLoss",
    "DenseFsaVec",
    "Fsa",
    "RaggedShape",
    "RaggedTensor",
    "SymbolTable",
    "arc_sort",
    "compose",
    "connect",
    "create_fsa_vec",
    "ctc_graph",
    "ctc_loss",
    "ctc_topo",
    "install",
    "intersect_dense",
    "intersect_dense_pruned",
    "invert",
    "linear_fsa",
    "load",
    "ragged",
    "shortest_path",
    "to_str",
    "version",
    "with_cuda",
]

__version__ = version.__version__
# The package always has its kernels, so this depends on PyTorch alone.
with_cuda = torch.version.cuda is not None

_install.answer_pickles_unless_k2_does()

# Hidden from type checkers, so that they report a name that is not offered.
if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        _tensors.not_offered(f"k2.{name}")
