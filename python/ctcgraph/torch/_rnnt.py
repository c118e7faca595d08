"""The transducer loss, with torchaudio's interface."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from ._grids import Joiner, Normalization, Sizes, forward_backward, integers
from ._tensors import Lengths, dense, eager


def reduced(losses: Tensor, reduction: str | None) -> Tensor:
    if reduction not in ("none", "mean", "sum"):
        raise ValueError(f"reduction is {reduction!r}, but must be 'none', 'mean' or 'sum'")
    return losses if reduction == "none" else losses.mean() if reduction == "mean" else losses.sum()


def dense_logits(logits: Tensor) -> Tensor:
    scores = dense("logits", logits)
    if scores.dim() != 4 or scores.shape[2] == 0:
        axes = "utterances, frames, symbols + 1, classes"
        raise ValueError(f"logits must have the shape [{axes}], not {list(scores.shape)}")
    return scores


@eager
def rnnt_loss(
    logits: Tensor,
    targets: Tensor,
    logit_lengths: Lengths,
    target_lengths: Lengths,
    blank: int = -1,
    clamp: float = -1,
    reduction: str = "mean",
    fused_log_softmax: bool = True,
) -> Tensor:
    """The exact transducer (RNN-T) loss, in place of `torchaudio.functional.rnnt_loss`.

    `logits` are [N, T, U + 1, V] and `targets` [N, U]. The default `blank` is the last class. A `clamp`
    above 0 limits each element of an utterance's gradient. Without `fused_log_softmax`, `logits` are
    log-probabilities. If they are contiguous, the gradient is the only tensor of their size that is made.
    An utterance with no path has the loss +inf and a zero gradient.
    """
    scores = dense_logits(logits)
    n, t, width, _ = scores.shape
    boundaries = scores.new_zeros(n, 4, dtype=torch.int64)
    boundaries[:, 2] = integers("target_lengths", target_lengths, (n,), scores)
    boundaries[:, 3] = integers("logit_lengths", logit_lengths, (n,), scores)
    symbols = integers("targets", targets, (n, width - 1), scores)
    normalization: Normalization = "softmax" if fused_log_softmax else "none"
    sizes = Sizes(n, width - 1, t, is_regular=True)
    joiner = Joiner(scores, sizes, boundaries, symbols, None, blank, normalization, False)
    needs_gradient = scores.requires_grad and torch.is_grad_enabled()
    losses: Tensor = _Losses.apply(scores, joiner, clamp, needs_gradient)  # type: ignore[no-untyped-call]
    return reduced(losses, reduction).to(logits.device)


class _Losses(torch.autograd.Function):
    """Forward keeps only the posteriors. Backward writes the scaled gradient in one pass."""

    @staticmethod
    def forward(ctx: Any, logits: Tensor, joiner: Joiner, clamp: float, gradient: bool) -> Tensor:
        scores, summaries = joiner.score(logits)
        totals, posteriors = forward_backward(joiner.sizes, joiner.boundaries, scores, gradient)
        ctx.joiner, ctx.clamp = joiner, clamp
        ctx.save_for_backward(logits, summaries, *posteriors or ())
        return 0 - totals

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, weights: Tensor) -> tuple[Tensor | None, ...]:
        logits, summaries, *posteriors = ctx.saved_tensors
        gradient = ctx.joiner.gradient(logits, summaries, posteriors, -weights, ctx.clamp)
        return gradient, None, None, None


class RNNTLoss(torch.nn.Module):
    """`rnnt_loss` as a module, in place of `torchaudio.transforms.RNNTLoss`."""

    def __init__(
        self,
        blank: int = -1,
        clamp: float = -1.0,
        reduction: str = "mean",
        fused_log_softmax: bool = True,
    ) -> None:
        super().__init__()
        self.blank = blank
        self.clamp = clamp
        self.reduction = reduction
        self.fused_log_softmax = fused_log_softmax

    def forward(
        self, logits: Tensor, targets: Tensor, logit_lengths: Lengths, target_lengths: Lengths
    ) -> Tensor:
        options = self.blank, self.clamp, self.reduction, self.fused_log_softmax
        return rnnt_loss(logits, targets, logit_lengths, target_lengths, *options)
