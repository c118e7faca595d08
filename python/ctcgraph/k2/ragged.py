"""Lists of lists in flat tensors: as much of k2's as reading a best path takes."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any, NoReturn, SupportsIndex

import torch

from ._tensors import Device, not_offered, splits_of

# The module that a pickle names for k2's ragged tensors.
STORED_MODULE = "_k2.ragged"


class RaggedShape:
    """The sizes of nested lists. Each axis after the first has the start of each of its rows."""

    def __init__(self, *row_splits: torch.Tensor) -> None:
        if not row_splits:
            raise ValueError("a ragged shape has at least two axes")
        self._splits = tuple(splits.int() for splits in row_splits)

    @property
    def num_axes(self) -> int:
        return len(self._splits) + 1

    @property
    def dim0(self) -> int:
        return len(self._splits[0]) - 1

    @property
    def device(self) -> torch.device:
        return self._splits[0].device

    def numel(self) -> int:
        """The number of elements on the last axis."""
        return int(self._splits[-1][-1])

    def row_splits(self, axis: int) -> torch.Tensor:
        """Where each row starts on `axis`, from 1, and then their total."""
        if not 0 < axis < self.num_axes:
            raise ValueError(f"a shape of {self.num_axes} axes has no row splits on axis {axis}")
        return self._splits[axis - 1]

    def row_ids(self, axis: int) -> torch.Tensor:
        """The row of each element on `axis`, from 1."""
        return torch.repeat_interleave(self.row_splits(axis).diff()).int()

    def compose(self, other: RaggedShape) -> RaggedShape:
        """The shape in which each element of this one is a row of `other`."""
        if self.numel() != other.dim0:
            raise ValueError(f"{self.numel()} elements cannot be {other.dim0} rows")
        return RaggedShape(*self._splits, *other._splits)

    def remove_axis(self, axis: int) -> RaggedShape:
        """Joins the lists on `axis`."""
        if not 0 <= axis < self.num_axes:
            raise ValueError(f"a shape of {self.num_axes} axes has no axis {axis}")
        splits = list(self._splits)
        if 0 < axis < len(splits):
            splits[axis - 1] = splits[axis][splits[axis - 1].long()]
        del splits[min(axis, len(splits) - 1)]
        return RaggedShape(*splits)

    def to(self, device: Device) -> RaggedShape:
        return RaggedShape(*(splits.to(device) for splits in self._splits))

    def _take(self, rows: torch.Tensor) -> tuple[RaggedShape, torch.Tensor]:
        """The shape of these rows, of which -1 is empty, and the positions of their elements."""
        taken, rows = [], rows.long()
        for splits in self._splits:
            starts = splits[rows].long()
            sizes = (splits[rows + 1] - starts).masked_fill(rows < 0, 0)
            taken.append(splits_of(sizes))
            rows = (starts - taken[-1][:-1]).repeat_interleave(sizes)
            rows += torch.arange(len(rows), device=rows.device)
        return RaggedShape(*taken), rows

    @staticmethod
    def _cat(shapes: Sequence[RaggedShape]) -> RaggedShape:
        axes = zip(*(shape._splits for shape in shapes))
        return RaggedShape(*(splits_of(torch.cat([s.diff() for s in axis])) for axis in axes))

    def _nest(self, items: list[Any]) -> list[Any]:
        for splits in reversed(self._splits):
            starts = splits.tolist()
            items = [items[start:end] for start, end in zip(starts, starts[1:])]
        return items

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, RaggedShape)
            and self.num_axes == other.num_axes
            and all(map(torch.equal, self._splits, other._splits))
        )

    def __repr__(self) -> str:
        return f"RaggedShape({[splits.tolist() for splits in self._splits]})"

    def __getattr__(self, name: str) -> NoReturn:
        not_offered(f"RaggedShape.{name}")


class RaggedTensor:
    """Lists of lists of numbers, made from such lists or from a shape and its flat values."""

    __module__ = STORED_MODULE

    def __init__(
        self,
        data: RaggedShape | Sequence[Sequence[Any]],
        value: torch.Tensor | torch.dtype | None = None,
        *,
        dtype: torch.dtype | None = None,
        device: Device = None,
    ) -> None:
        """After lists, the second argument is their `dtype`, as in k2."""
        if not isinstance(data, RaggedShape):
            if isinstance(data, str) or isinstance(value, torch.Tensor):
                raise TypeError("a RaggedTensor is made of lists, or of a RaggedShape and values")
            dtype = dtype or value
            data, value = _flatten(data)
        if not isinstance(value, torch.Tensor) or value.shape != (data.numel(),):
            raise ValueError(f"this shape needs a vector of {data.numel()} values")
        self.values: torch.Tensor = value.to(device=device, dtype=dtype)
        self.shape: RaggedShape = data.to(self.values.device)

    @property
    def num_axes(self) -> int:
        return self.shape.num_axes

    @property
    def dim0(self) -> int:
        return self.shape.dim0

    @property
    def device(self) -> torch.device:
        return self.values.device

    def tolist(self) -> list[Any]:
        return self.shape._nest(self.values.tolist())

    def remove_values_leq(self, cutoff: float) -> RaggedTensor:
        """Keeps the values above `cutoff`."""
        return self._keep(self.values > cutoff)

    def remove_values_eq(self, target: float) -> RaggedTensor:
        """Keeps the values other than `target`."""
        return self._keep(self.values != target)

    def to(self, device: Device) -> RaggedTensor:
        return RaggedTensor(self.shape, self.values, device=device)

    def clone(self) -> RaggedTensor:
        return RaggedTensor(self.shape, self.values.clone())

    def _keep(self, kept: torch.Tensor) -> RaggedTensor:
        *outer, last = self.shape._splits
        return RaggedTensor(RaggedShape(*outer, splits_of(kept)[last.long()]), self.values[kept])

    def _take(self, rows: torch.Tensor) -> RaggedTensor:
        shape, positions = self.shape._take(rows)
        return RaggedTensor(shape, self.values[positions])

    def __getitem__(self, index: SupportsIndex | slice) -> torch.Tensor | RaggedTensor:
        rows = range(self.dim0)[index]
        if isinstance(rows, range):
            return self._take(torch.tensor(rows, device=self.device))
        row = self._take(torch.tensor([rows], device=self.device))
        if self.num_axes == 2:
            return row.values
        return RaggedTensor(row.shape.remove_axis(0), row.values)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, RaggedTensor)
            and self.shape == other.shape
            and torch.equal(self.values, other.values)
        )

    def __repr__(self) -> str:
        return f"RaggedTensor({self.tolist()}, dtype={self.values.dtype})"

    def __getattr__(self, name: str) -> NoReturn:
        not_offered(f"RaggedTensor.{name}")

    def __deepcopy__(self, memo: object) -> RaggedTensor:
        return self.clone()

    def __reduce_ex__(self, protocol: SupportsIndex) -> str | tuple[Any, ...]:
        # Pickle refuses to write a name that stands for another class, as it does beside real k2.
        __import__(STORED_MODULE)
        stored = sys.modules[STORED_MODULE].RaggedTensor
        if stored is not RaggedTensor:
            return stored, (self.tolist(),)
        return super().__reduce_ex__(protocol)

    def __getstate__(self) -> tuple[Any, ...]:
        # This is k2's layout, in which a name stands for the row ids that it leaves out.
        axes = enumerate(self.shape._splits, 1)
        return *(item for axis, splits in axes for item in (splits, f"row_ids{axis}")), self.values

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        *axes, values = state
        RaggedTensor.__init__(self, RaggedShape(*axes[::2]), values)
        rows = self.dim0
        for splits in self.shape._splits:
            if splits.shape != (rows + 1,) or splits[0] != 0 or (splits.diff() < 0).any():
                raise ValueError("the row splits of a stored ragged tensor are damaged")
            rows = int(splits[-1])


def adopt(value: Any) -> Any:
    """Turns a ragged tensor of real k2's into ours, and leaves anything else."""
    if type(value).__module__ != STORED_MODULE or isinstance(value, RaggedTensor):
        return value
    splits = map(value.shape.row_splits, range(1, value.num_axes))
    return RaggedTensor(RaggedShape(*splits), value.values)


def _flatten(rows: Sequence[Any]) -> tuple[RaggedShape, torch.Tensor]:
    splits: list[torch.Tensor] = []
    while not splits or (rows and isinstance(rows[0], (list, tuple))):
        splits.append(splits_of(torch.tensor([len(row) for row in rows], dtype=torch.int64)))
        rows = [item for row in rows for item in row]
    floats = any(isinstance(item, float) for item in rows)
    return RaggedShape(*splits), torch.tensor(rows, dtype=torch.float32 if floats else torch.int32)


def __getattr__(name: str) -> NoReturn:
    not_offered(f"k2.ragged.{name}")
