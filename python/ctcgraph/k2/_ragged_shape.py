"""The sizes of nested lists, in k2's layout."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from itertools import chain
from typing import Any, NoReturn, SupportsIndex

import numpy as np
import torch

from ctcgraph._arrays import refuse_tracing
from ctcgraph._native import RowSplits, k2_take_rows
from ctcgraph.torch._tensors import upload

from ._tensors import Device, Partial, flat_ints, not_offered, splits_of, to_torch, torch_device


class RaggedShape(metaclass=Partial):
    """The sizes of nested lists. Each axis after the first has the start of each of its rows.

    It is made from those row splits, or from a text such as `[ [x x] [] ]`. The splits stay on the
    host, so no size is ever read from a GPU. Another device gets a copy of them when it is asked for.
    """

    __module__ = "ctcgraph.k2.ragged"

    def __init__(self, *row_splits: torch.Tensor | str) -> None:
        if not row_splits:
            raise ValueError("a ragged shape has at least two axes")
        refuse_tracing("a ragged tensor or a graph")
        axes = (
            flatten(parse(each.replace("x", "0")))[0]._splits if isinstance(each, str) else [each]
            for each in row_splits
        )
        given = list(chain.from_iterable(axes))
        self._splits: tuple[torch.Tensor, ...] = tuple(splits.int().cpu() for splits in given)
        self._device = given[0].device
        self._uploaded: dict[int, torch.Tensor] = {}

    @staticmethod
    def regular_ragged_shape(dim0: int, dim1: int) -> RaggedShape:
        """The shape of `dim0` rows of `dim1` elements."""
        if min(dim0, dim1) < 0:
            raise ValueError(f"a shape cannot have {dim0} rows of {dim1} elements")
        return RaggedShape(torch.arange(dim0 + 1, device="cpu") * dim1)

    @property
    def num_axes(self) -> int:
        return len(self._splits) + 1

    @property
    def dim0(self) -> int:
        return len(self._splits[0]) - 1

    @property
    def device(self) -> torch.device:
        return self._device

    def numel(self) -> int:
        """The number of elements on the last axis."""
        return int(self._splits[-1][-1])

    def tot_size(self, axis: int) -> int:
        """The number of elements on `axis`."""
        return int(self._on_host(axis)[-1]) if axis else self.dim0

    def tot_sizes(self) -> tuple[int, ...]:
        return tuple(map(self.tot_size, range(self.num_axes)))

    def max_size(self, axis: int) -> int:
        """The length of the longest row on `axis`, from 1."""
        sizes = self._on_host(axis).diff()
        return int(sizes.max()) if len(sizes) else 0

    def row_splits(self, axis: int) -> torch.Tensor:
        """Where each row starts on `axis`, from 1, and then their total."""
        if axis not in self._uploaded:
            self._uploaded[axis] = upload(self._on_host(axis), self._device)
        return self._uploaded[axis]

    def row_ids(self, axis: int) -> torch.Tensor:
        """The row of each element on `axis`, from 1."""
        return upload(self._row_ids(axis), self._device)

    def get_layer(self, layer: int) -> RaggedShape:
        """The shape of the axes `layer` and `layer + 1`."""
        return self._with(self._on_host(layer + 1))

    def compose(self, other: RaggedShape) -> RaggedShape:
        """The shape in which each element of this one is a row of `other`."""
        if self.numel() != other.dim0:
            raise ValueError(f"{self.numel()} elements cannot be {other.dim0} rows")
        return self._with(*self._splits, *other._splits)

    def remove_axis(self, axis: int) -> RaggedShape:
        """Joins the lists on `axis`."""
        if not 0 <= axis < self.num_axes:
            raise ValueError(f"a shape of {self.num_axes} axes has no axis {axis}")
        splits = list(self._splits)
        if 0 < axis < len(splits):
            splits[axis - 1] = splits[axis].index_select(0, splits[axis - 1])
        del splits[min(axis, len(splits) - 1)]
        return self._with(*splits)

    def index(
        self, axis: int, indexes: torch.Tensor, need_value_indexes: bool = True
    ) -> tuple[RaggedShape, torch.Tensor | None]:
        """Keeps these elements of `axis`, and gives the positions of their values.

        On axis 0, -1 is an empty row. On another, the elements must stay in the order of their rows.
        """
        shape, positions = self._index(axis, indexes)
        return shape, upload(positions, self._device) if need_value_indexes else None

    def to(self, device: Device) -> RaggedShape:
        device = torch_device(device or self._device)
        return self if device == self._device else self._with(*self._splits, device=device)

    def _with(self, *splits: torch.Tensor, device: torch.device | None = None) -> RaggedShape:
        """The shape of these splits on the host, by default for this one's device."""
        shape = RaggedShape(*splits)
        shape._device = device or self._device
        return shape

    # The tensors that the private methods give are on the host.
    def _on_host(self, axis: int) -> torch.Tensor:
        if not 0 < axis < self.num_axes:
            raise ValueError(f"a shape of {self.num_axes} axes has no row splits on axis {axis}")
        return self._splits[axis - 1]

    def _native(self, axis: int) -> RowSplits:
        return RowSplits(flat_ints(self._on_host(axis)))

    def _row_ids(self, axis: int) -> torch.Tensor:
        return to_torch(self._native(axis).row_ids())

    def _places(self, axis: int) -> torch.Tensor:
        """The position of each element on `axis` within its row."""
        starts = self._on_host(axis).index_select(0, self._row_ids(axis))
        return torch.arange(len(starts), dtype=torch.int32, device="cpu") - starts

    def _index(self, axis: int, indexes: torch.Tensor) -> tuple[RaggedShape, torch.Tensor]:
        if axis == 0:
            return self._take(indexes)
        positions = indexes.to("cpu", torch.int32)
        rows = self._row_ids(axis).index_select(0, positions)
        splits = [*self._splits[: axis - 1], splits_of_ids(rows, self.tot_size(axis - 1))]
        if axis + 1 < self.num_axes:
            inner, positions = RaggedShape(*self._splits[axis:])._take(positions)
            splits += inner._splits
        return self._with(*splits), positions

    def _take(self, rows: torch.Tensor) -> tuple[RaggedShape, torch.Tensor]:
        """The shape of these rows, of which -1 is empty, and the positions of their elements."""
        taken, positions = [], flat_ints(rows)
        if len(positions) and not -1 <= positions.min() <= positions.max() < self.dim0:
            span = f"from {positions.min()} to {positions.max()}"
            raise IndexError(f"the indexes go {span}, but there are {self.dim0} rows")
        for axis in range(1, self.num_axes):
            starts = flat_ints(self._on_host(axis)).view(np.uint32)
            splits, positions = k2_take_rows(starts, positions.view(np.uint32))
            taken.append(to_torch(splits))
        return self._with(*taken), to_torch(positions)

    def _slice(self, start: int, end: int) -> tuple[RaggedShape, int, int]:
        """The shape of a run of rows, and where their elements start and end."""
        taken = []
        for splits in self._splits:
            taken.append(splits[start : end + 1] - splits[start])
            start, end = int(splits[start]), int(splits[end])
        return self._with(*taken), start, end

    @staticmethod
    def _cat(shapes: Sequence[RaggedShape]) -> RaggedShape:
        if len({shape.num_axes for shape in shapes}) != 1:
            raise ValueError(
                "ragged tensors can be joined only if they have the same number of axes"
            )
        axes = zip(*(shape._splits for shape in shapes))
        return shapes[0]._with(*(splits_of(torch.cat([s.diff() for s in axis])) for axis in axes))

    def _nest(self, items: list[Any]) -> list[Any]:
        for splits in reversed(self._splits):
            starts = splits.tolist()
            items = [items[start:end] for start, end in zip(starts, starts[1:])]
        return items

    def __getitem__(self, i: SupportsIndex) -> RaggedShape:
        row = range(self.dim0)[i]
        return self._slice(row, row + 1)[0].remove_axis(0)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, RaggedShape)
            and self.num_axes == other.num_axes
            and all(map(torch.equal, self._splits, other._splits))
        )

    def __repr__(self) -> str:
        return f"RaggedShape({[splits.tolist() for splits in self._splits]})"

    def __str__(self) -> str:
        """k2's text, such as `[ [ x x ] [ ] ]`."""
        words = json.dumps(self._nest([0] * self.numel())).replace(", ", "").replace("0", "x")
        return " ".join(words)

    def __getstate__(self) -> dict[str, Any]:
        return {"_splits": tuple(map(self.row_splits, range(1, self.num_axes)))}

    def __setstate__(self, state: dict[str, Any]) -> None:
        RaggedShape.__init__(self, *state["_splits"])

    def __getattr__(self, name: str) -> NoReturn:
        not_offered(f"RaggedShape.{name}")


