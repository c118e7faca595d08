"""Making graphs, and the operations on them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal, cast, overload

import numpy as np
import torch

import ctcgraph

from ._arcs import Arcs
from ._attributes import cat, select
from ._fsa import Fsa
from ._sources import Compiled, CtcTopology
from ._tensors import Device, native_device, torch_device
from .ragged import RaggedTensor, adopt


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


def linear_fsa(
    labels: Sequence[int] | Sequence[Sequence[int]] | RaggedTensor, device: Device = None
) -> Fsa:
    """The acceptor of one list of labels, or a batch for a list of lists."""
    lists, device = _lists(labels, device)
    single = len(lists) == 0 or np.ndim(lists[0]) == 0
    lists = [lists] if single else lists
    if any(ctcgraph.EPSILON in row for row in lists):
        raise ValueError("-1 cannot be among the labels: linear_fsa adds the arc that ends a graph")
    graphs = ctcgraph.FsaVec(map(ctcgraph.Fsa.linear, lists))
    return Fsa._lazy(Compiled(graphs, single, acceptor=True), device)


def _lists(labels: object, device: Device) -> tuple[Sequence[Any], torch.device]:
    if isinstance(labels := adopt(labels), RaggedTensor):
        return labels.tolist(), torch_device(device or labels.device)
    return cast(Sequence[Any], labels), torch_device(device)


def create_fsa_vec(fsas: Sequence[Fsa]) -> Fsa:
    """Puts single graphs in a batch, with their attributes."""
    if any(len(fsa.shape) != 2 for fsa in fsas):
        raise ValueError("create_fsa_vec takes single graphs, not batches")
    return Fsa._of(Arcs.cat([fsa.arcs for fsa in fsas]), cat([fsa._attributes for fsa in fsas]))


@overload
def arc_sort(fsa: Fsa, ret_arc_map: Literal[False] = False) -> Fsa: ...
@overload
def arc_sort(fsa: Fsa, ret_arc_map: Literal[True]) -> tuple[Fsa, torch.Tensor]: ...
def arc_sort(fsa: Fsa, ret_arc_map: bool = False) -> Fsa | tuple[Fsa, torch.Tensor]:
    """Orders each state's arcs by label, with -1 last, and then by destination."""
    if not ret_arc_map and (rule := fsa._rule()) and not rule.modified:
        return fsa
    arcs = fsa.arcs
    sources, destinations = arcs.endpoints()
    order = destinations.sort(stable=True).indices
    keys = sources * 2**32 + arcs.labels.long() % 2**32
    order = order[keys[order].sort(stable=True).indices]
    arcs, attributes = (
        Arcs(arcs.batch, arcs.rows[order], arcs.single),
        select(fsa._attributes, order),
    )
    result = Fsa._of(arcs, attributes)
    # A topology stays one, and is decoded as one, in any order of its arcs.
    if isinstance(source := fsa._unedited_source(), CtcTopology):
        result._reset(source, arcs, attributes, fsa.device)
    return (result, order.int()) if ret_arc_map else result


def invert(fsa: Fsa) -> Fsa:
    """Swaps `labels` and `aux_labels`. An arc with several of those becomes a chain."""
    return fsa.invert()
