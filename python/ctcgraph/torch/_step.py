"""The forward and the backward pass of a loss, on the device of the scores."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.utils.dlpack import from_dlpack

from .._native import Criterion, FsaVec, Scores
from ..scoring import is_time_first
from ._tensors import Lengths, as_tensor, new_bytes, on_host, real_type, token_ids, unchecked, view


class Options(NamedTuple):
    logits: bool
    validate: bool
    gradient: bool
    reduction: str = "none"
    zero_infinity: bool = False


class Step:
    """One loss of `readable` scores, whose workspace on a GPU is a tensor that the caller keeps."""

    def __init__(
        self,
        scores: Tensor,
        supervision: Any,
        lengths: Lengths | int | None,
        options: Options,
    ) -> None:
        self._lengths: NDArray[Any] | None = None
        unchecked_lengths = None
        logits, validate, gradient, reduction, zero_infinity = options
        if lengths is not None and validate:
            self._lengths = on_host(lengths)[0].ravel()
        elif lengths is not None:
            unchecked_lengths = unchecked(lengths, scores)
        self._criterion = Criterion(
            supervision, logits, gradient, validate, unchecked_lengths, reduction, zero_infinity
        )
        self._reduction = reduction

    @classmethod
    def of_graphs(
        cls, scores: Tensor, graphs: FsaVec, lengths: Lengths | None, options: Options
    ) -> Step:
        return cls(scores, graphs, lengths, options)

    @classmethod
    def of_targets(
        cls,
        scores: Tensor,
        targets: Tensor,
        input_lengths: Lengths | int,
        target_lengths: Lengths | int,
        blank: int,
        options: Options,
    ) -> Step:
        if options.validate:
            ids, counts, frames = on_host(targets, target_lengths, input_lengths)
            return cls(scores, token_ids(ids, counts, blank), frames, options)
        targets = as_tensor(targets)
        if targets.dim() not in (1, 2):
            raise ValueError(f"targets must have one axis or two, not {list(targets.shape)}")
        if targets.is_floating_point():  # PyTorch takes these too.
            targets = targets.masked_fill(targets % 1 != 0, -1).long()
        width = targets.shape[1] if targets.dim() == 2 else None
        flat, lengths = (unchecked(each, scores) for each in (targets, target_lengths))
        return cls(scores, (flat, width, lengths, blank), input_lengths, options)

    def forward(self, scores: Tensor) -> tuple[Tensor, Tensor | None]:
        """Gives the losses and the workspace."""
        native = view(scores, self._lengths)
        if isinstance(native, Scores):
            self._loss = native.loss(self._criterion)
            values = self._loss.values.astype(np.float32 if scores.element_size() < 8 else float)
            return from_dlpack(values.reshape(loss_shape(scores, self._reduction))), None
        self._plan = native.plan(self._criterion)
        losses = new_losses(scores, self._reduction)
        workspace = new_bytes(scores, self._plan.workspace_bytes)
        native.forward(self._plan, workspace, losses)
        return losses, workspace

    def backward(
        self, scores: Tensor, workspace: Tensor | None, weights: Tensor, time_first: bool
    ) -> Tensor:
        """Gives the gradient of the weighted sum of the losses."""
        native = view(scores, self._lengths)
        if isinstance(native, Scores):
            flat = from_dlpack(native.gradient(self._loss, weights.reshape(-1), time_first))
            return as_gradient(flat, scores, time_first)
        assert workspace is not None
        flat = scores.new_empty(scores.numel())
        native.backward(self._plan, workspace, weights.resolve_neg(), time_first, flat)
        return as_gradient(flat, scores, time_first)

    def losses(self, scores: Tensor) -> Tensor:
        """Gives losses that autograd can differentiate."""
        losses: Tensor = _Differentiable.apply(scores, self)  # type: ignore[no-untyped-call]
        return losses


class _Differentiable(torch.autograd.Function):
    """Forward keeps only the posteriors. Backward writes the scaled gradient in one pass."""

    @staticmethod
    def forward(ctx: Any, scores: Tensor, step: Step) -> Tensor:
        losses, workspace = step.forward(scores)
        ctx.step = step
        ctx.save_for_backward(scores, workspace)
        return losses

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, weights: Tensor) -> tuple[Tensor, None]:
        scores, workspace = ctx.saved_tensors
        # With the layout of the input, `.grad` adopts the gradient without copying it.
        time_first = is_time_first(scores.stride())
        return ctx.step.backward(scores, workspace, weights, time_first), None


def loss_shape(scores: Tensor, reduction: str) -> tuple[int, ...]:
    return (scores.shape[0],) if reduction == "none" else ()


def new_losses(scores: Tensor, reduction: str) -> Tensor:
    return scores.new_empty(loss_shape(scores, reduction), dtype=real_type(scores))


def as_gradient(flat: Tensor, scores: Tensor, time_first: bool) -> Tensor:
    n, t, v = scores.shape
    return flat.view(t, n, v).transpose(0, 1) if time_first else flat.view(n, t, v)
