"""k2's text, with the arcs in the order in which they stand and any number of labels on each."""

from __future__ import annotations

from collections.abc import Sequence

import torch

from ctcgraph._native import k2_parse, k2_text

from ._arcs import NO_FRAME, Arcs
from ._attributes import Attributes
from ._tensors import flat_ints, to_torch
from .ragged import RaggedTensor


def aux_names(acceptor: bool | None, count: int | None, names: Sequence[str] | None) -> list[str]:
    """The names of the columns after the label, from k2's three ways to give them."""
    if names is None:
        wanted = int(acceptor is False) if count is None else count
        names = [f"aux_labels{number if number > 1 else ''}" for number in range(1, wanted + 1)]
    if count not in (None, len(names)) or acceptor not in (None, not names):
        raise ValueError("acceptor, num_aux_labels and aux_label_names disagree")
    return list(names)


def parse(text: str, names: Sequence[str]) -> tuple[Arcs, Attributes]:
    rows, aux_labels, splits = k2_parse(text, len(names))
    arcs = Arcs.of_arrays((*splits, rows), single=True)
    table = to_torch(aux_labels).reshape(len(arcs.rows), len(names))
    return arcs, {name: table[:, column].clone() for column, name in enumerate(names)}


def write(arcs: Arcs, attributes: Attributes, openfst: bool) -> str:
    if openfst and (arcs.labels == NO_FRAME).any():
        raise ValueError("in this text, an arc that takes no frame would read as a blank")
    columns, lists = [], []
    for _, value in sorted(attributes.items()):
        if isinstance(value, RaggedTensor) and (value.num_axes, value.dtype) == (2, torch.int32):
            lists.append((flat_ints(value.shape.row_splits(1)), flat_ints(value.values)))
        elif isinstance(value, torch.Tensor) and (value.ndim, value.dtype) == (1, torch.int32):
            columns.append(flat_ints(value))
    return k2_text(flat_ints(arcs.rows), arcs.dim0(), columns, lists, openfst)
