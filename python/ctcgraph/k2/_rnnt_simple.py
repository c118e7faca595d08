"""The operators of the simple and smoothed losses: native steps around three matrix products."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from ctcgraph._native import Transducer
from ctcgraph.torch import _grids
from ctcgraph.torch._operator import Gradient, Operator, Tensors
from ctcgraph.torch._tensors import REAL_TYPES, refuse_type

_OPTIONS = (
    "int blank, float lm_only_scale, float am_only_scale, str rnnt_type, str reduction, "
    "float delay_penalty, bool return_grad, bool gradient"
)
_PROBABILITIES, _SCORES, _SHARES, _GRADIENT = 1, 2, 3, 4
_NONE = None, None


def _allocate(
    lm: Tensor,
    am: Tensor,
    symbols: Tensor,
    boundary: Tensor | None,
    blank: int,
    lm_only_scale: float,
    am_only_scale: float,
    rnnt_type: str,
    reduction: str,
    delay_penalty: float,
    return_grad: bool,
    gradient: bool,
) -> Tensors:
    real = REAL_TYPES.get(am.dtype) or refuse_type("am", am)
    if (REAL_TYPES.get(lm.dtype) or refuse_type("lm", lm)) != real:
        real = torch.float64
    if lm.dim() != 3 or am.dim() != 3 or lm.shape[::2] != am.shape[::2] or lm.shape[1] == 0:
        shapes = f"{list(lm.shape)} and {list(am.shape)}"
        raise ValueError(f"lm and am must be [B, S + 1, C] and [B, T, C], not {shapes}")
    if lm.device != am.device:
        raise ValueError(f"lm is on {lm.device}, but am is on {am.device}")
    (n, t, classes), u = am.shape, lm.shape[1] - 1
    _grids.check_integers(("boundary", boundary, [n, 4]), ("symbols", symbols, [n, u]))
    if not -classes <= blank < classes:
        raise ValueError(f"termination_symbol is {blank}, but there are {classes} classes")
    rows = u + 2 if am_only_scale else u + 1
    return (
        *_grids.new_outputs(am, real, (n, u, t), rnnt_type, reduction, return_grad or gradient),
        # The probabilities and the summaries of each side, the unigram, and the sums.
        am.new_empty((n, rows, classes), dtype=real),
        am.new_empty((n, rows, 2), dtype=real),
        am.new_empty((n, t, classes), dtype=real),
        am.new_empty((n, t, 2), dtype=real),
        am.new_empty(classes if am_only_scale else 0, dtype=real),
        am.new_empty((n, rows, t), dtype=real),
    )


def _fill(
    outputs: Tensors,
    lm: Tensor,
    am: Tensor,
    symbols: Tensor,
    boundary: Tensor | None,
    blank: int,
    lm_only_scale: float,
    am_only_scale: float,
    rnnt_type: str,
    reduction: str,
    delay_penalty: float,
    *others: bool,
) -> None:
    targets, lm_probs, lm_summaries, am_probs, am_summaries, unigram, sums = outputs[3:]
    (n, t, classes), real = am.shape, sums.dtype
    sizes, given = (
        ((n, lm.shape[1] - 1, t), rnnt_type, delay_penalty),
        (boundary, None, None, symbols, None),
    )
    terms = 0, classes, -1, reduction == _grids.SCORES
    grids, _ = _grids.checked(targets, sizes, given, *terms)
    lm, am = lm.to(real).contiguous(), am.to(real).contiguous()
    joiner = classes, blank % classes, lm_only_scale, am_only_scale
    sides = (lm, lm_probs, lm_summaries, None), (am, am_probs, am_summaries, None)
    grids.simple(_PROBABILITIES, real, joiner, sides, (unigram, None, *_NONE), _NONE)
    # Autocast leaves a product with `out` in its type.
    torch.bmm(lm_probs, am_probs.mT, out=sums)
    scores = _grids.new_scores(outputs, n, reduction)
    grids.simple(_SCORES, real, joiner, sides, (unigram, sums, *_NONE), scores)
    _grids.write_loss(grids, scores, outputs, reduction)


def _allocate_gradient(*arguments: Any) -> Tensors:
    lm, am = arguments[10:12]
    return lm.new_empty(lm.shape), am.new_empty(am.shape)


def _fill_gradient(
    outputs: Tensors, weights: Tensor, tokens: Tensor, blanks: Tensor, *saved: Any
) -> None:
    targets, lm_probs, lm_summaries, am_probs, am_summaries, unigram, sums, lm, am = saved[:9]
    blank, lm_only_scale, am_only_scale, rnnt_type, reduction, delay_penalty, *_ = saved[9:]
    (n, t, classes), real = am.shape, sums.dtype
    grids = Transducer(targets, (n, lm.shape[1] - 1, t), rnnt_type, delay_penalty)
    lm, am = lm.to(real).contiguous(), am.to(real).contiguous()
    # The outputs hold the products, unless they have another type or lack the unigram's row.
    of_lm, of_am = outputs
    if of_lm.dtype != real or am_only_scale:
        of_lm = torch.empty_like(lm_probs)
    if of_am.dtype != real:
        of_am = torch.empty_like(am_probs)
    joiner, shares = (
        (classes, blank % classes, lm_only_scale, am_only_scale),
        torch.empty_like(sums),
    )
    sides = (lm, lm_probs, lm_summaries, of_lm), (am, am_probs, am_summaries, of_am)
    tensors = unigram, sums, shares, torch.empty_like(unigram)
    job = real, joiner, sides, tensors, _NONE, _grids.of_arcs(weights, tokens, blanks, reduction)
    grids.simple(_SHARES, *job)
    torch.bmm(shares, am_probs, out=of_lm)
    torch.bmm(shares.mT, lm_probs, out=of_am)
    grids.simple(_GRADIENT, *job)
    for out, found in zip(outputs, (of_lm, of_am)):
        if found is not out:
            out.copy_(found[:, : out.shape[1]])


_SAVED = ", ".join(f"Tensor saved{number}" for number in range(12))
_gradient = Operator("simple_gradient", f"{_SAVED}, {_OPTIONS}", _allocate_gradient, _fill_gradient)
_SCHEMA = f"Tensor lm, Tensor am, Tensor symbols, Tensor? boundary, {_OPTIONS}"
loss = Operator("simple_loss", _SCHEMA, _allocate, _fill, Gradient(_gradient, outputs=1, inputs=2))
scores = Operator(
    "simple_scores", _SCHEMA, _allocate, _fill, Gradient(_gradient, outputs=3, inputs=2)
)
