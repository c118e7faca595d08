"""k2's transducer losses, and the pruning between its simple loss and its full one.

Each loss sums over every path, and is float32 unless its input is float64. `boundary` has a row for each utterance:
its first symbol and frame, and then its last. A `delay_penalty` favours early tokens. An utterance with
no path has the loss +inf and a zero gradient.
"""

from __future__ import annotations

from typing import Union

from torch import Tensor

from ctcgraph.torch import _joiner
from ctcgraph.torch._grids import Arcs

from . import _rnnt_simple

MaybeWithPosteriors = Union[Tensor, tuple[Tensor, Arcs]]


def rnnt_loss(
    logits: Tensor,
    symbols: Tensor,
    termination_symbol: int,
    boundary: Tensor | None = None,
    rnnt_type: str = "regular",
    delay_penalty: float = 0.0,
    reduction: str | None = "mean",
) -> Tensor:
    """The loss of any joiner's logits, [B, T, S + 1, C]."""
    options = termination_symbol, "softmax", rnnt_type, reduction, delay_penalty, 0.0, 0.0
    return _joiner.loss(logits, symbols, None, boundary, None, None, *options)[0]


def rnnt_loss_pruned(
    logits: Tensor,
    symbols: Tensor,
    ranges: Tensor,
    termination_symbol: int,
    boundary: Tensor | None = None,
    rnnt_type: str = "regular",
    delay_penalty: float = 0.0,
    reduction: str | None = "mean",
    use_hat_loss: bool = False,
) -> Tensor:
    """The loss over the paths within `ranges`, from logits of those nodes, [B, T, s_range, C].

    With `use_hat_loss` the blank has a sigmoid of its own, as in the hybrid autoregressive transducer.
    """
    normalization = "hat" if use_hat_loss else "softmax"
    options = termination_symbol, normalization, rnnt_type, reduction, delay_penalty, 0.0, 0.0
    return _joiner.loss(logits, symbols, ranges, boundary, None, None, *options)[0]


def rnnt_loss_simple(
    lm: Tensor,
    am: Tensor,
    symbols: Tensor,
    termination_symbol: int,
    boundary: Tensor | None = None,
    rnnt_type: str = "regular",
    delay_penalty: float = 0.0,
    reduction: str | None = "mean",
    return_grad: bool = False,
) -> MaybeWithPosteriors:
    """The loss of a joiner that only adds `lm`, [B, S + 1, C], and `am`, [B, T, C].

    `return_grad` adds the posteriors that `get_rnnt_prune_ranges` takes.
    """
    options = boundary, rnnt_type, delay_penalty, reduction, return_grad
    return rnnt_loss_smoothed(lm, am, symbols, termination_symbol, 0, 0, *options)


def rnnt_loss_smoothed(
    lm: Tensor,
    am: Tensor,
    symbols: Tensor,
    termination_symbol: int,
    lm_only_scale: float = 0.1,
    am_only_scale: float = 0.1,
    boundary: Tensor | None = None,
    rnnt_type: str = "regular",
    delay_penalty: float = 0.0,
    reduction: str | None = "mean",
    return_grad: bool = False,
) -> MaybeWithPosteriors:
    """`rnnt_loss_simple` with the scores of `get_rnnt_logprobs_smoothed`."""
    joiner = termination_symbol, lm_only_scale, am_only_scale
    options = rnnt_type, reduction, delay_penalty, return_grad
    loss, tokens, blanks, *_ = _rnnt_simple.loss(lm, am, symbols, boundary, *joiner, *options)
    return (loss, (tokens, blanks)) if return_grad else loss
