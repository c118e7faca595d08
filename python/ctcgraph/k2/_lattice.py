"""Intersections of graphs with the network's output. A lattice is built when its arcs are read."""

from __future__ import annotations

import math
from typing import Any, NamedTuple, SupportsIndex

import torch

import ctcgraph.torch

from ._arcs import Arcs
from ._dense import Batch, DenseFsaVec
from ._forward_backward import expected_count_term
from ._fsa import Fsa
from ._paths import Paths, Search, best_paths, lattices
from ._placement import on_cpu
from ._sources import Copies
from ._tensors import Device, splits_of, take, torch_device

# The package's own limit, which k2's default of a billion arcs must not raise.
_MOST_ARCS = 10_000_000


class Numbering(NamedTuple):
    """The attributes that give each arc's frame: in its segment, and among those of all segments."""

    frame_name: str | None
    seqframe_name: str | None
    # For each segment, the frames before it. As in k2, each segment has one more for its last arc.
    frames_before: torch.Tensor

    def attributes(self, paths: Paths) -> dict[str, torch.Tensor]:
        numbers = {self.frame_name: paths.frames} if self.frame_name else {}
        if self.seqframe_name:
            before = take(self.frames_before, paths.segments)
            numbers[self.seqframe_name] = before + paths.frames
        return numbers


class Lattice(Fsa):
    """A graph and the segments that it is intersected with.

    Its totals are exact, and need no arcs, until its labels or its scores are changed.
    """

    _operands: tuple[Fsa, DenseFsaVec, Search, Numbering | None]
    _graph_edits: tuple[int, int]
    _is_grad_enabled: bool
    # Of the arcs as they were built, unless the labels or the scores have been assigned since.
    _built_digest: int | None

    def __init__(
        self, graph: Fsa, dense: DenseFsaVec, search: Search, numbering: Numbering | None = None
    ) -> None:
        count = graph.shape[0] if len(graph.shape) == 3 else 1
        if count not in (1, dense.dim0()):
            raise ValueError(f"there are {count} graphs for {dense.dim0()} segments")
        self._reset(None, None, dict(graph.named_non_tensor_attr()), dense.device)
        vars(self).update(_operands=(graph, dense, search, numbering), _built_digest=None)
        vars(self).update(
            _graph_edits=_count_edits(graph), _is_grad_enabled=torch.is_grad_enabled()
        )

    @property
    def arcs(self) -> Arcs:
        if self._arcs is None:
            graph, dense, search, _ = self._checked_operands()
            with torch.set_grad_enabled(self._is_grad_enabled):
                batch = dense._batch()
                built = self._to_fsa(lattices(graph._on_host(), batch, search), batch)
            digest = built.arcs.digest()
            vars(self).update(vars(built), _built_digest=digest)
        return super().arcs

    @property
    def shape(self) -> tuple[int | None, ...]:
        return self._operands[1].dim0(), None, None

    def to(self, device: Device) -> Fsa:
        if self._arcs is not None:
            return super().to(device)
        graph, dense, *rest = self._checked_operands()
        return Lattice(graph, dense.to(torch_device(device)), *rest)  # type: ignore[arg-type]

    def get_tot_scores(self, use_double_scores: bool, log_semiring: bool) -> torch.Tensor:
        """For each segment, the log of the sum over all paths, or the best path's score."""
        if self._is_changed():
            return super().get_tot_scores(use_double_scores, log_semiring)
        graph, dense, search, _ = self._checked_operands()
        graph, batch = graph._on_host(), dense._batch()
        dtype = torch.float64 if use_double_scores else torch.float32
        if not log_semiring:
            paths = best_paths(graph, batch, search)
            return _path_totals(paths, paths.scores(batch).to(dtype)).to(dense.device)
        if (rule := graph._rule()) and not rule.modified:
            return _sum_over_all_classes(batch, rule.max_token + 1, dtype)
        graphs, in_order = graph._graphs(), list(range(dense.dim0()))
        if len(graphs) > 1 and batch.segments != in_order:
            graphs = graphs.select(batch.segments)
        losses = ctcgraph.torch.graph_loss(graphs, batch.log_probs, batch.lengths)
        if graph.requires_grad:
            losses = losses - expected_count_term(graph, batch).to(dense.device)
        totals = -(
            losses
            if batch.rows == in_order
            else take(losses, torch.tensor(batch.rows, device="cpu"))
        ).to(dtype)
        if isinstance(graph._source, Copies):
            totals = graph._source.totals(totals)
        if search.allow_partial and (is_partial := totals == -torch.inf).any():
            return torch.where(is_partial, super().get_tot_scores(use_double_scores, True), totals)
        return totals

    def _best_paths(self) -> Fsa:
        graph, dense, search, _ = self._checked_operands()
        batch = dense._batch()
        return self._to_fsa(best_paths(graph._on_host(), batch, search), batch)

    def _to_fsa(self, paths: Paths, batch: Batch) -> Fsa:
        numbering = self._operands[3]
        numbers = numbering.attributes(paths) if numbering else {}
        return paths._replace(attributes={**paths.attributes, **numbers}).to_fsa(batch)

    def _is_changed(self) -> bool:
        """Whether the arcs have been built, and no longer follow from the operands."""
        if self._arcs is None:
            return False
        graph, dense, *_ = self._operands
        is_stale = _count_edits(graph) != self._graph_edits or dense._is_changed()
        return is_stale or self._built_digest != self.arcs.digest()

    def _watch_for_edits(self) -> None:
        _ = self.arcs  # It has no source that could stand for them.
        super()._watch_for_edits()

    def _has_gradient(self) -> bool:
        graph, dense, *_ = self._operands
        if self._arcs is not None:
            return super()._has_gradient()
        return self._is_grad_enabled and (graph.requires_grad or dense._scores.requires_grad)

    def _checked_operands(self) -> tuple[Fsa, DenseFsaVec, Search, Numbering | None]:
        if _count_edits(self._operands[0]) != self._graph_edits:
            raise RuntimeError("the graph was changed after this intersection: intersect again")
        return self._operands

    def __getattr__(self, name: str) -> Any:
        if operands := vars(self).get("_operands"):
            graph, _, _, numbering = operands
            if graph._has(name) or name in (numbering or ())[:2]:
                _ = self.arcs
        return super().__getattr__(name)

    def __setattr__(self, name: str, value: Any) -> None:
        _ = self.arcs
        super().__setattr__(name, value)
        if name in ("labels", "scores"):
            vars(self).update(_built_digest=None)

    def __reduce_ex__(self, protocol: SupportsIndex) -> str | tuple[Any, ...]:
        if self._arcs is None:
            return Lattice, self._checked_operands()
        return _plain, (self._pickled_fields(),)


