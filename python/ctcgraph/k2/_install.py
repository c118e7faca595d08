"""Answering to k2's names."""

from __future__ import annotations

import os
import sys
from importlib.machinery import ModuleSpec
from importlib.util import find_spec, module_from_spec

import torch

import ctcgraph.torch

from . import ragged, symbol_table, version

# The launcher sets this variable for the processes that it starts.
TORCH_LOSSES = "CTCGRAPH_TORCH_LOSSES"


def install() -> None:
    """Makes `import k2` give this module, even if k2 is installed. Call it before importing icefall.

    It holds for this process and its forks. A spawned process runs the main script's imports
    again, so that is the place for it.
    """
    package = sys.modules[__name__.rpartition(".")[0]]
    if sys.modules.get("k2") not in (None, package):
        raise RuntimeError("k2 has been imported already: call ctcgraph.k2.install() before that")
    sys.modules["k2"] = package
    for module in (ragged, symbol_table, version):
        sys.modules["k2." + module.__name__.rpartition(".")[2]] = module
    _answer_pickles()


def install_for_launcher() -> None:
    install()
    if os.environ.get(TORCH_LOSSES):
        ctcgraph.torch.install()


def answer_pickles_unless_k2_does() -> None:
    """An HLG.pt names k2's extension module, which `torch.load` must then find."""
    if "_k2" not in sys.modules and find_spec("_k2") is None:
        _answer_pickles()


def _answer_pickles() -> None:
    extension = module_from_spec(ModuleSpec("_k2", None, is_package=True))
    vars(extension)["ragged"] = ragged
    sys.modules.update({"_k2": extension, ragged.STORED_MODULE: ragged})
    # From PyTorch 2.6 on, `torch.load` by default takes only the classes that it was told of.
    if hasattr(torch.serialization, "add_safe_globals"):
        torch.serialization.add_safe_globals([ragged.RaggedTensor])
