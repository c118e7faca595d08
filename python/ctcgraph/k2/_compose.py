"""Composition and trimming.

The package does the work on graphs that carry each arc's position in place of a label, so that the
result tells where its scores and attributes come from.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch

import ctcgraph

from ._arcs import FINAL, NO_FRAME, Arcs
from ._attributes import Attributes, merge, select
from ._fsa import Fsa
from ._graphs import ctc_topo
from ._sources import CtcTopology
from ._tensors import splits_of, take, to_numpy, to_torch


def connect(fsa: Fsa) -> Fsa:
    """Keeps the states that lie on a path from the start to the last state."""
    positions = torch.arange(fsa.num_arcs)
    graphs = [graph.connect() for graph in _relabelled(fsa.arcs, positions, positions)]
    state_splits, sources, destinations, kept, _ = _columns(graphs, fsa.device)
    labels, scores = fsa.labels[kept], fsa.scores[kept]
    arcs = Arcs.of_columns(state_splits, sources, destinations, labels, scores, fsa.arcs.single)
    return Fsa._of(arcs, select(fsa._attributes, kept))


def compose(
    a_fsa: Fsa, b_fsa: Fsa, treat_epsilons_specially: bool = True, inner_labels: str | None = None
) -> Fsa:
    """Feeds `a_fsa.aux_labels` to `b_fsa.labels`, and trims the result. No arcs need be sorted.

    Either may be one graph for all of the other. Unless `treat_epsilons_specially`, 0 is a label
    like any other. `inner_labels` names an attribute for the labels that were matched.
    """
    if rule := a_fsa._rule():
        a_fsa = Fsa._of(*_topology_for(rule, b_fsa.labels, a_fsa))
    outputs = getattr(a_fsa, "aux_labels", None)
    if not isinstance(outputs, torch.Tensor):
        raise TypeError("the left graph of a composition needs aux_labels that are not ragged")
    a, b = a_fsa.arcs, b_fsa.arcs

    def matched(labels: torch.Tensor, ends: torch.Tensor) -> torch.Tensor:
        silent = (labels == NO_FRAME) | ((labels == 0) & treat_epsilons_specially)
        return labels.masked_fill(silent, ctcgraph.EPSILON).masked_fill(ends, ctcgraph.WILDCARD)

    lefts = _relabelled(a, torch.arange(len(a.rows)), matched(outputs, a.labels == FINAL))
    rights = _relabelled(b, matched(b.labels, b.labels == FINAL), torch.arange(len(b.rows)))
    if len(lefts) != len(rights) and 1 not in (len(lefts), len(rights)):
        raise ValueError(f"a batch of {len(lefts)} cannot be composed with one of {len(rights)}")
    count = len(rights) if len(lefts) == 1 else len(lefts)
    graphs = [lefts[i % len(lefts)].compose(rights[i % len(rights)]) for i in range(count)]

    state_splits, sources, destinations, left, right = _columns(graphs, a_fsa.device)
    inner = take(b.labels, right)
    labels = torch.where(left < 0, inner, take(a.labels, left))
    scores = take(a.scores, left) + take(b.scores, right)
    arcs = Arcs.of_columns(
        state_splits, sources, destinations, labels, scores, a.single and b.single
    )
    of_left, of_right = select(a_fsa._attributes, left), select(b_fsa._attributes, right)
    for name in ("aux_labels", "aux_labels_sym"):
        of_left.pop(name, None)
    of_right.pop("labels_sym", None)
    attributes = {"aux_labels": inner.clamp(min=FINAL), **merge(of_left, of_right)}
    return Fsa._of(arcs, {**attributes, inner_labels: inner} if inner_labels else attributes)


def _topology_for(rule: CtcTopology, labels: torch.Tensor, topo: Fsa) -> tuple[Arcs, Attributes]:
    """The part of a topology that writes these labels."""
    tokens = torch.unique(labels[(labels > 0) & (labels <= rule.max_token)])
    part = ctc_topo(len(tokens), rule.modified, labels.device)
    # An index of -1 picks the last entry.
    names = torch.cat([tokens.new_zeros(1), tokens, tokens.new_full([1], FINAL)])
    part.labels = names[part.labels.long()]
    return part.arcs, {**topo._attributes, "aux_labels": names[part.aux_labels.long()]}


def _relabelled(arcs: Arcs, inputs: torch.Tensor, outputs: torch.Tensor) -> list[ctcgraph.Fsa]:
    """Graphs with all of these arcs, whose last state is final."""
    state_starts = to_numpy(arcs.state_splits)
    final_scores = np.full(state_starts[-1], -np.inf, dtype=np.float32)
    final_scores[state_starts[1:][np.diff(state_starts) > 0] - 1] = 0
    columns = map(to_numpy, (arcs.rows[:, 0], arcs.rows[:, 1], inputs, outputs))
    arc_starts = to_numpy(arcs.arc_splits)
    return list(ctcgraph.FsaVec.from_arrays(state_starts, arc_starts, final_scores, *columns))


def _columns(graphs: Sequence[ctcgraph.Fsa], device: torch.device) -> list[torch.Tensor]:
    """The first state of each graph, then the sources, destinations, inputs and outputs.

    States are positions in the batch. The one final state of each graph is moved to its end, which
    keeps the sources in order, since it has no arcs.
    """
    state_splits = splits_of(torch.tensor([graph.num_states for graph in graphs]))
    parts = [np.empty((4, 0), dtype=np.int64)]
    for graph, first in zip(graphs, state_splits.tolist()):
        is_final = graph.final_scores > -np.inf
        number = first + np.where(is_final, graph.num_states, np.cumsum(~is_final)) - 1
        states = number[graph.sources], number[graph.destinations]
        parts.append(np.stack([*states, graph.inputs, graph.outputs]))
    return [state_splits.to(device), *to_torch(np.concatenate(parts, axis=1)).to(device)]
