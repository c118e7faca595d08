"""Differentiable losses."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .._arrays import refuse_tracing
from .._native import Fsa, FsaVec
from ..scoring import as_batch, is_time_first
from ._operator import HAS_CUSTOM_OPS
from ._step import Options, Step
from ._tensors import Function, Lengths, as_tensor, eager, is_tracing, readable

if HAS_CUSTOM_OPS:
    from . import _loss_operators as _operators


def _traceable(function: Function) -> Function:
    return function if HAS_CUSTOM_OPS else eager(function)


def _is_traced() -> bool:
    return HAS_CUSTOM_OPS and (torch.compiler.is_compiling() or is_tracing())


def _needs_gradient(scores: Tensor) -> bool:
    # A trace may later be run with gradients.
    return (scores.requires_grad and torch.is_grad_enabled()) or is_tracing()


@eager
def _losses(plan: Callable[..., Step], scores: Tensor, *arguments: Any) -> Tensor:
    refuse_tracing("a loss, before PyTorch 2.4")
    return plan(scores, *arguments).losses(scores)


@_traceable
def graph_loss(
    graphs: FsaVec | Fsa,
    log_probs: Tensor,
    lengths: Lengths | None = None,
    *,
    logits: bool = False,
    validate: bool = True,
) -> Tensor:
    """The exact loss of each utterance, [N], for `log_probs` of shape [N, T, V].

    There is a graph for each utterance, or one for all. `logits` applies a fused log-softmax first,
    which is much cheaper than a separate one. The gradient is the true one, whether or not the
    scores are normalised. An utterance with no path has the loss +inf and a zero gradient.

    With `validate=False`, an invalid length or label gives its utterance a NaN loss instead of an
    error. The host then need not wait for a GPU, and a CUDA graph can capture the step.
    """
    scores, batch = readable(log_probs), as_batch(graphs)
    options = Options(logits, validate, _needs_gradient(scores))
    if _is_traced():
        inputs = (
            torch.as_tensor(batch._handle, device="cpu"),
            None if lengths is None else as_tensor(lengths),
        )
        losses, _ = _operators.graph_loss(scores, is_time_first(scores.stride()), *inputs, *options)
    else:
        losses = _losses(Step.of_graphs, scores, batch, lengths, options)
    return losses.to(log_probs.device)


def mmi_loss(
    numerators: FsaVec,
    denominator: FsaVec | Fsa,
    log_probs: Tensor,
    lengths: Lengths | None = None,
    *,
    den_scale: float = 1.0,
    logits: bool = False,
    validate: bool = True,
) -> Tensor:
    """The LF-MMI loss of each utterance, [N], for the graphs of an `MmiCompiler`.

    It is the `graph_loss` of the numerator, minus `den_scale` times that of the denominator. An
    utterance whose numerator has no path has the loss +inf and a zero gradient.
    """
    scores = readable(log_probs)
    # The two gradients nearly cancel, so they are not rounded to 16 bits first.
    scores = scores if scores.dtype == torch.float64 else scores.float()
    numerator = graph_loss(numerators, scores, lengths, logits=logits, validate=validate)
    competing = graph_loss(denominator, scores, lengths, logits=logits, validate=validate)
    losses = numerator - den_scale * competing
    has_no_path = (numerator == math.inf) & ~competing.isnan()
    return losses.masked_fill(has_no_path, math.inf).to(log_probs.device)


@_traceable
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
    validate: bool = True,
) -> Tensor:
    """`torch.nn.functional.ctc_loss`, for `log_probs` of shape [T, N, V] or [T, V].

    The gradient is the true one, so it equals PyTorch's once it has passed through a log-softmax,
    which `logits` fuses. An utterance with no path has a zero gradient, where PyTorch has NaN.

    With `validate=False`, targets and lengths are read on their own device, and an invalid one
    gives its utterance a NaN loss. The host then never waits for a GPU, and a CUDA graph can
    capture the step.
    """
    if reduction not in ("none", "mean", "sum"):
        raise ValueError(f"reduction is {reduction!r}, not one of none, mean, sum")
    if log_probs.dim() == 3:
        scores = readable(log_probs.transpose(0, 1))
    elif log_probs.dim() == 2:
        scores, reduction = readable(log_probs[None]), "mean" if reduction == "mean" else "sum"
    else:
        raise ValueError(f"log_probs must be [T, N, V] or [T, V], not {list(log_probs.shape)}")
    if blank < 0:
        raise ValueError(f"blank is {blank}, but it must be the index of a class")
    options = Options(logits, validate, _needs_gradient(scores), reduction, zero_infinity)
    inputs = targets, input_lengths, target_lengths
    if _is_traced():
        time_first, tensors = is_time_first(scores.stride()), map(as_tensor, inputs)
        losses, _ = _operators.ctc_loss(scores, time_first, *tensors, blank, *options)
    else:
        losses = _losses(Step.of_targets, scores, *inputs, blank, options)
    return losses.to(log_probs.device)


class CTCLoss(torch.nn.Module):
    """`torch.nn.CTCLoss`, through `ctc_loss`."""

    validate = True  # For a module that was pickled without it.

    def __init__(
        self,
        blank: int = 0,
        reduction: str = "mean",
        zero_infinity: bool = False,
        *,
        logits: bool = False,
        validate: bool = True,
    ) -> None:
        super().__init__()
        self.blank = blank
        self.reduction = reduction
        self.zero_infinity = zero_infinity
        self.logits = logits
        self.validate = validate

    def __prepare_scriptable__(self) -> torch.nn.CTCLoss:
        """TorchScript runs no Python, so it gets PyTorch's loss."""
        if self.logits:
            raise TypeError("TorchScript cannot compile CTCLoss(logits=True); use torch.compile")
        return torch.nn.CTCLoss(self.blank, self.reduction, self.zero_infinity)

    def forward(
        self,
        log_probs: Tensor,
        targets: Tensor,
        input_lengths: Lengths | int,
        target_lengths: Lengths | int,
    ) -> Tensor:
        options = self.blank, self.reduction, self.zero_infinity
        arguments = log_probs, targets, input_lengths, target_lengths, *options
        return ctc_loss(*arguments, logits=self.logits, validate=self.validate)
