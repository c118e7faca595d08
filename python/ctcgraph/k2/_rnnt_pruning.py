"""The pruning between k2's simple loss and its full one."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from ctcgraph._native import Transducer, pick_rows
from ctcgraph.errors import _warn
from ctcgraph.torch import _grids
from ctcgraph.torch._operator import Gradient, Operator, Tensors, runs_directly
from ctcgraph.torch._tensors import REAL_TYPES, is_tracing, new_large, refuse_type, upload

from ._rnnt_recursion import grids_of


class _TooNarrow(ValueError):
    """The ranges of a compiled or traced call cannot be widened, since their shape is fixed."""

    def __init__(self, s_range: int, needed: int) -> None:
        super().__init__(
            f"s_range is {s_range}, but some utterance has a path only from {needed} on"
        )
        self.needed = needed


def get_rnnt_prune_ranges(
    px_grad: Tensor, py_grad: Tensor, boundary: Tensor, s_range: int
) -> Tensor:
    """For each frame, the `s_range` consecutive nodes that keep most of the posterior: [B, T, s_range].

    They always leave a path. `s_range` is at most S + 1, and is widened with a warning if a regular
    transducer could not otherwise fit its symbols into its frames. In compiled code that is an error.
    """
    arguments = px_grad, py_grad, boundary
    try:
        return _ranges(*arguments, s_range)[0]
    except _TooNarrow as narrow:
        _warn(
            f"s_range is widened from {s_range} to {narrow.needed}, or some utterance would have no path"
        )
        return _ranges(*arguments, narrow.needed)[0]


def _allocate_ranges(
    px_grad: Tensor, py_grad: Tensor, boundary: Tensor | None, s_range: int
) -> Tensors:
    _, ((n, u, t), *_) = grids_of(px_grad, py_grad, boundary)
    if s_range < 1:
        raise ValueError(f"s_range is {s_range}, but it must be at least 1")
    return (py_grad.new_empty((n, t, min(s_range, u + 1)), dtype=torch.int64),)


def _fill_ranges(
    outputs: Tensors, px_grad: Tensor, py_grad: Tensor, boundary: Tensor | None, s_range: int
) -> None:
    (ranges,), (n, u, columns) = outputs, px_grad.shape
    (_, t, width), real = ranges.shape, REAL_TYPES[py_grad.dtype]
    sizes = (n, u, t), "regular" if columns > t else "modified", 0.0
    targets, given = _grids.new_targets(ranges, sizes[0]), (boundary, None, None, None, None)
    grids, needed = _grids.checked(targets, sizes, given, 0, 1, -1, False)
    if needed is not None and width < needed:
        raise _TooNarrow(s_range, needed)
    grids.write_ranges(
        real, (px_grad.to(real), py_grad.to(real)), width, ranges, needed is not None
    )


_ranges = Operator(
    "prune_ranges",
    "Tensor px_grad, Tensor py_grad, Tensor? boundary, int s_range",
    _allocate_ranges,
    _fill_ranges,
)


def do_rnnt_pruning(am: Tensor, lm: Tensor, ranges: Tensor) -> tuple[Tensor, Tensor]:
    """The joiner's two inputs for each node in `ranges`, [B, T, s_range, dim]. The first is a view."""
    if am.dim() != 3 or lm.dim() != 3 or ranges.dim() != 3:
        raise ValueError(
            "am, lm and ranges must be [B, T, dim], [B, S + 1, dim] and [B, T, s_range]"
        )
    if not is_tracing() and am.shape[:2] != ranges.shape[:2]:
        shapes = f"{list(ranges.shape)}, but am has {list(am.shape)}"
        raise ValueError(f"ranges must have a row for each frame, and has the shape {shapes}")
    if not runs_directly(lm):
        return am[:, :, None].expand(-1, -1, ranges.shape[2], -1), _picks(lm, ranges)[0]
    both: tuple[Tensor, Tensor] = _Pruning.apply(am, lm, ranges)  # type: ignore[no-untyped-call]
    return both


class _Pruning(torch.autograd.Function):
    """Both results as one node. A recorded operator may not return a view of its input."""

    @staticmethod
    def forward(ctx: Any, am: Tensor, lm: Tensor, ranges: Tensor) -> tuple[Tensor, Tensor]:
        repeated = am[:, :, None].expand(-1, -1, ranges.shape[2], -1)
        (picked,) = outputs = _allocate_picks(lm, ranges, False)
        _fill_picks(outputs, lm, ranges, False)
        ctx.save_for_backward(lm, ranges)
        ctx.set_materialize_grads(False)
        return repeated, picked

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, of_am: Tensor | None, of_lm: Tensor | None) -> tuple[Tensor | None, ...]:
        needs_am, needs_lm, _ = ctx.needs_input_grad
        return (
            of_am.sum(2) if needs_am and of_am is not None else None,
            _sums.run(of_lm, *ctx.saved_tensors, True)[0]
            if needs_lm and of_lm is not None
            else None,
            None,
        )


def _allocate_picks(lm: Tensor, ranges: Tensor, _: bool) -> Tensors:
    if lm.dtype not in REAL_TYPES:
        refuse_type("lm", lm)
    if lm.shape[1] == 0:
        raise ValueError("lm must have at least one row for each utterance")
    _grids.check_integers(("ranges", ranges, [lm.shape[0], *ranges.shape[1:]]))
    return (new_large(lm, (*ranges.shape, lm.shape[2])),)


def _fill_picks(outputs: Tensors, lm: Tensor, ranges: Tensor, _: bool) -> None:
    (n, t, width), nodes = ranges.shape, upload(ranges.long(), lm.device)
    targets = _grids.new_targets(lm, sizes := (n, lm.shape[1] - 1, t))
    Transducer(targets, sizes, "regular", 0.0).check_picks(ranges, nodes, width)
    pick_rows(lm, nodes, t * width, outputs[0], False)


def _allocate_sums(weights: Tensor, lm: Tensor, *_: Any) -> Tensors:
    return (lm.new_empty(lm.shape),)


def _fill_sums(
    outputs: Tensors, weights: Tensor, lm: Tensor, ranges: Tensor, gradient: bool
) -> None:
    _, t, width = ranges.shape
    pick_rows(outputs[0], upload(ranges.long(), lm.device), t * width, weights, True)


_PICKS = "Tensor lm, Tensor ranges, bool gradient"
_sums = Operator("sum_picks", f"Tensor weights, {_PICKS}", _allocate_sums, _fill_sums)
_picks = Operator(
    "pick_rows", _PICKS, _allocate_picks, _fill_picks, Gradient(_sums, outputs=1, inputs=2)
)
