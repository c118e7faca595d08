"""Swapping the two sides of a graph."""

from __future__ import annotations

import torch

from ._arcs import FINAL, NO_FRAME, Arcs
from ._attributes import Attributes, select
from ._tensors import splits_of, take
from .ragged import RaggedShape, RaggedTensor

_OTHER_SIDE = {"labels_sym": "aux_labels_sym", "aux_labels_sym": "labels_sym"}


def invert_arcs(arcs: Arcs, attributes: Attributes) -> tuple[Arcs, Attributes]:
    if "aux_labels" not in attributes:
        raise ValueError("an acceptor cannot be inverted: it has no aux_labels")
    if (arcs.labels == NO_FRAME).any():
        raise NotImplementedError("a graph with arcs that take no frame cannot be inverted")
    attributes = {_OTHER_SIDE.get(name, name): value for name, value in attributes.items()}
    outputs = attributes.pop("aux_labels")
    if isinstance(outputs, RaggedTensor):
        return _invert_chains(arcs, outputs.remove_values_eq(FINAL), attributes)
    rows = arcs.rows.clone()
    rows[:, 2] = outputs.masked_fill(arcs.labels == FINAL, FINAL)
    return Arcs(arcs.batch, rows, arcs.single), {**attributes, "aux_labels": arcs.labels.clone()}


def _invert_chains(
    arcs: Arcs, outputs: RaggedTensor, attributes: Attributes
) -> tuple[Arcs, Attributes]:
    """Each arc becomes a link for each of its outputs. The new states follow the arc's source."""
    ends, output_splits = arcs.labels == FINAL, outputs.shape.row_splits(1)
    num_links = (output_splits.diff() + ends).clamp(min=1)
    links = RaggedShape(splits_of(num_links))
    arc = links.row_ids(1).long()
    step = torch.arange(len(arc), device=arc.device) - links.row_splits(1)[arc]
    first, last = step == 0, step == num_links[arc] - 1

    added_before_arc = splits_of(num_links - 1).long()
    number = added_before_arc[arcs.batch.row_splits(2).long()]
    number += torch.arange(len(number), device=arc.device)
    old_sources, old_destinations = (states[arc] for states in arcs.endpoints())
    inner = old_sources + added_before_arc[arc] + step
    sources, order = torch.where(first, number[old_sources], inner).sort(stable=True)
    destinations = torch.where(last, number[old_destinations], inner + 1)

    output = output_splits[arc] + step
    labels = take(outputs.values, output.masked_fill(output >= output_splits[arc + 1], -1))
    labels[last & ends[arc]] = FINAL
    aux_labels = arcs.labels[arc].masked_fill(~torch.where(ends[arc], last, first), 0)
    origins = arc.masked_fill(~first, -1)[order]
    state_splits, scores = number[arcs.state_splits.long()], take(arcs.scores, origins)
    inverted = Arcs.of_columns(
        state_splits, sources, destinations[order], labels[order], scores, arcs.single
    )
    return inverted, {**select(attributes, origins), "aux_labels": aux_labels[order]}
