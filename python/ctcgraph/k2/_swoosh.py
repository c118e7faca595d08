"""Zipformer's activations. As in k2 the results are float32, unless the input is float64.

SwooshL is log(1 + exp(x - 4)) - 0.08 x - 0.035, and SwooshR log(1 + exp(x - 1)) - 0.08 x - 0.313261687.
"""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from ctcgraph.torch._tensors import dense, eager, kernels, real_type

_VALUES, _DERIVATIVES = 0, 1


@eager
def _compute(x: Tensor, is_left: bool, *wanted: int) -> list[Tensor]:
    inputs = dense("x", x.detach())
    outputs = {which: torch.empty_like(inputs, dtype=real_type(x)) for which in wanted}
    addresses = [
        outputs[each].data_ptr() if each in wanted else 0 for each in (_VALUES, _DERIVATIVES)
    ]
    kernels(inputs).swoosh(is_left, inputs.numel(), inputs.data_ptr(), addresses)
    return [output.to(x.device) for output in outputs.values()]


class _Swoosh(torch.autograd.Function):
    """The derivative is computed again from the input, and so is exact."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, is_left: bool) -> Tensor:
        ctx.is_left = is_left
        ctx.save_for_backward(x)
        return _compute(x, is_left, _VALUES)[0]

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, weights: Tensor) -> tuple[Tensor, None]:
        (x,) = ctx.saved_tensors
        return _compute(x, ctx.is_left, _DERIVATIVES)[0].mul_(weights).to(x.dtype), None


@eager
def _differentiable(x: Tensor, is_left: bool, dropout_prob: float) -> Tensor:
    y: Tensor = _Swoosh.apply(x, is_left)  # type: ignore[no-untyped-call]
    return torch.nn.functional.dropout(y, dropout_prob) if dropout_prob and x.requires_grad else y


def swoosh_l(x: Tensor, dropout_prob: float = 0.0) -> Tensor:
    """SwooshL, with dropout if `x` requires a gradient."""
    return _differentiable(x, True, dropout_prob)


def swoosh_r(x: Tensor, dropout_prob: float = 0.0) -> Tensor:
    """SwooshR, with dropout if `x` requires a gradient."""
    return _differentiable(x, False, dropout_prob)


def swoosh_l_forward(x: Tensor) -> Tensor:
    """SwooshL, with no gradient."""
    return _compute(x, True, _VALUES)[0]


def swoosh_r_forward(x: Tensor) -> Tensor:
    """SwooshR, with no gradient."""
    return _compute(x, False, _VALUES)[0]


def swoosh_l_forward_and_deriv(x: Tensor) -> tuple[Tensor, ...]:
    """SwooshL and its derivative, in one pass."""
    return tuple(_compute(x, True, _VALUES, _DERIVATIVES))


def swoosh_r_forward_and_deriv(x: Tensor) -> tuple[Tensor, ...]:
    """SwooshR and its derivative, in one pass."""
    return tuple(_compute(x, False, _VALUES, _DERIVATIVES))
