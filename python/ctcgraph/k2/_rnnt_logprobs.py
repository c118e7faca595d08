"""The scores of the arcs of transducer grids, `px` for tokens and `py` for blanks.

`px` is [B, S, T + 1] if `rnnt_type` is "regular", and otherwise [B, S, T]. `py` is [B, S + 1, T]. Both
are float32, unless the input is float64.
"""

from __future__ import annotations

import math

import torch
from torch import Tensor

from ctcgraph.torch import _joiner
from ctcgraph.torch._grids import SCORES, Arcs

from . import _rnnt_simple


def get_rnnt_logprobs(
    lm: Tensor,
    am: Tensor,
    symbols: Tensor,
    termination_symbol: int,
    rnnt_type: str = "regular",
    boundary: Tensor | None = None,
) -> Arcs:
    """For a joiner that only adds `lm`, [B, S + 1, C], and `am`, [B, T, C]."""
    return get_rnnt_logprobs_smoothed(
        lm, am, symbols, termination_symbol, 0, 0, boundary, rnnt_type
    )


def get_rnnt_logprobs_smoothed(
    lm: Tensor,
    am: Tensor,
    symbols: Tensor,
    termination_symbol: int,
    lm_only_scale: float = 0.1,
    am_only_scale: float = 0.1,
    boundary: Tensor | None = None,
    rnnt_type: str = "regular",
) -> Arcs:
    """`get_rnnt_logprobs`, interpolated with the scores of `lm` alone and of `am` with a unigram."""
    options = termination_symbol, lm_only_scale, am_only_scale, rnnt_type, SCORES, 0.0, False
    _, px, py, *_ = _rnnt_simple.scores(lm, am, symbols, boundary, *options)
    return _ending_at(boundary, rnnt_type, px), py


def get_rnnt_logprobs_joint(
    logits: Tensor,
    symbols: Tensor,
    termination_symbol: int,
    rnnt_type: str = "regular",
    boundary: Tensor | None = None,
) -> Arcs:
    """For the logits of any joiner, [B, T, S + 1, C]."""
    return _of_logits(logits, symbols, None, termination_symbol, boundary, rnnt_type)


def get_rnnt_logprobs_pruned(
    logits: Tensor,
    symbols: Tensor,
    ranges: Tensor,
    termination_symbol: int,
    boundary: Tensor | None,
    rnnt_type: str = "regular",
) -> Arcs:
    """For logits of the nodes in `ranges`, [B, T, s_range, C]. All other arcs score -inf."""
    return _of_logits(logits, symbols, ranges, termination_symbol, boundary, rnnt_type)


def _of_logits(
    logits: Tensor,
    symbols: Tensor,
    ranges: Tensor | None,
    blank: int,
    boundary: Tensor | None,
    rnnt_type: str,
) -> Arcs:
    integers = symbols, ranges, boundary, None, None
    _, px, py, *_ = _joiner.scores(
        logits, *integers, blank, "softmax", rnnt_type, SCORES, 0.0, 0.0, 0.0
    )
    return _ending_at(boundary, rnnt_type, px), py


def _ending_at(boundary: Tensor | None, rnnt_type: str, px: Tensor) -> Tensor:
    """No token of a regular transducer follows the blank of its utterance's last frame."""
    if boundary is None or rnnt_type != "regular":
        return px
    frames = torch.arange(px.shape[2], device=px.device)
    return px.masked_fill(frames == boundary[:, 3, None, None].to(px.device), -math.inf)