def _plain(fields: dict[str, Any]) -> Fsa:
    fsa = object.__new__(Fsa)
    fsa._unpickle_fields(fields)
    return fsa


def _count_edits(graph: Fsa) -> tuple[int, int]:
    graph._on_host()._watch_for_edits()
    return graph._replacements, 0 if graph._arcs is None else graph._arcs.rows._version


def _path_totals(paths: Paths, scores: torch.Tensor) -> torch.Tensor:
    totals = scores.new_zeros(paths.arcs.dim0()).index_add(0, paths.segments, scores)
    return totals.masked_fill(paths.arcs.state_splits.diff() == 0, -torch.inf)


def _sum_over_all_classes(batch: Batch, classes: int, dtype: torch.dtype) -> torch.Tensor:
    """The totals of the standard topology, which has one path for each string of classes."""
    scores = batch.log_probs
    if scores.shape[2] < classes:
        raise ValueError(
            f"the scores have {scores.shape[2]} classes, but the graph reads {classes}"
        )
    lengths = torch.tensor(batch.lengths, device="cpu")
    is_padding = (torch.arange(scores.shape[1], device="cpu") >= lengths[:, None]).to(scores.device)
    sums = scores[:, :, :classes].masked_fill(is_padding[:, :, None], 0).logsumexp(2)
    totals = sums.to(dtype).masked_fill(is_padding, 0).sum(1)
    return take(totals, torch.tensor(batch.rows, device="cpu"))


def _numbering(
    dense: DenseFsaVec, segments: torch.Tensor | None, frame: str | None, seqframe: str | None
) -> Numbering | None:
    if not frame and not seqframe:
        return None
    before = splits_of(dense.duration + 1)
    return Numbering(frame, seqframe, before if segments is None else take(before, segments))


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

    The totals are exact. The arcs are those within `output_beam` of the best path, which is narrowed
    for a segment that would have more than `max_arcs`. `max_states` has no effect.
    """
    most_arcs = min(max_arcs, _MOST_ARCS) if max_arcs > 0 else None
    search = Search(math.inf, 0, 2**31 - 1, False, output_beam, most_arcs)
    dense = b_fsas if a_to_b_map is None else b_fsas._select(a_to_b_map)
    numbering = _numbering(b_fsas, a_to_b_map, frame_idx_name, seqframe_idx_name)
    return Lattice(a_fsas, dense, search, numbering)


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

    `output_beam` is the lattice beam. With `allow_partial`, a path need not reach the last state.
    """
    search = Search(search_beam, min_active_states, max_active_states, allow_partial, output_beam)
    numbering = _numbering(b_fsas, None, frame_idx_name, seqframe_idx_name)
    return Lattice(a_fsas, b_fsas, search, numbering)


def shortest_path(fsa: Fsa, use_double_scores: bool) -> Fsa:
    """The best path of each graph or segment, or an empty graph where there is none."""
    if isinstance(fsa, Lattice) and fsa._arcs is None:
        return fsa._best_paths()
    return _shortest_path(fsa)


@on_cpu
def _shortest_path(fsa: Fsa) -> Fsa:
    return fsa._mapped(*fsa.arcs.native().shortest_path())[0]
