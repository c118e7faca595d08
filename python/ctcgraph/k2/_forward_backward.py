"""Sums over the paths of graphs, with gradients for the scores of their arcs."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import torch
from torch.autograd.function import once_differentiable

from ctcgraph._arrays import as_array
from ctcgraph._native import Scores
from ctcgraph.torch._tensors import readable

from ._arcs import Arcs
from ._dense import Batch
from ._tensors import take, to_numpy, to_torch

if TYPE_CHECKING:
    from ._store import Store


def distances(graph: Store, log_semiring: bool, backward: bool = False) -> torch.Tensor:
    """The forward or backward score of each state, in float64."""
    semiring = "log" if log_semiring else "tropical"
    result: torch.Tensor = _Distances.apply(graph.scores, graph.arcs, semiring, backward)  # type: ignore[no-untyped-call]
    return result


def totals(graph: Store, forward_scores: torch.Tensor) -> torch.Tensor:
    """The forward score of each graph's last state."""
    splits = graph.arcs.state_splits
    return take(forward_scores, (splits[1:] - 1).masked_fill(splits.diff() == 0, -1), -math.inf)


def arc_posteriors(graph: Store, log_semiring: bool) -> torch.Tensor:
    """The log posterior of each arc, in float64."""
    alphas, betas = distances(graph, log_semiring), distances(graph, log_semiring, backward=True)
    arcs = graph.arcs
    sources = arcs.batch.row_ids(2)
    destinations = sources + arcs.rows[:, 1] - arcs.rows[:, 0]
    total = take(totals(graph, alphas), take(arcs.batch.row_ids(1), sources))
    through = take(alphas, sources) + graph.scores + take(betas, destinations)
    return (through - total).masked_fill(through == -math.inf, -math.inf)


def expected_count_term(graph: Store, batch: Batch) -> torch.Tensor:
    """A zero for each row of `batch`, whose gradient is that of its total by the graph's scores."""
    zeros: torch.Tensor = _ExpectedCounts.apply(graph.scores, graph.arcs.clone(), batch)  # type: ignore[no-untyped-call]
    return zeros


class _Distances(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, scores: torch.Tensor, arcs: Arcs, semiring: Any, backward: bool) -> Any:
        wide = to_numpy(scores.double().contiguous())
        ctx.distances, ctx.dtype = arcs.native().distances(wide, semiring, backward), scores.dtype
        return to_torch(ctx.distances.values).to(scores.device)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, weights: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        gradient = ctx.distances.gradient(to_numpy(weights.contiguous()))
        return to_torch(gradient).to(weights.device, ctx.dtype), None, None, None


class _ExpectedCounts(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, scores: torch.Tensor, arcs: Arcs, batch: Batch) -> torch.Tensor:
        ctx.save_for_backward(batch.log_probs.detach())
        ctx.inputs = arcs, batch.lengths, batch.segments
        return scores.new_zeros(len(batch.lengths))

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, weights: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        (log_probs,), (arcs, lengths, graphs) = ctx.saved_tensors, ctx.inputs
        scores = Scores(as_array(readable(log_probs.cpu())), lengths)
        counts = arcs.native().arc_counts(scores, graphs, weights.tolist())
        return to_torch(counts).to(weights), None, None
