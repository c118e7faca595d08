"""Best paths, as graphs with an arc for each frame and one that ends them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

import ctcgraph
import ctcgraph.torch
from ctcgraph._arrays import as_array
from ctcgraph._native import Scores
from ctcgraph.torch._tensors import readable

from ._arcs import FINAL, NO_FRAME, Arcs
from ._attributes import Attributes, is_score, select
from ._dense import Batch
from ._fsa import Fsa
from ._sources import CtcTopology
from ._tensors import splits_of, take, to_torch
from .ragged import RaggedShape, RaggedTensor


class Search(NamedTuple):
    beam: float
    min_active: int
    max_active: int
    allow_partial: bool


class Paths(NamedTuple):
    """The steps of each segment's path, of which there are none if it has no path."""

    shape: RaggedShape
    labels: torch.Tensor
    graph_scores: torch.Tensor
    attributes: Attributes

    def scores(self, batch: Batch) -> torch.Tensor:
        """The score of each step with that of its frame, which has a gradient."""
        segment, reads = self.shape.row_ids(1).long(), self.labels != FINAL
        frame = self.shape._places(1).long()
        row = segment.new_tensor(batch.rows)[segment]
        read = batch.log_probs[row[reads], frame[reads], self.labels[reads].long()]
        return self.graph_scores + read.new_zeros(len(reads)).masked_scatter(reads, read)

    def to_fsa(self, batch: Batch) -> Fsa:
        """Linear graphs, with no states where there is no path."""
        steps = self.shape.row_splits(1).diff()
        state_splits = splits_of(steps + (steps > 0))
        has_arc = torch.ones(int(state_splits[-1]), dtype=torch.int32, device=steps.device)
        has_arc[state_splits[1:][steps > 0].long() - 1] = 0
        sources = self.shape._places(1)
        rows = torch.stack([sources, sources + 1, self.labels, torch.zeros_like(sources)], dim=1)
        arcs = Arcs(RaggedShape(state_splits, splits_of(has_arc)), rows, single=False)
        return Fsa._of(arcs, {**self.attributes, "scores": self.scores(batch)})


def best_paths(graph: Fsa, batch: Batch, search: Search) -> Paths:
    """The path of each segment through its graph, or through the one for all."""
    # A search would not do for a modified topology, where a held token ties with a repeated one.
    if isinstance(rule := graph._unedited_source(), CtcTopology):
        paths = _best_classes(rule, batch)
        if graph._rule():
            return paths._replace(attributes={**graph._attributes, **paths.attributes})
        steps = _topology_arcs(graph.arcs, rule, paths.labels)
        attributes = select(graph._attributes, steps)
        return paths._replace(graph_scores=take(graph.scores, steps), attributes=attributes)
    arcs = graph.arcs
    searchers, has_silent_arcs = graph._derive(
        "searchers", lambda: (_searchers(arcs), bool((arcs.labels == NO_FRAME).any()))
    )
    if len(searchers) == 1:
        by_row = searchers[0].find(batch.log_probs, batch.lengths, search)
        found = [by_row[row] for row in batch.rows]
    else:
        found = [
            searcher.find(batch.log_probs[row : row + 1], [batch.lengths[row]], search)[0]
            for searcher, row in zip(searchers, batch.rows)
        ]
    sizes = torch.tensor([len(path) for path in found], dtype=torch.int64)
    steps = to_torch(np.concatenate([np.empty(0, np.int64), *found])).to(graph.device)
    labels = take(arcs.labels, steps).masked_fill(steps < 0, FINAL)
    attributes = select(graph._attributes, steps)
    paths = Paths(
        RaggedShape(splits_of(sizes).to(graph.device)),
        labels,
        take(graph.scores, steps),
        attributes,
    )
    return _join_frames(paths) if has_silent_arcs else paths


def _best_classes(rule: CtcTopology, batch: Batch) -> Paths:
    """A topology accepts any string of classes, so its best path has the best of each frame."""
    classes = batch.log_probs.shape[2]
    if classes <= rule.max_token:
        raise ValueError(f"the scores have {classes} classes, but max_token is {rule.max_token}")
    scores, best = batch.log_probs.detach()[:, :, : rule.max_token + 1].max(dim=2)
    lengths = best.new_tensor(batch.lengths)[batch.rows, None]
    frames = torch.arange(best.shape[1] + 1, device=best.device)
    scores = scores[batch.rows].masked_fill(frames[:-1] >= lengths, 0)
    if not (scores < torch.inf).all():
        raise ValueError("a frame has a score that is NaN or plus infinity")
    # A frame that allows no class leaves no path, and so not even a last step.
    lengths = lengths.masked_fill((scores == -torch.inf).any(dim=1, keepdim=True), -1)
    padded = torch.nn.functional.pad(best[batch.rows], (0, 1))
    labels = padded.masked_fill(frames == lengths, FINAL)[frames <= lengths].int()
    held = (labels == labels.roll(1)) & (labels != FINAL)
    shape = RaggedShape(splits_of(lengths[:, 0] + 1))
    zeros = torch.zeros(len(labels), device=labels.device)
    return Paths(shape, labels, zeros, {"aux_labels": labels.masked_fill(held, 0)})


