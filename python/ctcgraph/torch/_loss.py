"""Differentiable losses."""

from __future__ import annotations

import math
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.utils.dlpack import from_dlpack

from .._native import Fsa, FsaVec, Scores, ctc_graphs
from ..scoring import as_batch, is_time_first
from ._tensors import Lengths, as_lengths, eager, readable, token_ids, view


class _GraphLoss(torch.autograd.Function):
    """Forward keeps the posteriors alone. Backward writes the scaled gradient, once."""

    @staticmethod
    def forward(
        ctx: Any, scores: Tensor, graphs: FsaVec, lengths: Any, logits: bool, gradient: bool
    ) -> Tensor:
        ctx.save_for_backward(scores)
        ctx.lengths = lengths
        native = view(scores, lengths)
        if isinstance(native, Scores):
            ctx.loss = native.loss(graphs, logits, gradient)
            return from_dlpack(ctx.loss.values).to(scores.dtype)
        values = scores.new_empty(len(scores))
        ctx.loss = native.loss(graphs, logits, gradient, values.data_ptr())
        return values

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, weights: Tensor) -> tuple[Tensor | None, ...]:
        (scores,) = ctx.saved_tensors
        native = view(scores, ctx.lengths)
        # With the layout of the input, `.grad` takes the gradient over in place of copying it.
        time_first = is_time_first(scores.stride())
        if isinstance(native, Scores):
            flat = from_dlpack(native.gradient(ctx.loss, weights, time_first))
        else:
            flat, weights = scores.new_empty(scores.numel()), weights.contiguous()
            native.write_gradient(ctx.loss, weights.data_ptr(), time_first, flat.data_ptr())
        n, t, v = scores.shape
        gradient = flat.view(t, n, v).transpose(0, 1) if time_first else flat.view(n, t, v)
        return gradient, None, None, None, None


@eager
def graph_loss(
    graphs: FsaVec | Fsa, log_probs: Tensor, lengths: Lengths | None = None, *, logits: bool = False
) -> Tensor:
    """The exact loss of each utterance, [N], for `log_probs` of shape [N, T, V].

    There is a graph for each utterance, or one for all. `logits` applies a log-softmax first, at
    far less than its usual cost. The gradient is the true one, whether or not the scores are
    normalised. An utterance with no path has the loss +inf and a zero gradient.
    """
    scores = readable(log_probs)
    lengths = None if lengths is None else as_lengths(lengths)
    gradient = scores.requires_grad and torch.is_grad_enabled()
    arguments = scores, as_batch(graphs), lengths, logits, gradient
    losses: Tensor = _GraphLoss.apply(*arguments)  # type: ignore[no-untyped-call]
    return losses.to(log_probs.device)


def mmi_loss(
    numerators: FsaVec,
    denominator: FsaVec | Fsa,
    log_probs: Tensor,
    lengths: Lengths | None = None,
    *,
    den_scale: float = 1.0,
    logits: bool = False,
) -> Tensor:
    """The LF-MMI loss of each utterance, [N], for the graphs of an `MmiCompiler`.

    It is the `graph_loss` of the numerator, less `den_scale` times that of the denominator. An
    utterance whose numerator has no path has the loss +inf and a zero gradient.
    """
    scores = readable(log_probs)
    numerator = graph_loss(numerators, scores, lengths, logits=logits)
    losses = numerator - den_scale * graph_loss(denominator, scores, lengths, logits=logits)
    return losses.masked_fill(numerator == math.inf, math.inf).to(log_probs.device)


@eager
def ctc_loss(
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: Lengths | int,
    target_lengths: Lengths | int,
    blank: int = 0,
    reduction: str = "mean",
    zero_infinity: bool = False,
    *,
    logits: bool = False,
) -> Tensor:
    """`torch.nn.functional.ctc_loss`, for `log_probs` of shape [T, N, V] or [T, V].

    The gradient is the true one, so it equals PyTorch's once it has passed through a log-softmax,
    which `logits` fuses. An utterance with no path has a zero gradient, where PyTorch has NaN.
    """
    if reduction not in ("none", "mean", "sum"):
        raise ValueError(f"reduction is {reduction!r}, not one of none, mean, sum")
    if log_probs.dim() not in (2, 3):
        raise ValueError(f"log_probs must be [T, N, V] or [T, V], not {list(log_probs.shape)}")
    is_batch = log_probs.dim() == 3
    scores = log_probs.transpose(0, 1) if is_batch else log_probs.unsqueeze(0)
    ids = token_ids(targets, as_lengths(target_lengths), blank)
    if len(ids) != len(scores):
        raise ValueError(f"there are {len(ids)} targets for {len(scores)} utterances")
    losses = graph_loss(ctc_graphs(ids), scores, as_lengths(input_lengths), logits=logits)
    if zero_infinity:
        losses = losses.masked_fill(losses == math.inf, 0.0)
    if reduction == "mean":
        return (losses / from_dlpack(ids.lengths.clip(min=1)).to(losses)).mean()
    return losses if is_batch and reduction == "none" else losses.sum()


class CTCLoss(torch.nn.Module):
    """`torch.nn.CTCLoss`, through `ctc_loss`."""

    def __init__(
        self,
        blank: int = 0,
        reduction: str = "mean",
        zero_infinity: bool = False,
        *,
        logits: bool = False,
    ) -> None:
        super().__init__()
        self.blank = blank
        self.reduction = reduction
        self.zero_infinity = zero_infinity
        self.logits = logits

    def forward(
        self,
        log_probs: Tensor,
        targets: Tensor,
        input_lengths: Lengths | int,
        target_lengths: Lengths | int,
    ) -> Tensor:
        options = self.blank, self.reduction, self.zero_infinity
        arguments = log_probs, targets, input_lengths, target_lengths, *options
        return ctc_loss(*arguments, logits=self.logits)
