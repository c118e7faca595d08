"""The scores of the arcs of transducer grids, `px` for tokens and `py` for blanks.

`px` is [B, S, T + 1] if `rnnt_type` is "regular", and otherwise [B, S, T]. `py` is [B, S + 1, T]. Both
are float32, unless the input is float64.
"""

from __future__ import annotations

import math
from contextlib import AbstractContextManager, nullcontext

import torch
from torch import Tensor

from ctcgraph._native import Kernels
from ctcgraph.torch._grids import Arcs, ArcScores, Joiner, Normalization, Sizes, flat, integers
from ctcgraph.torch._rnnt import dense_logits
from ctcgraph.torch._tensors import eager, real_type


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


@eager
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
    if lm.dim() != 3 or am.dim() != 3 or lm.shape[::2] != am.shape[::2] or lm.shape[1] == 0:
        shapes = f"{list(lm.shape)} and {list(am.shape)}"
        raise ValueError(f"lm and am must be [B, S + 1, C] and [B, T, C], not {shapes}")
    (utterances, frames, classes), dtype = am.shape, real_type(am[:0] + lm[:0, :1])
    sizes = Sizes(utterances, lm.shape[1] - 1, frames, _is_regular(rnnt_type))
    boundaries = sizes.boundaries(boundary, am)
    symbols = integers("symbols", symbols, sizes[:2], am)
    if not -classes <= termination_symbol < classes:
        raise ValueError(
            f"termination_symbol is {termination_symbol}, but there are {classes} classes"
        )
    joiner = sizes, 1, classes, termination_symbol % classes, "none"
    Kernels.check_nodes(joiner, flat(boundaries), flat(symbols), None, True)
    # Each symbol's class, which for padding may be anything, and then the blank.
    read = torch.nn.functional.pad(symbols.clamp(0, classes - 1), (0, 1), value=joiner[3])
    with _without_autocast(am):
        px, py = _interpolated(lm.to(dtype), am.to(dtype), read, lm_only_scale, am_only_scale)
    if sizes.is_regular:
        px = torch.nn.functional.pad(px, (0, 1), value=-math.inf)
    return _of_type(px, py, rnnt_type, None if boundary is None else boundaries)


def _interpolated(lm: Tensor, am: Tensor, read: Tensor, lm_only: float, am_only: float) -> Arcs:
    """Each score is a term of its symbol, a term of its frame and class, and the joint normalizer."""
    joint, tiny = 1 - lm_only - am_only, torch.finfo(am.dtype).tiny
    # No score depends on a constant that is added to a row, so each row's peak is taken off.
    lm_peaks, am_peaks = (each.detach().amax(2, keepdim=True) for each in (lm, am))
    lm_probs, am_probs = (lm - lm_peaks).exp_(), (am - am_peaks).exp_()
    normalizers = torch.bmm(lm_probs, am_probs.transpose(1, 2)).add_(tiny).log()

    pairs = torch.stack([read, read[:, -1:].expand_as(read)], dim=2)
    of_symbols = (joint + lm_only) * (lm.gather(2, pairs) - lm_peaks)
    of_frames = (joint + am_only) * (
        am.gather(2, read[:, None].expand(-1, am.shape[1], -1)) - am_peaks
    )
    lm_sums = lm_probs.sum(2, keepdim=True)
    if lm_only:
        of_symbols = of_symbols - lm_only * lm_sums.log()
    if am_only:
        unigram = (lm_probs / lm_sums).mean((0, 1)) + tiny
        of_symbols = of_symbols + am_only * unigram[pairs].log()
        of_frames = of_frames - am_only * (am_probs @ unigram).log()[:, :, None]
    of_frames = of_frames.transpose(1, 2)
    px = torch.add(of_symbols[:, :, :1], normalizers, alpha=-joint).add_(of_frames)
    py = torch.add(of_symbols[:, :, 1:], normalizers, alpha=-joint).add_(of_frames[:, -1:])
    return px[:, :-1], py


