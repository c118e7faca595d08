"""Zipformer's activations. As in k2 the results are float32, unless the input is float64.

SwooshL is log(1 + exp(x - 4)) - 0.08 x - 0.035, and SwooshR log(1 + exp(x - 1)) - 0.08 x - 0.313261687.
"""

from __future__ import annotations

import torch
from torch import Tensor

from ctcgraph._native import swoosh
from ctcgraph.torch._operator import Gradient, Operator, Tensors
from ctcgraph.torch._tensors import REAL_TYPES, refuse_type


def _allocate(x: Tensor, is_left: bool, has_derivatives: bool, _: bool) -> Tensors:
    real = REAL_TYPES.get(x.dtype) or refuse_type("x", x)
    return x.new_empty(x.shape, dtype=real), x.new_empty(
        x.shape if has_derivatives else 0, dtype=real
    )


def _fill(outputs: Tensors, x: Tensor, is_left: bool, has_derivatives: bool, _: bool) -> None:
    written = outputs if has_derivatives else (outputs[0], None)
    swoosh(x, is_left, written, (None, None))


def _allocate_gradient(weights: Tensor, derivatives: Tensor, x: Tensor, *_: bool) -> Tensors:
    return (x.new_empty(x.shape),)


def _fill_gradient(
    outputs: Tensors, weights: Tensor, derivatives: Tensor, x: Tensor, is_left: bool, *_: bool
) -> None:
    """The derivative is computed again from the input, and so is exact."""
    swoosh(x, is_left, (None, None), (weights, outputs[0]))


_INPUTS = "Tensor x, bool is_left, bool has_derivatives, bool gradient"
_gradient = Operator(
    "swoosh_gradient",
    f"Tensor weights, Tensor derivatives, {_INPUTS}",
    _allocate_gradient,
    _fill_gradient,
)
_swoosh = Operator(
    "swoosh",
    _INPUTS,
    _allocate,
    _fill,
    Gradient(_gradient, outputs=1, inputs=1),
)


def _differentiable(x: Tensor, is_left: bool, dropout_prob: float) -> Tensor:
    y, _ = _swoosh(x, is_left, False)
    return torch.nn.functional.dropout(y, dropout_prob) if dropout_prob and x.requires_grad else y


def swoosh_l(x: Tensor, dropout_prob: float = 0.0) -> Tensor:
    """SwooshL, with dropout if `x` requires a gradient."""
    return _differentiable(x, True, dropout_prob)


def swoosh_r(x: Tensor, dropout_prob: float = 0.0) -> Tensor:
    """SwooshR, with dropout if `x` requires a gradient."""
    return _differentiable(x, False, dropout_prob)


def swoosh_l_forward(x: Tensor) -> Tensor:
    """SwooshL, with no gradient."""
    return _swoosh(x.detach(), True, False)[0]


def swoosh_r_forward(x: Tensor) -> Tensor:
    """SwooshR, with no gradient."""
    return _swoosh(x.detach(), False, False)[0]


def swoosh_l_forward_and_deriv(x: Tensor) -> tuple[Tensor, ...]:
    """SwooshL and its derivative, in one pass."""
    return _swoosh(x.detach(), True, True)


def swoosh_r_forward_and_deriv(x: Tensor) -> tuple[Tensor, ...]:
    """SwooshR and its derivative, in one pass."""
    return _swoosh(x.detach(), False, True)
