"""Answering to the names of the speech losses of PyTorch, torchaudio and Transformers."""

from __future__ import annotations

import sys
from contextlib import suppress
from importlib import import_module
from types import ModuleType
from typing import Any

from ._align import forced_align
from ._loss import ctc_loss
from ._rnnt import rnnt_loss
from ._tdt import tdt_loss, transformers_rnnt_loss

_REPLACEMENTS: dict[str, dict[str, object]] = {
    "torch.nn.functional": {"ctc_loss": ctc_loss},
    "torchaudio.functional": {"rnnt_loss": rnnt_loss, "forced_align": forced_align},
    "transformers.loss.loss_rnnt": {"rnnt_loss": transformers_rnnt_loss},
    "transformers.loss.loss_tdt": {"tdt_loss": tdt_loss},
}


def install() -> None:
    """Makes PyTorch's `ctc_loss`, torchaudio's `rnnt_loss` and `forced_align`, and Transformers' RNN-T and TDT losses run ours.

    That includes the modules `CTCLoss` and `RNNTLoss`, and code that has imported those names already.
    It holds for this process and its forks. TorchScript still compiles the originals.
    """
    for home, functions in _REPLACEMENTS.items():
        # A package may be missing or old, or built for another PyTorch.
        with suppress(ImportError, OSError):
            module = import_module(home)
            for name, ours in functions.items():
                _replace(module, name, ours)


def _replace(home: ModuleType, name: str, ours: Any) -> None:
    theirs = getattr(home, name, None)
    if theirs is ours:
        return
    setattr(home, name, ours)
    if theirs is None:  # Later versions of torchaudio may drop it.
        return
    ours.__prepare_scriptable__ = lambda: theirs
    for module in list(sys.modules.values()):
        # `getattr` would wake lazy modules.
        if (
            isinstance(module, ModuleType)
            and object.__getattribute__(module, "__dict__").get(name) is theirs
        ):
            setattr(module, name, ours)