def get_rnnt_logprobs_joint(
    logits: Tensor,
    symbols: Tensor,
    termination_symbol: int,
    rnnt_type: str = "regular",
    boundary: Tensor | None = None,
) -> Arcs:
    """For the logits of any joiner, [B, T, S + 1, C]."""
    px, py = of_logits(logits, symbols, None, termination_symbol, None, rnnt_type)
    return _ending_at(boundary, px, py), py


def get_rnnt_logprobs_pruned(
    logits: Tensor,
    symbols: Tensor,
    ranges: Tensor,
    termination_symbol: int,
    boundary: Tensor | None,
    rnnt_type: str = "regular",
) -> Arcs:
    """For logits of the nodes in `ranges`, [B, T, s_range, C]. All other arcs score -inf."""
    px, py = of_logits(logits, symbols, ranges, termination_symbol, None, rnnt_type)
    return _ending_at(boundary, px, py), py


@eager
def of_logits(
    logits: Tensor,
    symbols: Tensor,
    ranges: Tensor | None,
    blank: int,
    boundary: Tensor | None,
    rnnt_type: str,
    normalization: Normalization = "softmax",
) -> Arcs:
    """The log-softmax is fused. Nodes outside the boundary are not read, and their arcs score -inf."""
    scores = dense_logits(logits)
    utterances, frames, width, _ = scores.shape
    if normalization == "hat" and blank != 0:
        raise ValueError(f"termination_symbol is {blank}, but the HAT loss needs it to be 0")
    symbols = torch.as_tensor(symbols)
    count = width - 1 if ranges is None or symbols.dim() == 0 else symbols.shape[-1]
    sizes = Sizes(utterances, count, frames, _is_regular(rnnt_type))
    symbols = integers("symbols", symbols, sizes[:2], scores)
    ranges = None if ranges is None else integers("ranges", ranges, scores.shape[:3], scores)
    boundaries = sizes.boundaries(boundary, scores)
    joiner = Joiner(scores, sizes, boundaries, symbols, ranges, blank, normalization, True)
    px, py = ArcScores.apply(scores, joiner)  # type: ignore[no-untyped-call]
    return _of_type(px.to(logits.device), py.to(logits.device), rnnt_type, None)


def checked_grids(px: Tensor, py: Tensor, boundary: Tensor | None) -> tuple[Sizes, Tensor]:
    """The sizes that `px` and `py` have, and their boundaries on the same device."""
    if px.dim() == py.dim() == 3:
        utterances, nodes, frames = py.shape
        if px.shape in ((utterances, nodes - 1, frames + 1), (utterances, nodes - 1, frames)):
            sizes = Sizes(utterances, nodes - 1, frames, px.shape[2] > frames)
            boundaries = sizes.boundaries(boundary, py)
            Kernels.check_boundaries(sizes, flat(boundaries))
            return sizes, boundaries
    shapes = f"{list(px.shape)} and {list(py.shape)}"
    raise ValueError(f"px must be [B, S, T + 1] or [B, S, T] and py [B, S + 1, T], not {shapes}")


def _is_regular(rnnt_type: str) -> bool:
    if rnnt_type not in ("regular", "modified", "constrained"):
        raise ValueError(f"rnnt_type is {rnnt_type!r}, not 'regular', 'modified' or 'constrained'")
    return rnnt_type == "regular"


def _of_type(px: Tensor, py: Tensor, rnnt_type: str, boundary: Tensor | None) -> Arcs:
    """In a constrained transducer, a token is followed by a blank at the same frame."""
    return px + py[:, 1:] if rnnt_type == "constrained" else _ending_at(boundary, px, py), py


def _ending_at(boundary: Tensor | None, px: Tensor, py: Tensor) -> Tensor:
    """No token of a regular transducer follows the blank of its utterance's last frame."""
    if boundary is None:
        return px
    sizes, boundaries = checked_grids(px, py, boundary)
    ends = boundaries[:, 3, None, None].expand(-1, sizes.symbols, 1)
    return px.scatter(2, ends, -math.inf) if sizes.is_regular else px


def _without_autocast(tensor: Tensor) -> AbstractContextManager[object]:
    has_autocast = tensor.device.type in ("cpu", "cuda")
    return torch.autocast(tensor.device.type, enabled=False) if has_autocast else nullcontext()