def _topology_arcs(arcs: Arcs, rule: CtcTopology, labels: torch.Tensor) -> torch.Tensor:
    """The arc of each step, in paths that hold each token for as long as it is read.

    The state of a token has its id. A modified topology leaves it with the token's last frame.
    """
    last = rule.max_token + 1
    states = labels.masked_fill(labels != labels.roll(-1), 0) if rule.modified else labels
    sources = states.clamp(min=0).roll(1)

    def key(source: torch.Tensor, destination: torch.Tensor, label: torch.Tensor) -> torch.Tensor:
        return (source.long() * (last + 1) + label + 1) * 2 + (destination == label)

    keys, order = key(*arcs.rows[:, :3].unbind(1)).sort()
    destinations = states.masked_fill(labels == FINAL, last)
    return order[torch.searchsorted(keys, key(sources, destinations, labels))]


def _join_frames(paths: Paths) -> Paths:
    """Joins each arc that takes no frame to the next, which gets its scores and output labels."""
    kept = paths.labels != NO_FRAME
    joined, last = splits_of(kept), kept.nonzero()[:, 0]
    groups = RaggedShape(torch.cat([last.new_zeros(1), last + 1]))

    def summed(scores: torch.Tensor) -> torch.Tensor:
        return torch.zeros_like(scores[last]).index_add(0, joined[:-1], scores)

    attributes = select(paths.attributes, last)
    for name, value in paths.attributes.items():
        if isinstance(value, RaggedTensor):
            attributes[name] = RaggedTensor(
                groups.compose(value.shape).remove_axis(1), value.values
            )
        elif name == "aux_labels":
            attributes[name] = RaggedTensor(groups, value).remove_values_eq(0)
        elif is_score(value):
            attributes[name] = summed(value)
    shape = RaggedShape(joined[paths.shape.row_splits(1).long()])
    return Paths(shape, paths.labels[last], summed(paths.graph_scores), attributes)


class _Searcher:
    """Decodes with one graph, and tells paths by the positions of k2's arcs in its batch."""

    def __init__(
        self, graph: ctcgraph.Fsa, arc_rows: NDArray[np.int32], final_rows: NDArray[np.int32]
    ) -> None:
        self._decoder = ctcgraph.Decoder(graph) if graph.num_states else None
        self._arc_rows, self._final_rows = arc_rows, final_rows

    def find(
        self, log_probs: torch.Tensor, lengths: Sequence[int], search: Search
    ) -> list[NDArray[np.int32]]:
        """A partial path ends in the position -1."""
        none = np.empty(0, np.int32)
        if self._decoder is None:
            return [none] * len(lengths)
        # Unlike `ctcgraph.decode`, k2 takes scores above 0 without a warning.
        scores = Scores(as_array(readable(log_probs.detach().cpu())), lengths)
        limits = {name: getattr(search, name) for name in ("beam", "min_active", "max_active")}
        hypotheses = scores.decode(self._decoder, {**limits, "prefer_complete": True})
        graph, paths = self._decoder.graph, []
        for hypothesis, length in zip(hypotheses, lengths):
            arcs = hypothesis.arcs
            if not hypothesis.partial:
                state = graph.destinations[arcs[-1]] if len(arcs) else 0
                paths.append(np.append(self._arc_rows[arcs], self._final_rows[state]))
            elif search.allow_partial and np.sum(graph.inputs[arcs] != ctcgraph.EPSILON) == length:
                paths.append(np.append(self._arc_rows[arcs], -1))
            else:
                paths.append(none)
        return paths


def _searchers(arcs: Arcs) -> list[_Searcher]:
    graphs, arc_rows, final_rows = arcs.native().to_graphs("tropical")
    searchers = []
    for graph in graphs:
        own_arcs, arc_rows = np.split(arc_rows, [graph.num_arcs])
        own_finals, final_rows = np.split(final_rows, [graph.num_states])
        searchers.append(_Searcher(graph, own_arcs, own_finals))
    return searchers
