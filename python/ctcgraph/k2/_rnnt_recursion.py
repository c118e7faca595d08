"""The forward-backward algorithm over transducer grids whose scores are given."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from ctcgraph.torch import _grids
from ctcgraph.torch._operator import Gradient, Operator, Tensors
from ctcgraph.torch._tensors import REAL_TYPES, refuse_type


def mutual_information_recursion(
    px: Tensor, py: Tensor, boundary: Tensor | None = None, return_grad: bool = False
) -> Tensor | tuple[Tensor, _grids.Arcs]:
    """The log of the sum over each grid's paths. `return_grad` adds the posteriors of the arcs."""
    totals, tokens, blanks = _totals(px, py, boundary, return_grad)
    return (totals, (tokens, blanks)) if return_grad else totals


def grids_of(
    px: Tensor, py: Tensor, boundary: Tensor | None
) -> tuple[torch.dtype, tuple[tuple[int, int, int], str, float]]:
    """The type in which the arcs are computed with, and the sizes and the type of their grids."""
    real = REAL_TYPES.get(py.dtype) or refuse_type("py", py)
    if px.dtype not in REAL_TYPES:
        refuse_type("px", px)
    if px.device != py.device:
        raise ValueError(f"px is on {px.device}, but py is on {py.device}")
    if px.dim() == py.dim() == 3:
        n, nodes, t = py.shape
        if px.shape in ((n, nodes - 1, t + 1), (n, nodes - 1, t)):
            _grids.check_integers(("boundary", boundary, [n, 4]))
            return real, ((n, nodes - 1, t), "regular" if px.shape[2] > t else "modified", 0.0)
    shapes = f"{list(px.shape)} and {list(py.shape)}"
    raise ValueError(f"px must be [B, S, T + 1] or [B, S, T] and py [B, S + 1, T], not {shapes}")


def _allocate(
    px: Tensor, py: Tensor, boundary: Tensor | None, return_grad: bool, gradient: bool
) -> Tensors:
    real, (sizes, rnnt_type, _) = grids_of(px, py, boundary)
    return _grids.new_outputs(py, real, sizes, rnnt_type, "none", return_grad or gradient)[:3]


def _fill(outputs: Tensors, px: Tensor, py: Tensor, boundary: Tensor | None, *others: bool) -> None:
    (totals, tokens, blanks), (real, sizes) = outputs, grids_of(px, py, boundary)
    targets, given = _grids.new_targets(py, sizes[0]), (boundary, None, None, None, None)
    grids, _ = _grids.checked(targets, sizes, given, 0, 1, -1, False)
    scores = px.to(real), py.to(real)
    grids.recursion(real, scores, totals, (tokens, blanks) if len(tokens) else (None, None), 1.0)


def _allocate_gradient(*arguments: Any) -> Tensors:
    return tuple(each.new_empty(each.shape) for each in arguments[1:3])


def _fill_gradient(outputs: Tensors, weights: Tensor, *saved: Any) -> None:
    for out, posteriors in zip(outputs, saved):
        torch.mul(posteriors, weights[:, None, None], out=out)


_OPTIONS = "bool return_grad, bool gradient"
_SAVED = "Tensor weights, Tensor tokens, Tensor blanks"
_gradient = Operator(
    "recursion_gradient", f"{_SAVED}, {_OPTIONS}", _allocate_gradient, _fill_gradient
)
_SCHEMA = f"Tensor px, Tensor py, Tensor? boundary, {_OPTIONS}"
_totals = Operator("recursion", _SCHEMA, _allocate, _fill, Gradient(_gradient, outputs=1, inputs=0))
