"""The transducer losses as modules with the signatures of NeMo's. They need no Numba."""

from __future__ import annotations

import random
from collections.abc import Sequence

import torch
from torch import Tensor

from . import _tdt
from ._grids import check_fastemit
from ._rnnt import rnnt_loss
from ._tensors import Lengths, as_tensor


class _Loss(torch.nn.Module):
    def __init__(
        self, blank: int, reduction: str | None, fastemit_lambda: float, clamp: float
    ) -> None:
        super().__init__()
        if reduction not in ("mean", "sum", "none", None):
            raise ValueError(
                f"reduction is {reduction!r}, but must be 'mean', 'sum', 'none' or None"
            )
        self.blank, self.reduction = blank, reduction
        self.fastemit_lambda, self.clamp = check_fastemit(fastemit_lambda), max(float(clamp), 0.0)

    def _rnnt(self, acts: Tensor, labels: Tensor, act_lens: Lengths, label_lens: Lengths) -> Tensor:
        options = self.blank, self.clamp, "none", True, self.fastemit_lambda
        return rnnt_loss(acts, labels, act_lens, label_lens, *options)

    def _reduced(self, losses: Tensor) -> Tensor:
        if self.reduction == "mean":
            return losses.mean(0, keepdim=True)
        return losses.sum(0, keepdim=True) if self.reduction == "sum" else losses


class RNNTLossNumba(_Loss):
    """`rnnt_loss`, in place of NeMo's module of this name. A sum or a mean has the shape [1], as there."""

    def __init__(
        self,
        blank: int = 0,
        reduction: str | None = "mean",
        fastemit_lambda: float = 0.0,
        clamp: float = -1,
    ) -> None:
        super().__init__(blank, reduction, fastemit_lambda, clamp)

    def forward(
        self, acts: Tensor, labels: Tensor, act_lens: Lengths, label_lens: Lengths
    ) -> Tensor:
        return self._reduced(self._rnnt(acts, labels, act_lens, label_lens))


class TDTLossNumba(_Loss):
    """`tdt_loss`, in place of NeMo's module of this name. The durations come last in each row of `acts`.

    "mean" is over the utterances. With the probability `omega`, a batch gets the RNN-T loss of its token logits
    instead. Python's `random` decides that.
    """

    def __init__(
        self,
        blank: int,
        durations: Sequence[int] | None = None,
        reduction: str | None = "mean",
        fastemit_lambda: float = 0.0,
        clamp: float = -1,
        sigma: float = 0.0,
        omega: float = 0.0,
    ) -> None:
        super().__init__(blank, reduction, fastemit_lambda, clamp)
        self.durations = [] if durations is None else list(durations)
        self.sigma, self.omega = float(sigma), omega

    def forward(
        self, acts: Tensor, labels: Tensor, act_lens: Lengths, label_lens: Lengths
    ) -> Tensor:
        if self.omega and random.random() < self.omega:
            tokens = acts[..., : acts.shape[-1] - len(self.durations)]
            return self._reduced(self._rnnt(tokens, labels, act_lens, label_lens))
        integers = as_tensor(labels), as_tensor(label_lens), as_tensor(act_lens)
        options = self.blank, self.durations, self.sigma, self.clamp, self.fastemit_lambda
        return self._reduced(_tdt.loss(acts, None, *integers, *options)[0])
