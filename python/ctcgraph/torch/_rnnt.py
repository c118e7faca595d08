"""The transducer loss, with torchaudio's interface."""

from __future__ import annotations

from importlib import import_module
from importlib.util import find_spec

import torch
from torch import Tensor

from . import _joiner
from ._grids import check_fastemit
from ._tensors import Lengths, as_tensor


def rnnt_loss(
    logits: Tensor,
    targets: Tensor,
    logit_lengths: Lengths,
    target_lengths: Lengths,
    blank: int = -1,
    clamp: float = -1,
    reduction: str = "mean",
    fused_log_softmax: bool = True,
    fastemit_lambda: float = 0.0,
) -> Tensor:
    """The exact transducer (RNN-T) loss, in place of `torchaudio.functional.rnnt_loss`.

    `logits` are [N, T, U + 1, V] and `targets` [N, U]. The default `blank` is the last class. A `clamp`
    above 0 limits each element of an utterance's gradient. Without `fused_log_softmax`, `logits` are
    log-probabilities. If they are contiguous, the gradient is the only tensor of their size that is made.
    An utterance with no path has the loss +inf and a zero gradient.

    `fastemit_lambda` makes a streaming model emit earlier (arXiv 2010.11148). As in NeMo, the loss and the
    gradient through each token's probability are multiplied by 1 + `fastemit_lambda`.
    """
    lengths = as_tensor(target_lengths), as_tensor(logit_lengths)
    options = blank, "softmax" if fused_log_softmax else "none", "regular", reduction, 0.0, clamp
    fastemit = check_fastemit(fastemit_lambda)
    return _joiner.loss(logits, as_tensor(targets), None, None, *lengths, *options, fastemit)[0]


class RNNTLoss(torch.nn.Module):
    """`rnnt_loss` as a module, in place of `torchaudio.transforms.RNNTLoss`."""

    # A module that was pickled without it finds it here.
    fastemit_lambda = 0.0

    def __init__(
        self,
        blank: int = -1,
        clamp: float = -1.0,
        reduction: str = "mean",
        fused_log_softmax: bool = True,
        fastemit_lambda: float = 0.0,
    ) -> None:
        super().__init__()
        self.blank = blank
        self.clamp = clamp
        self.reduction = reduction
        self.fused_log_softmax = fused_log_softmax
        self.fastemit_lambda = fastemit_lambda

    def __prepare_scriptable__(self) -> torch.nn.Module:
        """TorchScript runs no Python, so it gets torchaudio's loss."""
        if find_spec("torchaudio") is None or self.fastemit_lambda:
            raise TypeError(
                "TorchScript can compile RNNTLoss only with torchaudio and without FastEmit; use torch.compile"
            )
        options = self.blank, self.clamp, self.reduction, self.fused_log_softmax
        theirs: torch.nn.Module = import_module("torchaudio.transforms").RNNTLoss(*options)
        return theirs

    def forward(
        self, logits: Tensor, targets: Tensor, logit_lengths: Lengths, target_lengths: Lengths
    ) -> Tensor:
        options = self.blank, self.clamp, self.reduction, self.fused_log_softmax
        return rnnt_loss(
            logits, targets, logit_lengths, target_lengths, *options, self.fastemit_lambda
        )
