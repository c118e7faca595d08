"""The loss of a token-and-duration transducer (TDT), with the interface of Transformers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from . import _grids, _joiner
from ._operator import Gradient, Operator, Tensors
from ._rnnt import rnnt_loss
from ._tensors import REAL_TYPES, Lengths, as_tensor, new_large, refuse_type, upload

REDUCTIONS = "mean", "mean_batch", "mean_volume", "sum", "none"


def tdt_loss(
    token_logits: Tensor,
    duration_logits: Tensor,
    targets: Tensor,
    logit_lengths: Lengths,
    target_lengths: Lengths,
    blank_token_id: int,
    durations: Sequence[int],
    sigma: float = 0.0,
    reduction: str = "mean",
) -> Tensor:
    """The exact TDT loss (arXiv 2304.06795), in place of `transformers.loss.loss_tdt.tdt_loss`.

    `token_logits` are [N, T, U + 1, V], and `duration_logits` have one for each of `durations` in place of V.
    `sigma` is subtracted from the log-probability of each token and blank, which favours long durations.
    "mean" divides each loss by the length of its target, or by 1 if that is empty, and then takes the mean.
    "mean_batch" divides their sum by N, and "mean_volume" by the sum of the lengths.
    """
    if not isinstance(duration_logits, Tensor):
        raise TypeError(f"duration_logits must be a tensor, not {type(duration_logits).__name__}")
    integers = as_tensor(targets), as_tensor(target_lengths), as_tensor(logit_lengths)
    options = blank_token_id, list(durations), float(sigma), 0.0, 0.0
    losses, lengths, *_ = loss(token_logits, duration_logits, *integers, *options)
    return _reduced(losses, lengths, reduction)


def transformers_rnnt_loss(
    logits: Tensor,
    targets: Tensor,
    logit_lengths: Tensor,
    target_lengths: Tensor,
    blank_token_id: int,
    reduction: str = "mean_volume",
) -> Tensor:
    """In place of `transformers.loss.loss_rnnt.rnnt_loss`, which needs torchaudio and copies the logits."""
    losses = rnnt_loss(logits, targets, logit_lengths, target_lengths, blank_token_id, -1, "none")
    return _reduced(losses, target_lengths.to(losses), reduction)


def _reduced(losses: Tensor, lengths: Tensor, reduction: str) -> Tensor:
    if reduction not in REDUCTIONS:
        raise ValueError(f"reduction is {reduction!r}, not one of {', '.join(REDUCTIONS)}")
    if reduction == "mean":
        return (losses / lengths.clamp(min=1)).mean()
    if reduction == "mean_volume":
        return losses.sum() / lengths.sum().clamp(min=1)
    return losses if reduction == "none" else losses.sum() if reduction == "sum" else losses.mean()


def _split(
    logits: Tensor, duration_logits: Tensor | None, durations: Sequence[int]
) -> tuple[Tensor, Tensor]:
    """Without a tensor of their own, the logits of the durations come last in each row."""
    if duration_logits is not None:
        return logits, duration_logits
    classes = max(logits.shape[-1] - len(durations), 0)
    return logits[..., :classes], logits[..., classes:]


def _as_rnnt(
    blank: int, clamp: float, fastemit: float, gradient: bool
) -> tuple[int, str, str, str, float, float, float, bool]:
    """The options of the steps that the token logits share with RNN-T."""
    return blank, "softmax", "regular", "none", 0.0, clamp, fastemit, gradient


def _allocate(
    logits: Tensor,
    duration_logits: Tensor | None,
    targets: Tensor,
    symbol_counts: Tensor,
    frame_counts: Tensor,
    blank: int,
    durations: Sequence[int],
    sigma: float,
    *options: Any,
) -> Tensors:
    logits, duration_logits = _split(logits, duration_logits, durations)
    inputs = logits, targets, None, None, symbol_counts, frame_counts, *_as_rnnt(blank, *options)
    losses, tokens, *others = _joiner.allocate(*inputs)
    shape = [*logits.shape[:3], len(durations)]
    if duration_logits.dtype not in REAL_TYPES:
        refuse_type("duration_logits", duration_logits)
    if list(duration_logits.shape) != shape or duration_logits.device != logits.device:
        found = f"{list(duration_logits.shape)} on {duration_logits.device}"
        raise ValueError(
            f"duration_logits must have the shape {shape} on {logits.device}, not {found}"
        )
    of_durations = losses.new_empty(tokens.shape[0], *shape[1:])
    return losses, torch.empty_like(losses), of_durations, tokens, *others


def _fill(
    outputs: Tensors,
    logits: Tensor,
    duration_logits: Tensor | None,
    targets: Tensor,
    symbol_counts: Tensor,
    frame_counts: Tensor,
    blank: int,
    durations: Sequence[int],
    sigma: float,
    *options: Any,
) -> None:
    losses, lengths, of_durations, *others = outputs
    logits, duration_logits = _split(logits, duration_logits, durations)
    inputs = logits, targets, None, None, symbol_counts, frame_counts, *_as_rnnt(blank, *options)
    tdt = _grids.tdt(durations, sigma, duration_logits, of_durations)
    _joiner.fill((losses, *others), *inputs, tdt)
    lengths.copy_(upload(symbol_counts, lengths.device))


def _allocate_gradient(*arguments: Any) -> Tensors:
    return tuple(new_large(each, each.shape) for each in arguments[7:9] if each is not None)


def _fill_gradient(
    outputs: Tensors,
    weights: Tensor,
    lengths: Tensor,
    of_durations: Tensor,
    tokens: Tensor,
    blanks: Tensor,
    targets: Tensor,
    summaries: Tensor,
    logits: Tensor,
    duration_logits: Tensor | None,
    blank: int,
    durations: Sequence[int],
    sigma: float,
    *options: Any,
) -> None:
    of_tokens, out = _split(outputs[0], None if duration_logits is None else outputs[1], durations)
    saved = tokens, blanks, targets, summaries, _split(logits, duration_logits, durations)[0]
    inputs = weights, *saved, *_as_rnnt(blank, *options)
    _joiner.fill_gradient((of_tokens,), *inputs)
    out.copy_(of_durations * weights[:, None, None, None])


_LOGITS = "Tensor logits, Tensor? duration_logits"
_OPTIONS = "int blank, int[] durations, float sigma, float clamp, float fastemit, bool gradient"
_SAVED = (
    "Tensor weights, Tensor lengths, Tensor of_durations, Tensor tokens, Tensor blanks, "
    "Tensor targets, Tensor summaries"
)
_gradient = Operator(
    "tdt_gradient", f"{_SAVED}, {_LOGITS}, {_OPTIONS}", _allocate_gradient, _fill_gradient
)
_SCHEMA = f"{_LOGITS}, Tensor targets, Tensor symbol_counts, Tensor frame_counts, {_OPTIONS}"
# It gives each utterance's loss, and the length of its target.
loss = Operator("tdt_loss", _SCHEMA, _allocate, _fill, Gradient(_gradient, outputs=1, inputs=2))
