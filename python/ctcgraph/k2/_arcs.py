"""Arcs as k2 lays them out.

k2 has no final scores. Each graph ends in a state of its own, which arcs labelled -1 enter.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NoReturn

import torch
from numpy.typing import NDArray

import ctcgraph
from ctcgraph._native import K2Arcs, k2_digest, k2_splits
from ctcgraph.torch._tensors import upload

from ._ragged_shape import RaggedShape
from ._tensors import Device, Partial, copy_of, flat_ints, not_offered, take, to_torch

FINAL = -1
# The label of an arc that takes no frame. An HLG.fst has such arcs, and k2 has no way to say so.
NO_FRAME = -2


class Arcs(metaclass=Partial):
    """The arcs of a batch, as rows of source, destination, label and the bits of the score."""

    # The version of `rows` at which an operation had trimmed them. k2 also trusts such a record.
    _trimmed_version = -1

    def __init__(self, shape: RaggedShape, rows: torch.Tensor, single: bool) -> None:
        # Tensors of inference mode do not count their changes, which is how an edit is noticed.
        if rows.is_inference():
            with torch.inference_mode(False):
                rows = rows.clone()
        self.batch = shape
        self.rows = rows
        self.single = single

    @staticmethod
    def of_tensor(tensor: torch.Tensor) -> Arcs:
        """Reads `Fsa.as_dict()["arcs"]`: the rows of one graph, or a batch with its offsets."""
        if tensor.dtype != torch.int32 or (tensor.ndim != 1 and tensor.shape[1:] != (4,)):
            raise ValueError("arcs are an int32 tensor of four columns, or a stored batch")
        tensor, single = tensor.contiguous(), tensor.ndim == 2
        splits, start = k2_splits(flat_ints(tensor), not single)
        shape = RaggedShape(*map(to_torch, splits)).to(tensor.device)
        return Arcs(shape, tensor if single else tensor[start:].reshape(-1, 4).clone(), single)

    def to_tensor(self) -> torch.Tensor:
        """The reverse of `of_tensor`."""
        if self.single:
            return self.rows
        head = self.rows.new_tensor([self.batch.dim0, 0])
        return torch.cat([head, self.state_splits, self.arc_splits, self.rows.flatten()])

    @staticmethod
    def of_arrays(arrays: Sequence[NDArray[Any]], single: bool) -> Arcs:
        """Takes what the native module gives: the state splits, the arc splits and the flat rows."""
        *splits, rows = map(to_torch, arrays)
        return Arcs(RaggedShape(*splits), rows.view(-1, 4), single)

    @staticmethod
    def of_graphs(graphs: ctcgraph.FsaVec, single: bool) -> tuple[Arcs, torch.Tensor]:
        """The arcs and their output labels. A state's final arc follows its other arcs."""
        arrays, outputs = K2Arcs.of_graphs(graphs)
        return Arcs.of_arrays(arrays, single), to_torch(outputs)

    def mark_trimmed(self) -> None:
        self._trimmed_version = self.rows._version

    @property
    def is_trimmed(self) -> bool:
        """Whether every state is known to lie on a path."""
        return self._trimmed_version == self.rows._version

    def digest(self) -> int:
        """It notices the edits through `.data` and `.numpy()` that a tensor's version misses."""
        return k2_digest(flat_ints(self.rows))

    def native(self) -> K2Arcs:
        """A view for the native module, of a copy if the arcs are on a GPU."""
        return K2Arcs(*map(flat_ints, (*self.batch._splits, self.rows)))

    @staticmethod
    def cat(parts: Sequence[Arcs]) -> Arcs:
        if not parts:
            none = torch.zeros(1, dtype=torch.int32, device="cpu")
            return Arcs(RaggedShape(none, none), none.new_zeros(0, 4), single=False)
        shape = RaggedShape._cat([part.batch for part in parts])
        return Arcs(shape, torch.cat([part.rows for part in parts]), single=False)

    def to(self, device: Device) -> Arcs:
        shape = self.batch.to(device)
        return Arcs(shape, upload(self.rows, shape.device), self.single)

    def take(self, graphs: torch.Tensor) -> tuple[Arcs, torch.Tensor]:
        """The batch of these graphs, of which -1 is empty, and the positions of its arcs."""
        shape, positions = self.batch._take(graphs)
        return Arcs(shape, take(self.rows, positions), single=False), positions

    @property
    def state_splits(self) -> torch.Tensor:
        """The first state of each graph, and then the number of states."""
        return self.batch.row_splits(1)

    @property
    def arc_splits(self) -> torch.Tensor:
        """The first arc of each graph, and then the number of arcs."""
        return self.batch.row_splits(2).index_select(0, self.state_splits)

    @property
    def labels(self) -> torch.Tensor:
        return self.rows[:, 2]

    @property
    def scores(self) -> torch.Tensor:
        with torch.inference_mode(False):
            return self.rows.view(torch.float32)[:, 3].detach()

    def shape(self) -> RaggedShape:
        """The axes are graph, state and arc, of which a single graph lacks the first."""
        return self.batch.remove_axis(0) if self.single else self.batch

    def values(self) -> torch.Tensor:
        return self.rows

    def num_axes(self) -> int:
        return self.shape().num_axes

    def dim0(self) -> int:
        return self.shape().dim0

    def num_elements(self) -> int:
        return len(self.rows)

    def tot_size(self, axis: int) -> int:
        return self.shape().tot_size(axis)

    def row_splits(self, axis: int) -> torch.Tensor:
        return self.shape().row_splits(axis)

    def row_ids(self, axis: int) -> torch.Tensor:
        return self.shape().row_ids(axis)

    def clone(self) -> Arcs:
        return Arcs(self.batch, copy_of(self.rows), self.single)

    def index(self, axis: int, i: int) -> tuple[Arcs, int]:
        """Graph `i` of a batch, and the position of its first arc."""
        if axis != 0 or self.single:
            raise ValueError("only the graphs of a batch, on axis 0, can be indexed")
        graph = range(self.batch.dim0)[i]
        shape, start, end = self.batch._slice(graph, graph + 1)
        return Arcs(shape, self.rows[start:end].clone(), single=True), start

    def __getattr__(self, name: str) -> NoReturn:
        not_offered(f"Fsa.arcs.{name}")
