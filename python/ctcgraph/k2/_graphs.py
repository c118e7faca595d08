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
from ._placement import on_cpu
from ._ragged_shape import RaggedShape
from ._ragged_tensor import RaggedTensor, adopt
from ._sources import Compiled, CtcTopology
from ._tensors import Device, flat_ints, torch_device

Lists = Union[Sequence[int], Sequence[Sequence[int]], RaggedTensor]


def ctc_graph(
    symbols: Sequence[Sequence[int]] | RaggedTensor, modified: bool = False, device: Device = None
) -> Fsa:
    """The CTC graph of each list of tokens. With `modified`, equal tokens need no blank between."""
    lists, device = _lists(symbols, device)
    topology: Literal["modified", "standard"] = "modified" if modified else "standard"
    return Fsa._lazy(Compiled(ctcgraph.ctc_graphs(lists, topology)), device)


def ctc_topo(max_token: int, modified: bool = False, device: Device = None) -> Fsa:
    """The graph that reads a class for each frame and writes tokens. It has no arcs until read."""
    if max_token < 0:
        raise ValueError(f"max_token is {max_token}, but the blank alone has the id 0")
    return Fsa._lazy(CtcTopology(max_token, modified), device)


def linear_fsa(labels: Lists, device: Device = None) -> Fsa:
    """The acceptor of one list of labels, or a batch for a list of lists."""
    lists, single = _as_ragged(labels)
    splits, values = flat_ints(lists.shape._on_host(1)), flat_ints(lists.values)
    if (lowest := values.min(initial=0)) < 0:
        raise ValueError(f"{lowest} cannot be a label: linear_fsa adds the arc that ends a graph")
    fsa = Fsa(Arcs.of_arrays(K2Arcs.linear(splits, values), single))
    return fsa._shown_on(torch_device(device or lists.device))


def linear_fst(labels: Lists, aux_labels: Lists) -> Fsa:
    """The transducer of one list of labels and one of outputs, or a batch for lists of lists."""
    return _with_outputs(linear_fsa(labels), linear_fsa(aux_labels))


@on_cpu
def _with_outputs(fsa: Fsa, outputs: Fsa) -> Fsa:
    if fsa.arcs.shape() != outputs.arcs.shape():
        raise ValueError("labels and aux_labels must have the same lengths")
    return Fsa(fsa.arcs, outputs.labels.clone())


@on_cpu
def linear_fsa_with_self_loops(fsas: Fsa) -> Fsa:
    """Linear acceptors without their ε arcs, scores or attributes, but with ε self-loops."""
    return add_epsilon_self_loops(_without_epsilons(fsas))


@on_cpu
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
