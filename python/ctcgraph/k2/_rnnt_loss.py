"""k2's transducer losses, and the pruning between its simple loss and its full one.

Each loss sums over every path, and is float32 unless its input is float64. `boundary` has a row for each utterance:
its first symbol and frame, and then its last. A `delay_penalty` favours early tokens. An utterance with
no path has the loss +inf and a zero gradient.
"""

from __future__ import annotations

from typing import Union

import torch
from torch import Tensor

from ctcgraph.errors import _warn
from ctcgraph.torch._grids import Arcs, Normalization, Totals, forward_backward, integers
from ctcgraph.torch._rnnt import reduced
from ctcgraph.torch._tensors import dense, eager, real_type

from ._rnnt_logprobs import checked_grids, get_rnnt_logprobs_smoothed, of_logits

MaybeWithPosteriors = Union[Tensor, tuple[Tensor, Arcs]]


def mutual_information_recursion(
    px: Tensor, py: Tensor, boundary: Tensor | None = None, return_grad: bool = False
) -> MaybeWithPosteriors:
    """The log of the sum over each grid's paths. `return_grad` adds the posteriors of the arcs."""
    totals, posteriors = _forward_backward(px, py, boundary, return_grad)
    return totals if posteriors is None else (totals, posteriors)


@eager
def _forward_backward(
    px: Tensor, py: Tensor, boundary: Tensor | None, return_grad: bool
) -> tuple[Tensor, Arcs | None]:
    tokens, blanks = dense("px", px), dense("py", py)
    tokens, blanks = (each.to(blanks.device, real_type(blanks)) for each in (tokens, blanks))
    sizes, boundaries = checked_grids(tokens, blanks, boundary)
    if not return_grad and not (torch.is_grad_enabled() and (px.requires_grad or py.requires_grad)):
        return forward_backward(sizes, boundaries, (tokens, blanks), False)[0].to(py.device), None
    results = Totals.apply(tokens, blanks, sizes, boundaries)  # type: ignore[no-untyped-call]
    totals, of_tokens, of_blanks = (each.to(py.device) for each in results)
    return totals, (of_tokens, of_blanks) if return_grad else None


def _loss(
    arcs: Arcs,
    boundary: Tensor | None,
    delay_penalty: float,
    reduction: str | None,
    return_grad: bool = False,
) -> tuple[Tensor, Arcs | None]:
    px, py = arcs
    if delay_penalty > 0:
        middles = (checked_grids(px, py, boundary)[1][:, 3, None, None].to(px.dtype) - 1) / 2
        px = px + delay_penalty * (middles - torch.arange(px.shape[2], device=px.device))
    totals, posteriors = _forward_backward(px, py, boundary, return_grad)
    return reduced(-totals, reduction), posteriors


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
    arcs = of_logits(logits, symbols, None, termination_symbol, boundary, rnnt_type)
    return _loss(arcs, boundary, delay_penalty, reduction)[0]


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
    normalization: Normalization = "hat" if use_hat_loss else "softmax"
    arcs = of_logits(
        logits, symbols, ranges, termination_symbol, boundary, rnnt_type, normalization
    )
    return _loss(arcs, boundary, delay_penalty, reduction)[0]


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
    scales = lm_only_scale, am_only_scale
    arcs = get_rnnt_logprobs_smoothed(
        lm, am, symbols, termination_symbol, *scales, boundary, rnnt_type
    )
    loss, posteriors = _loss(arcs, boundary, delay_penalty, reduction, return_grad)
    return loss if posteriors is None else (loss, posteriors)


@eager
def get_rnnt_prune_ranges(
    px_grad: Tensor, py_grad: Tensor, boundary: Tensor, s_range: int
) -> Tensor:
    """For each frame, the `s_range` consecutive nodes that keep most of the posterior: [B, T, s_range].

    They always leave a path. `s_range` is at most S + 1, and is widened with a warning if a regular
    transducer could not otherwise fit its symbols into its frames.
    """
    (_, symbols, frames, is_regular), boundaries = checked_grids(px_grad, py_grad, boundary)
    if s_range < 1:
        raise ValueError(f"s_range is {s_range}, but it must be at least 1")
    last_symbols, last_frames = boundaries[:, 2:3], boundaries[:, 3:]
    if is_regular and len(boundaries):
        per_frame = (last_symbols - 1).div(last_frames.clamp(min=1), rounding_mode="trunc") + 1
        if s_range < (needed := min(max(int(per_frame.max()), 1), symbols) + 1):
            _warn(
                f"s_range is widened from {s_range} to {needed}, or some utterance would have no path"
            )
            s_range = needed
    s_range = min(s_range, symbols + 1)

    # A window gains its blank arcs, and loses the token arc that enters it from below.
    kept = py_grad.unfold(1, s_range, 1).sum(3)
    kept[:, 1:] -= px_grad[:, : kept.shape[1] - 1, :frames]
    steps = torch.arange(frames, device=kept.device)
    last_starts = (last_symbols - s_range + 1).clamp(min=0)
    starts = torch.where(steps < last_frames - 1, kept.max(1).indices, last_starts)
    # Windows must not move down, nor move up by more than a path can. The first is at 0.
    furthest = steps * (s_range - 1 if is_regular else 1)
    starts = furthest - _least_from_here(furthest - _least_from_here(starts)).clamp(min=0)
    return starts[:, :, None] + torch.arange(s_range, device=kept.device)


def _least_from_here(values: Tensor) -> Tensor:
    return values.flip(1).cummin(1).values.flip(1)


def do_rnnt_pruning(am: Tensor, lm: Tensor, ranges: Tensor) -> tuple[Tensor, Tensor]:
    """The joiner's two inputs for each node in `ranges`, [B, T, s_range, dim]. The first is a view."""
    if am.dim() != 3 or lm.dim() != 3 or ranges.dim() != 3 or len(am) != len(lm):
        raise ValueError(
            "am, lm and ranges must be [B, T, dim], [B, S + 1, dim] and [B, T, s_range]"
        )
    ranges = integers("ranges", ranges, (*am.shape[:2], ranges.shape[2]), lm)
    utterances, nodes, _ = lm.shape
    firsts = torch.arange(utterances, device=lm.device)[:, None, None] * nodes
    if (is_bad := ((ranges < 0) | (ranges >= nodes)).flatten(1).any(1)).any():
        raise IndexError(
            f"utterance {int(is_bad.nonzero()[0])} has a range outside its {nodes} nodes"
        )
    picked = (
        lm.flatten(0, 1)
        .index_select(0, (firsts + ranges).flatten())
        .view(*ranges.shape, lm.shape[2])
    )
    return am[:, :, None].expand(-1, -1, ranges.shape[2], -1), picked
