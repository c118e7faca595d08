"""The steps of the transducer loss, on the T by U grids of a batch.

Arcs are laid out as in k2: tokens are `px`, [N, U, T + 1] or [N, U, T], and blanks `py`, [N, U + 1, T].
"""

from __future__ import annotations

import math
from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.autograd.function import once_differentiable

from .._arrays import as_array
from .._native import Kernels
from ._tensors import Lengths, kernels, real_type

Normalization = Literal["none", "softmax", "hat"]
Arcs = tuple[Tensor, Tensor]


class Sizes(NamedTuple):
    utterances: int
    symbols: int
    frames: int
    is_regular: bool

    def filled(self, like: Tensor, value: float | None) -> Arcs:
        """A real for each arc, which is not set if `value` is None."""
        n, u, t, is_regular = self
        shapes = (n, u, t + is_regular), (n, u + 1, t)
        tokens, blanks = (like.new_empty(shape, dtype=real_type(like)) for shape in shapes)
        return (tokens, blanks) if value is None else (tokens.fill_(value), blanks.fill_(value))

    def boundaries(self, boundary: Tensor | None, like: Tensor) -> Tensor:
        """Each utterance's first symbol and frame, and then its last. The default is the whole grid."""
        if boundary is None:
            whole = [0, 0, self.symbols, self.frames]
            return like.new_tensor(whole, dtype=torch.int64).repeat(self.utterances, 1)
        return integers("boundary", boundary, (self.utterances, 4), like)


def integers(name: str, values: Lengths, shape: tuple[int, ...], like: Tensor) -> Tensor:
    """A dense int64 copy on the device of `like`, which the caller cannot change before backward."""
    values = torch.as_tensor(values)
    if values.numel() and (values.is_floating_point() or values.dtype == torch.bool):
        raise TypeError(f"{name} must be integers, not {values.dtype}")
    if values.shape != shape:
        raise ValueError(f"{name} must have the shape {list(shape)}, not {list(values.shape)}")
    return like.new_empty(shape, dtype=torch.int64).copy_(values)


def flat(values: Tensor) -> NDArray[np.int64]:
    return as_array(values).ravel()


def _addresses(*tensors: Tensor | None) -> list[int]:
    return [0 if tensor is None else tensor.data_ptr() for tensor in tensors]


def forward_backward(
    sizes: Sizes, boundaries: Tensor, scores: Arcs, wants_posteriors: bool
) -> tuple[Tensor, Arcs | None]:
    """The log of the sum over each grid's paths. `scores` are dense reals, and all has been checked."""
    tokens = scores[0]
    totals = tokens.new_empty(sizes.utterances)
    posteriors = sizes.filled(tokens, None) if wants_posteriors else None
    outputs = totals.data_ptr(), _addresses(*posteriors or (None, None))
    kernels(tokens).recursion(sizes, boundaries.data_ptr(), _addresses(*scores), *outputs)
    return totals, posteriors


class Joiner:
    """Which node of which grid each row of dense logits, [N, T, width, V], belongs to."""

    def __init__(
        self,
        logits: Tensor,
        sizes: Sizes,
        boundaries: Tensor,
        symbols: Tensor,
        ranges: Tensor | None,
        blank: int,
        normalization: Normalization,
        allows_blank: bool,
    ) -> None:
        """The integers are as `integers` gives them. Checking them waits for a GPU."""
        _, _, width, classes = logits.shape
        if not -classes <= blank < classes or width == 0:
            raise ValueError(f"logits of shape {list(logits.shape)} have no blank {blank}")
        self.sizes, self.boundaries = sizes, boundaries
        self._joiner = sizes, width, classes, blank % classes, normalization
        self._nodes = boundaries, symbols, ranges
        on_host = flat(boundaries), flat(symbols), None if ranges is None else flat(ranges)
        Kernels.check_nodes(self._joiner, *on_host, allows_blank)

    def score(self, logits: Tensor) -> tuple[Arcs, Tensor]:
        """The scores of the arcs, which are -inf where there is no row, and what the gradient needs."""
        scores = self.sizes.filled(logits, -math.inf)
        summaries = scores[0].new_empty(*logits.shape[:3], 2)
        self._run(logits, summaries, scores, (0, 0, 0))
        return scores, summaries

    def gradient(
        self, logits: Tensor, summaries: Tensor, of_arcs: Arcs, weights: Tensor, clamp: float
    ) -> Tensor:
        """That of the logits, from that of the arcs' scores and a weight for each utterance."""
        gradient = logits.new_empty(logits.shape)
        tokens, blanks, weights = (each.resolve_neg().contiguous() for each in (*of_arcs, weights))
        if gradient.numel():
            backward = gradient.data_ptr(), weights.data_ptr(), clamp
            self._run(logits, summaries, (tokens, blanks), backward)
        return gradient

    def _run(
        self, logits: Tensor, summaries: Tensor, arcs: Arcs, backward: tuple[int, int, float]
    ) -> None:
        tensors = logits.data_ptr(), summaries.data_ptr(), _addresses(*arcs)
        kernels(logits).joiner(self._joiner, _addresses(*self._nodes), *tensors, backward)


class ArcScores(torch.autograd.Function):
    """`Joiner.score`, with its gradient."""

    @staticmethod
    def forward(ctx: Any, logits: Tensor, joiner: Joiner) -> Arcs:
        scores, summaries = joiner.score(logits)
        ctx.joiner = joiner
        ctx.save_for_backward(logits, summaries)
        return scores

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, of_tokens: Tensor, of_blanks: Tensor) -> tuple[Tensor, None]:
        logits, summaries = ctx.saved_tensors
        weights = summaries.new_ones(len(logits))
        return ctx.joiner.gradient(logits, summaries, (of_tokens, of_blanks), weights, 0), None


class Totals(torch.autograd.Function):
    """`forward_backward` with posteriors, which are the gradient of the totals."""

    @staticmethod
    def forward(
        ctx: Any, tokens: Tensor, blanks: Tensor, sizes: Sizes, boundaries: Tensor
    ) -> tuple[Tensor, ...]:
        totals, posteriors = forward_backward(sizes, boundaries, (tokens, blanks), True)
        assert posteriors is not None
        ctx.save_for_backward(*posteriors)
        ctx.mark_non_differentiable(*posteriors)
        ctx.set_materialize_grads(False)
        return totals, *posteriors

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, weights: Tensor | None, *_: None) -> tuple[Tensor | None, ...]:
        if weights is None:
            return None, None, None, None
        return *(each * weights[:, None, None] for each in ctx.saved_tensors), None, None
