"""Making graphs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal, Union, cast

import numpy as np
import torch

import ctcgraph
from ctcgraph._native import K2Arcs

from ._arcs import Arcs
from ._fsa import Fsa
from ._operations import add_epsilon_self_loops
from ._ragged_shape import RaggedShape
from ._ragged_tensor import RaggedTensor, adopt
from ._sources import Compiled, CtcTopology
from ._tensors import Device, flat_ints, native_device, torch_device

Lists = Union[Sequence[int], Sequence[Sequence[int]], RaggedTensor]


def ctc_graph(
    symbols: Sequence[Sequence[int]] | RaggedTensor, modified: bool = False, device: Device = None
) -> Fsa:
    """The CTC graph of each list of tokens. With `modified`, equal tokens need no blank between."""
    lists, device = _lists(symbols, device)
    topology: Literal["modified", "standard"] = "modified" if modified else "standard"
    return Fsa._lazy(Compiled(ctcgraph.ctc_graphs(lists, topology, native_device(device))), device)


def ctc_topo(max_token: int, modified: bool = False, device: Device = None) -> Fsa:
    """The graph that reads a class for each frame and writes tokens. It has no arcs until read."""
    if max_token < 0:
        raise ValueError(f"max_token is {max_token}, but the blank alone has the id 0")
    return Fsa._lazy(CtcTopology(max_token, modified), device)


def linear_fsa(labels: Lists, device: Device = None) -> Fsa:
    """The acceptor of one list of labels, or a batch for a list of lists."""
    lists, single = _as_ragged(labels)
    if (lists.values < 0).any():
        lowest = int(lists.values.min())
        raise ValueError(f"{lowest} cannot be a label: linear_fsa adds the arc that ends a graph")
    arrays = K2Arcs.linear(flat_ints(lists.shape.row_splits(1)), flat_ints(lists.values))
    return Fsa(Arcs.of_arrays(arrays, single, device or lists.device))


def linear_fst(labels: Lists, aux_labels: Lists) -> Fsa:
    """The transducer of one list of labels and one of outputs, or a batch for lists of lists."""
    fsa, outputs = linear_fsa(labels), linear_fsa(aux_labels)
    if fsa.arcs.shape() != outputs.arcs.shape():
        raise ValueError("labels and aux_labels must have the same lengths")
    fsa.aux_labels = outputs.labels.clone()
    return fsa


def linear_fsa_with_self_loops(fsas: Fsa) -> Fsa:
    """Linear acceptors without their ε arcs, scores or attributes, but with ε self-loops."""
    return add_epsilon_self_loops(_without_epsilons(fsas))


def linear_fst_with_self_loops(fsts: Fsa) -> Fsa:
    """Linear transducers with ε self-loops. Each ε arc is joined to the next, which gets its score
    and its output, so `aux_labels` become ragged."""
    reads = fsts.labels != 0
    runs = RaggedShape(torch.cat([fsts.labels.new_zeros(1), reads.nonzero()[:, 0] + 1]))
    joined = _without_epsilons(fsts)
    joined.aux_labels = RaggedTensor(runs, fsts.aux_labels).remove_values_leq(0)
    joined.scores = RaggedTensor(runs, fsts.scores).sum()
    return add_epsilon_self_loops(joined)


def _without_epsilons(fsas: Fsa) -> Fsa:
    labels = RaggedTensor(RaggedShape(fsas.arcs.arc_splits), fsas.labels).remove_values_leq(0)
    batch = linear_fsa(labels)
    return batch[0] if fsas.arcs.single else batch


def _lists(labels: object, device: Device) -> tuple[Sequence[Any], torch.device]:
    if isinstance(labels := adopt(labels), RaggedTensor):
        return labels.tolist(), torch_device(device or labels.device)
    return cast(Sequence[Any], labels), torch_device(device)


def _as_ragged(labels: Any) -> tuple[RaggedTensor, bool]:
    """Lists of labels, and whether one list was given alone."""
    if isinstance(labels := adopt(labels), RaggedTensor):
        if labels.num_axes != 2:
            raise ValueError(f"lists of labels have two axes, not {labels.num_axes}")
        return labels, False
    single = len(labels) == 0 or np.ndim(labels[0]) == 0
    return RaggedTensor([labels] if single else labels, torch.int32), single
