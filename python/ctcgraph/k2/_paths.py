"""What a search of the network's output finds: graphs with an arc for each frame, and one to end."""

from __future__ import annotations

from typing import Any, NamedTuple

import torch

from ctcgraph._arrays import as_array
from ctcgraph._native import K2Arcs, K2Searcher, Scores
from ctcgraph.torch._tensors import readable

from ._arcs import FINAL, NO_FRAME, Arcs
from ._attributes import Attributes, is_score, select
from ._dense import Batch
from ._fsa import Fsa
from ._sources import CtcTopology
from ._tensors import flat_ints, pick, take, to_numpy, to_torch
from .ragged import RaggedShape, RaggedTensor, index_and_sum


class Search(NamedTuple):
    beam: float
    min_active: int
    max_active: int
    allow_partial: bool
    lattice_beam: float | None = None
    max_lattice_arcs: int | None = None


class Paths(NamedTuple):
    """A graph for each segment, which has no states if there is no path. It is on the host."""

    arcs: Arcs
    frames: torch.Tensor
    graph_scores: torch.Tensor
    attributes: Attributes

    @property
    def segments(self) -> torch.Tensor:
        """That of each arc."""
        return RaggedShape(self.arcs.arc_splits).row_ids(1)

    def scores(self, batch: Batch) -> torch.Tensor:
        """The score of each arc with that of its frame, which has a gradient."""
        labels, frames = self.arcs.labels.long(), self.frames.long()
        reads, rows = labels != FINAL, take(labels.new_tensor(batch.rows), self.segments)
        read = pick(batch.log_probs, rows[reads], frames[reads], labels[reads])
        return self.graph_scores + read.new_zeros(len(reads)).masked_scatter(reads, read)

    def to_fsa(self, batch: Batch) -> Fsa:
        return Fsa._of(self.arcs, {**self.attributes, "scores": self.scores(batch)})._shown_on(
            batch.log_probs.device
        )


def lattices(graph: Fsa, batch: Batch, search: Search) -> Paths:
    """The lattice of each segment in its graph, or in the one for all."""
    if (rule := graph._rule()) is None or rule.modified:
        return _search(graph, batch, search._asdict())
    options = {k: v for k, v in search._asdict().items() if k != "allow_partial"}
    found = K2Searcher.intersect_topology(rule.max_token + 1, _scores(batch), batch.rows, options)
    arrays, (_, outputs), frames = found
    attributes = {**graph._attributes, "aux_labels": to_torch(outputs)}
    zeros = torch.zeros(len(frames), device="cpu")
    return Paths(Arcs.of_arrays(arrays, False), to_torch(frames), zeros, attributes)


def _scores(batch: Batch) -> Scores:
    return Scores(as_array(readable(batch.log_probs.detach().cpu())), batch.lengths)


def best_paths(graph: Fsa, batch: Batch, search: Search) -> Paths:
    """The same with the best path alone."""
    # A search would not do for a modified topology, where a held token ties with a repeated one.
    if not isinstance(rule := graph._unedited_source(), CtcTopology):
        return _search(graph, batch, search._replace(lattice_beam=None)._asdict())
    paths = _best_classes(rule, batch)
    if graph._rule():
        return paths._replace(attributes={**graph._attributes, **paths.attributes})
    steps = to_torch(graph.arcs.native().topology_rows(flat_ints(paths.arcs.labels), rule.modified))
    attributes = select(graph._attributes, steps)
    return paths._replace(graph_scores=take(graph.scores, steps), attributes=attributes)


def _search(graph: Fsa, batch: Batch, options: dict[str, Any]) -> Paths:
    searcher, has_silent_arcs = graph._derive(
        "searcher",
        lambda: (K2Searcher(graph.arcs.native()), bool((graph.labels == NO_FRAME).any())),
    )
    allow_partial = options.pop("allow_partial")
    arrays, lists, found_frames = searcher.intersect(
        _scores(batch), batch.rows, options, allow_partial
    )
    splits, steps, frames = map(to_torch, (*lists, found_frames))
    arcs = Arcs.of_arrays(arrays, False)
    if not has_silent_arcs:
        return Paths(arcs, frames, take(graph.scores, steps), select(graph._attributes, steps))
    joined = RaggedTensor(RaggedShape(splits), steps)
    return Paths(
        arcs, frames, index_and_sum(graph.scores, joined), _join(graph._attributes, joined)
    )


def _join(attributes: Attributes, steps: RaggedTensor) -> Attributes:
    """An arc gets the scores and the output labels of those before it that take no frame."""
    joined = select(attributes, take(steps.values, steps.shape.row_splits(1)[1:] - 1))
    for name, value in attributes.items():
        if isinstance(value, RaggedTensor):
            joined[name] = value.index(steps).remove_axis(1)
        elif name == "aux_labels":
            joined[name] = RaggedTensor(steps.shape, take(value, steps.values)).remove_values_eq(0)
        elif is_score(value):
            joined[name] = index_and_sum(value, steps)
    return joined


def _best_classes(rule: CtcTopology, batch: Batch) -> Paths:
    """A topology accepts any string of classes, so its best path has the best of each frame."""
    classes = batch.log_probs.shape[2]
    if classes <= rule.max_token:
        raise ValueError(f"the scores have {classes} classes, but max_token is {rule.max_token}")
    found = batch.log_probs.detach()[:, :, : rule.max_token + 1].max(dim=2)
    scores, best = found.values.cpu(), found.indices.cpu()
    lengths = best.new_tensor(batch.lengths)[batch.rows, None]
    is_padding = torch.arange(best.shape[1], device="cpu") >= lengths
    scores = scores[batch.rows].masked_fill(is_padding, 0)
    if not (scores < torch.inf).all():
        raise ValueError("a frame has a score that is NaN or plus infinity")
    # A frame that allows no class leaves no path.
    lengths = lengths[:, 0].masked_fill((scores == -torch.inf).any(dim=1), -1)
    strings = to_numpy(best[batch.rows].contiguous()).astype("uint32")
    arrays, outputs = K2Arcs.topology_paths(strings, lengths.tolist())
    arcs, zeros = Arcs.of_arrays(arrays, False), torch.zeros(len(outputs), device="cpu")
    return Paths(arcs, arcs.rows[:, 0].clone(), zeros, {"aux_labels": to_torch(outputs)})
