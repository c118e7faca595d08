"""Intersections of graphs with the network's output. They are scored or searched, never built."""

from __future__ import annotations

import math
from typing import Any, NoReturn

import torch

import ctcgraph.torch

from ._arcs import Arcs
from ._dense import DenseFsaVec
from ._forward_backward import expected_count_term
from ._fsa import Fsa
from ._paths import Paths, Search, best_paths
from ._tensors import Device, torch_device

_EXACT = Search(beam=math.inf, min_active=0, max_active=2**31 - 1, allow_partial=False)
_NO_LATTICE = (
    "ctcgraph.k2 builds no lattice: an intersection offers get_tot_scores and shortest_path, and "
    "lattice rescoring still needs k2"
)


class Lattice(Fsa):
    """A graph and the segments that it is intersected with."""

    _operands: tuple[Fsa, DenseFsaVec, Search]
    _graph_edits: tuple[int, int]

    def __init__(self, graph: Fsa, dense: DenseFsaVec, search: Search) -> None:
        count = graph.shape[0] if len(graph.shape) == 3 else 1
        if count not in (1, dense.dim0()):
            raise ValueError(f"there are {count} graphs for {dense.dim0()} segments")
        graph = graph.to(dense.device)
        self._reset(None, None, {}, dense.device)
        vars(self).update(_operands=(graph, dense, search), _graph_edits=_count_edits(graph))

    @property
    def arcs(self) -> Arcs:
        raise NotImplementedError(_NO_LATTICE)

    @property
    def shape(self) -> tuple[int | None, ...]:
        return self._operands[1].dim0(), None, None

    def _has_gradient(self) -> bool:
        graph, dense, _ = self._operands
        return graph.requires_grad or dense._log_probs.requires_grad

    def to(self, device: Device) -> Fsa:
        graph, dense, search = self._checked_operands()
        return Lattice(graph, dense.to(torch_device(device)), search)

    def get_tot_scores(self, use_double_scores: bool, log_semiring: bool) -> torch.Tensor:
        """For each segment, the log of the exact sum over all paths, or the best path's score."""
        graph, dense, search = self._checked_operands()
        batch = dense._batch()
        dtype = torch.float64 if use_double_scores else torch.float32
        if not log_semiring:
            paths = best_paths(graph, batch, search)
            return _path_totals(paths, paths.scores(batch).to(dtype))
        graphs = graph._graphs(dense.device)
        if len(graphs) > 1 and batch.segments != list(range(len(graphs))):
            graphs = graphs.select(batch.segments)
        losses = ctcgraph.torch.graph_loss(graphs, batch.log_probs, batch.lengths)
        if graph.requires_grad:
            losses = losses - expected_count_term(graph, batch)
        return -losses[batch.rows].to(dtype)

    def _checked_operands(self) -> tuple[Fsa, DenseFsaVec, Search]:
        if _count_edits(self._operands[0]) != self._graph_edits:
            raise RuntimeError("the graph was changed after this intersection: intersect again")
        return self._operands

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"{name} is not offered, as {_NO_LATTICE}")

    def __setattr__(self, name: str, value: Any) -> NoReturn:
        raise AttributeError(f"{name} cannot be assigned, as {_NO_LATTICE}")

    def __reduce__(self) -> tuple[Any, ...]:
        return Lattice, self._checked_operands()

    def __str__(self) -> str:
        return repr(self)


def _count_edits(graph: Fsa) -> tuple[int, int]:
    return graph._replacements, 0 if graph._arcs is None else graph.arcs.rows._version


def _path_totals(paths: Paths, scores: torch.Tensor) -> torch.Tensor:
    totals = scores.new_zeros(paths.shape.dim0).index_add(0, paths.shape.row_ids(1), scores)
    return totals.masked_fill(paths.shape.row_splits(1).diff() == 0, -torch.inf)


def _refuse_frame_attributes(*names: str | None) -> None:
    if any(names):
        raise NotImplementedError(f"there are no arcs to number by frame, as {_NO_LATTICE}")


def intersect_dense(
    a_fsas: Fsa,
    b_fsas: DenseFsaVec,
    output_beam: float,
    max_states: int = 0,
    max_arcs: int = 0,
    a_to_b_map: torch.Tensor | None = None,
    seqframe_idx_name: str | None = None,
    frame_idx_name: str | None = None,
) -> Fsa:
    """Pairs each graph with its segment, or with the one that `a_to_b_map` names.

    Nothing is pruned, so `output_beam`, `max_states` and `max_arcs` have no effect.
    """
    _refuse_frame_attributes(seqframe_idx_name, frame_idx_name)
    return Lattice(a_fsas, b_fsas if a_to_b_map is None else b_fsas._select(a_to_b_map), _EXACT)


def intersect_dense_pruned(
    a_fsas: Fsa,
    b_fsas: DenseFsaVec,
    search_beam: float,
    output_beam: float,
    min_active_states: int,
    max_active_states: int,
    seqframe_idx_name: str | None = None,
    frame_idx_name: str | None = None,
    allow_partial: bool = False,
) -> Fsa:
    """Pairs one graph with all segments, or each with its own, for a search with these limits.

    `output_beam` has no effect. With `allow_partial`, a path need not reach the last state.
    """
    _refuse_frame_attributes(seqframe_idx_name, frame_idx_name)
    search = Search(search_beam, min_active_states, max_active_states, allow_partial)
    return Lattice(a_fsas, b_fsas, search)


def shortest_path(fsa: Fsa, use_double_scores: bool) -> Fsa:
    """The best path of each graph or segment, or an empty graph where there is none."""
    if not isinstance(fsa, Lattice):
        return fsa._mapped(*fsa.arcs.native().shortest_path())[0]
    graph, dense, search = fsa._checked_operands()
    batch = dense._batch()
    return best_paths(graph, batch, search).to_fsa(batch)
