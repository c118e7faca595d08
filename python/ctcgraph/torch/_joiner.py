"""The operators on a joiner's logits, [N, T, width, V], whose log-softmax is fused."""

from __future__ import annotations

from typing import Any

from torch import Tensor

from .._native import Transducer
from . import _grids
from ._operator import Gradient, Operator, Tensors
from ._tensors import REAL_TYPES, new_large, refuse_type

_INPUTS = (
    "Tensor logits, Tensor symbols, Tensor? ranges, Tensor? boundary, Tensor? symbol_counts, "
    "Tensor? frame_counts"
)
_OPTIONS = (
    "int blank, str normalization, str rnnt_type, str reduction, float delay_penalty, float clamp, "
    "float fastemit, bool gradient"
)


def allocate(
    logits: Tensor,
    symbols: Tensor,
    ranges: Tensor | None,
    boundary: Tensor | None,
    symbol_counts: Tensor | None,
    frame_counts: Tensor | None,
    blank: int,
    normalization: str,
    rnnt_type: str,
    reduction: str,
    *options: Any,
) -> Tensors:
    real = REAL_TYPES.get(logits.dtype) or refuse_type("logits", logits)
    if logits.dim() != 4 or logits.shape[2] == 0:
        axes = "utterances, frames, symbols + 1, classes"
        raise ValueError(f"logits must have the shape [{axes}], not {list(logits.shape)}")
    n, t, width, classes = logits.shape
    if not -classes <= blank < classes:
        raise ValueError(f"logits of shape {list(logits.shape)} have no blank {blank}")
    if normalization == "hat" and blank != 0:
        raise ValueError(f"termination_symbol is {blank}, but the HAT loss needs it to be 0")
    u = width - 1 if ranges is None or not getattr(symbols, "ndim", 0) else symbols.shape[-1]
    _grids.check_integers(
        ("target_lengths", symbol_counts, [n]),
        ("logit_lengths", frame_counts, [n]),
        ("symbols" if symbol_counts is None else "targets", symbols, [n, u]),
        ("ranges", ranges, [n, t, width]),
        ("boundary", boundary, [n, 4]),
    )
    outputs = _grids.new_outputs(logits, real, (n, u, t), rnnt_type, reduction, options[-1])
    return *outputs, logits.new_empty((n, t, width, 4), dtype=real)


def fill(
    outputs: Tensors,
    logits: Tensor,
    symbols: Tensor,
    ranges: Tensor | None,
    boundary: Tensor | None,
    symbol_counts: Tensor | None,
    frame_counts: Tensor | None,
    blank: int,
    normalization: str,
    rnnt_type: str,
    reduction: str,
    delay_penalty: float,
    clamp: float,
    fastemit: float,
    _: bool,
    tdt: _grids.Tdt | None = None,
) -> None:
    (n, t, width, classes), (targets, summaries) = logits.shape, outputs[3:]
    sizes = (n, symbols.shape[1], t), rnnt_type, delay_penalty
    given = boundary, symbol_counts, frame_counts, symbols, ranges
    # Lengths come with torchaudio's interface. k2 lets a target hold the blank.
    forbidden = -1 if symbol_counts is None else blank % classes
    terms = width, classes, forbidden, reduction == _grids.SCORES
    grids = _grids.checked(targets, sizes, given, *terms)[0]
    scores = _grids.new_scores(outputs, n, reduction)
    joiner = width, classes, blank % classes, normalization
    grids.joiner(logits.dtype, joiner, logits, summaries, scores=scores)
    _grids.write_loss(grids, scores, outputs, reduction, fastemit, tdt)


def _allocate_gradient(*arguments: Any) -> Tensors:
    logits = arguments[5]
    return (new_large(logits, logits.shape),)


def fill_gradient(
    outputs: Tensors,
    weights: Tensor,
    tokens: Tensor,
    blanks: Tensor,
    targets: Tensor,
    summaries: Tensor,
    logits: Tensor,
    blank: int,
    normalization: str,
    rnnt_type: str,
    reduction: str,
    delay_penalty: float,
    clamp: float,
    fastemit: float,
    _: bool,
) -> None:
    n, t, width, classes = logits.shape
    grids = Transducer(targets, (n, tokens.shape[1], t), rnnt_type, delay_penalty)
    joiner = width, classes, blank % classes, normalization
    of_arcs = _grids.of_arcs(weights, tokens, blanks, reduction, fastemit)
    grids.joiner(
        logits.dtype, joiner, logits, summaries, of_arcs=of_arcs, gradient=outputs[0], clamp=clamp
    )


_SAVED = (
    "Tensor weights, Tensor tokens, Tensor blanks, Tensor targets, Tensor summaries, Tensor logits"
)
_gradient = Operator("rnnt_gradient", f"{_SAVED}, {_OPTIONS}", _allocate_gradient, fill_gradient)
_SCHEMA = f"{_INPUTS}, {_OPTIONS}"
# Forward keeps only the posteriors. Backward writes the scaled gradient in one pass.
loss = Operator("rnnt_loss", _SCHEMA, allocate, fill, Gradient(_gradient, outputs=1, inputs=1))
scores = Operator("rnnt_scores", _SCHEMA, allocate, fill, Gradient(_gradient, outputs=3, inputs=1))
