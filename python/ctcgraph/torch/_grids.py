"""What the transducer operators share: the T by U grids of a batch, and its checked integers.

Arcs are laid out as in k2: tokens are `px`, [N, U, T + 1] or [N, U, T], and blanks `py`, [N, U + 1, T].
The outputs of each loss start with the loss, a value for each arc, and the checked integers. Under the
reduction `SCORES` there is no loss, and those values are the arcs' scores in place of their posteriors.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, Optional

import torch
from torch import Tensor

from .._native import BOUNDARY_WORDS, Transducer
from ._operator import Tensors
from ._tensors import is_on_gpu, upload

Arcs = tuple[Tensor, Tensor]
# The boundary, or else the numbers of symbols and of frames, and then the symbols and the ranges.
Integers = Sequence[Optional[Tensor]]
# The durations, sigma, and their logits, gradient and workspace.
Tdt = tuple[Sequence[int], float, tuple[Tensor, Tensor, Tensor]]

SCORES = "scores of the arcs"
_READ_IN_PLACE = torch.int32, torch.int64


def check_integers(*named: tuple[str, Tensor | None, Sequence[int]]) -> None:
    """Checks the type and the shape of each tensor that is given."""
    for name, values, shape in named:
        if values is None and name not in ("symbols", "targets"):
            continue
        if not isinstance(values, Tensor):
            raise TypeError(f"{name} must be a tensor, not {type(values).__name__}")
        if (values.is_floating_point() or values.dtype == torch.bool) and values.numel():
            raise TypeError(f"{name} must be integers, not {values.dtype}")
        if values.shape != tuple(shape):
            raise ValueError(f"{name} must have the shape {list(shape)}, not {list(values.shape)}")


def new_outputs(
    like: Tensor,
    real: torch.dtype,
    sizes: Sequence[int],
    rnnt_type: str,
    reduction: str,
    has_arcs: bool,
) -> Tensors:
    if reduction not in ("none", "mean", "sum", SCORES):
        raise ValueError(f"reduction is {reduction!r}, but must be 'none', 'mean' or 'sum'")
    n, u, t = sizes
    rows = n if has_arcs or reduction == SCORES else 0
    return (
        like.new_empty({"none": [n], SCORES: [0]}.get(reduction, []), dtype=real),
        like.new_empty((rows, u, t + 1 if rnnt_type == "regular" else t), dtype=real),
        like.new_empty((rows, u + 1, t), dtype=real),
        new_targets(like, sizes),
    )


def new_targets(like: Tensor, sizes: Sequence[int]) -> Tensor:
    n, u, t = sizes
    return like.new_empty(n * (BOUNDARY_WORDS + u + t), dtype=torch.int32)


def checked(
    targets: Tensor,
    grids: tuple[Sequence[int], str, float],
    given: Integers,
    *terms: Any,
) -> tuple[Transducer, int | None]:
    """Writes `targets`, and gives the grids with the least width of their ranges.

    It waits for a GPU only if that holds an integer tensor that has not been checked as it is now, and
    never while a CUDA graph is captured. Bad input then gives NaN, and the width is None.
    """
    grid, placed = Transducer(targets, *grids), list(given)
    is_on_host = targets.device.type != "cpu"
    for each in given:
        is_on_host = is_on_host and (each is None or each.device.type == "cpu")
    if is_on_host:
        on_host = torch.empty_like(targets, device="cpu")
        _, least_width = checked(on_host, grids, given, *terms)
        upload(on_host, targets.device, out=targets)
        return grid, least_width
    for at, each in enumerate(given):
        if each is not None and (each.device != targets.device or each.dtype not in _READ_IN_PLACE):
            placed[at] = upload(each.long(), targets.device)
    return grid, grid.check(given, placed, *terms)


def new_scores(outputs: Tensors, utterances: int, reduction: str) -> Arcs:
    """Where the scores of the arcs go."""
    _, tokens, blanks, *_ = outputs
    if reduction == SCORES:
        return tokens, blanks
    return tokens.new_empty(utterances, *tokens.shape[1:]), blanks.new_empty(
        utterances, *blanks.shape[1:]
    )


def write_loss(
    grids: Transducer,
    scores: Arcs,
    outputs: Tensors,
    reduction: str,
    fastemit: float = 0.0,
    tdt: Tdt | None = None,
) -> None:
    """Runs forward-backward, and writes the loss and any posteriors."""
    if reduction == SCORES:
        return
    loss, tokens, blanks, *_ = outputs
    losses = loss if reduction == "none" else loss.new_empty(len(scores[0]))
    posteriors = (tokens, blanks) if len(tokens) else (None, None)
    grids.recursion(loss.dtype, scores, losses, posteriors, -1 - fastemit, tdt)
    if reduction != "none":
        (torch.sum if reduction == "sum" else torch.mean)(losses, 0, out=loss)


def tdt(durations: Sequence[int], sigma: float, logits: Tensor, gradient: Tensor) -> Tdt:
    """`logits` are those of the durations. Only a GPU needs a workspace."""
    nodes = logits.shape[:-1].numel() * is_on_gpu(logits)
    workspace = gradient.new_empty(2 * nodes * (1 + len(durations)))
    return durations, sigma, (logits.to(gradient.dtype), gradient, workspace)


def check_fastemit(fastemit: float) -> float:
    if not 0 <= fastemit < math.inf:
        raise ValueError(f"fastemit_lambda is {fastemit}, but must be a number from 0 up")
    return float(fastemit)


def of_arcs(
    weights: Tensor, tokens: Tensor, blanks: Tensor, reduction: str, fastemit: float = 0.0
) -> tuple[Arcs, Tensor | None, int, float, float]:
    """The gradient of the arcs' scores, from that of the loss and the posteriors, or as it is given."""
    if reduction == SCORES:
        return (tokens, blanks), None, 0, 1.0, 0.0
    scale = -1 / max(len(tokens), 1) if reduction == "mean" else -1.0
    return (tokens, blanks), weights, weights.dim(), scale, fastemit