def splits_of_ids(row_ids: torch.Tensor, rows: int = 0) -> torch.Tensor:
    """The row splits of elements in these rows, of which there are at least `rows`."""
    if (row_ids.diff() < 0).any():
        raise ValueError("the elements of a ragged tensor must be in the order of their rows")
    return splits_of(torch.bincount(row_ids, minlength=rows))


def parse(text: str) -> Any:
    """Nested lists from k2's text, whose commas are optional."""

    def as_json(number: re.Match[str]) -> str:
        is_whole = number[0].lstrip("+-").isdigit()
        return json.dumps(int(number[0]) if is_whole else float(number[0]))

    try:
        items = re.sub(r"[^\s,\[\]]+", as_json, text.replace(",", " ").replace("[", " ["))
        return json.loads(re.sub(r"(?<=[^\s\[])\s+(?=[^\s\]])", ",", items))
    except ValueError as cause:
        raise ValueError(f"{text!r} is not a list of lists of numbers") from cause


def flatten(rows: Sequence[Any]) -> tuple[RaggedShape, list[Any]]:
    """The shape and the values of nested lists."""
    splits: list[torch.Tensor] = []
    while not splits or (len(rows) > 0 and isinstance(rows[0], (list, tuple))):
        splits.append(
            splits_of(torch.tensor(list(map(len, rows)), dtype=torch.int64, device="cpu"))
        )
        rows = list(chain.from_iterable(rows))
    return RaggedShape(*splits), list(rows)
