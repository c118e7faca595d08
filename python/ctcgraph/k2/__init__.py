"""k2's graph operations, CTC, LF-MMI and transducer losses, decoding and rescoring, with no k2 installed.

    from ctcgraph import k2

    k2.install()  # so that icefall's own `import k2` finds this module too

Or edit nothing, and run `python -m ctcgraph.k2 train.py`.

Losses are exact, and build no lattice. docs/migrating.md lists each difference.
"""

from typing import TYPE_CHECKING

import torch

from . import _install, _tensors, ragged, version
from ._batches import cat, create_fsa_vec, index_fsa, index_select
from ._compose import compose, intersect, intersect_device
from ._decoding import (
    get_aux_labels,
    get_lattice,
    levenshtein_alignment,
    levenshtein_graph,
    one_best_decoding,
    prune_on_arc_post,
    random_paths,
)
from ._dense import DenseFsaVec
from ._drawing import to_dot
from ._fsa import Fsa, to_str
from ._graphs import (
    ctc_graph,
    ctc_topo,
    linear_fsa,
    linear_fsa_with_self_loops,
    linear_fst,
    linear_fst_with_self_loops,
)
from ._install import install
from ._lattice import intersect_dense, intersect_dense_pruned, shortest_path
from ._load import load
from ._loss import CtcLoss, ctc_loss
from ._operations import (
    DeterminizeWeightPushingType,
    add_epsilon_self_loops,
    arc_sort,
    closure,
    connect,
    determinize,
    expand_ragged_attributes,
    invert,
    remove_epsilon,
    remove_epsilon_and_add_self_loops,
    remove_epsilon_self_loops,
    reverse,
    top_sort,
    union,
)
from ._rnnt_decoding import (
    RnntDecodingConfig,
    RnntDecodingStream,
    RnntDecodingStreams,
    trivial_graph,
)
from ._rnnt_logprobs import (
    get_rnnt_logprobs,
    get_rnnt_logprobs_joint,
    get_rnnt_logprobs_pruned,
    get_rnnt_logprobs_smoothed,
)
from ._rnnt_loss import rnnt_loss, rnnt_loss_pruned, rnnt_loss_simple, rnnt_loss_smoothed
from ._rnnt_pruning import do_rnnt_pruning, get_rnnt_prune_ranges
from ._rnnt_recursion import mutual_information_recursion
from ._swoosh import (
    swoosh_l,
    swoosh_l_forward,
    swoosh_l_forward_and_deriv,
    swoosh_r,
    swoosh_r_forward,
    swoosh_r_forward_and_deriv,
)
from .ragged import RaggedShape, RaggedTensor
from .symbol_table import SymbolTable

__all__ = [
    "CtcLoss",
    "DenseFsaVec",
    "DeterminizeWeightPushingType",
    "Fsa",
    "RaggedShape",
    "RaggedTensor",
    "RnntDecodingConfig",
    "RnntDecodingStream",
    "RnntDecodingStreams",
    "SymbolTable",
    "add_epsilon_self_loops",
    "arc_sort",
    "cat",
    "closure",
    "compose",
    "connect",
    "create_fsa_vec",
    "ctc_graph",
    "ctc_loss",
    "ctc_topo",
    "determinize",
    "do_rnnt_pruning",
    "expand_ragged_attributes",
    "get_aux_labels",
    "get_lattice",
    "get_rnnt_logprobs",
    "get_rnnt_logprobs_joint",
    "get_rnnt_logprobs_pruned",
    "get_rnnt_logprobs_smoothed",
    "get_rnnt_prune_ranges",
    "index_fsa",
    "index_select",
    "install",
    "intersect",
    "intersect_dense",
    "intersect_dense_pruned",
    "intersect_device",
    "invert",
    "levenshtein_alignment",
    "levenshtein_graph",
    "linear_fsa",
    "linear_fsa_with_self_loops",
    "linear_fst",
    "linear_fst_with_self_loops",
    "load",
    "mutual_information_recursion",
    "one_best_decoding",
    "prune_on_arc_post",
    "ragged",
    "random_paths",
    "remove_epsilon",
    "remove_epsilon_and_add_self_loops",
    "remove_epsilon_self_loops",
    "reverse",
    "rnnt_loss",
    "rnnt_loss_pruned",
    "rnnt_loss_simple",
    "rnnt_loss_smoothed",
    "shortest_path",
    "swoosh_l",
    "swoosh_l_forward",
    "swoosh_l_forward_and_deriv",
    "swoosh_r",
    "swoosh_r_forward",
    "swoosh_r_forward_and_deriv",
    "to_dot",
    "to_str",
    "top_sort",
    "trivial_graph",
    "union",
    "version",
    "with_cuda",
]

__version__ = version.__version__
__dev_version__ = __version__  # NeMo reads this one.
# The package always has its kernels, so this depends on PyTorch alone.
with_cuda = torch.version.cuda is not None

_install.answer_pickles_unless_k2_does()

# Hidden from type checkers, so that they report a name that is not offered.
if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        _tensors.not_offered(f"k2.{name}")
