"""Nested lists of numbers in one flat tensor."""

from __future__ import annotations

import math
import sys
from collections.abc import Sequence
from typing import Any, NoReturn, SupportsIndex, overload

import torch

from ctcgraph._native import RowSplits
from ctcgraph.torch._tensors import upload

from ._ragged_shape import RaggedShape, flatten, parse
from ._tensors import (
    Device,
    Partial,
    not_offered,
    splits_of,
    take,
    to_numpy,
    to_torch,
    torch_device,
)

# The module that a pickle names for k2's ragged tensors.
STORED_MODULE = "_k2.ragged"


class RaggedTensor(metaclass=Partial):
    """Nested lists of numbers, made from such lists, from their text, from a tensor, or from a shape
    and its flat values. Reductions work on the last axis, and are differentiable."""

    __module__ = STORED_MODULE

    def __init__(
        self,
        data: RaggedShape | Sequence[Sequence[Any]] | torch.Tensor | str = (),
        value: torch.Tensor | torch.dtype | None = None,
        device: Device = None,
        *,
        dtype: torch.dtype | None = None,
        shape: RaggedShape | None = None,
        tensor: torch.Tensor | None = None,
        s: str | None = None,
    ) -> None:
        """After anything but a shape, the second argument is the `dtype`, as in k2. `shape`, `tensor`
        and `s` are k2's other names for the first argument."""
        data = next((named for named in (shape, tensor, s) if named is not None), data)
        if not isinstance(data, RaggedShape):
            if isinstance(value, torch.Tensor):
                raise TypeError("a RaggedTensor is made of lists, or of a RaggedShape and values")
            dtype = dtype or value
            data, value = _shape_and_values(data, dtype)
        if not isinstance(value, torch.Tensor) or value.shape != (data.numel(),):
            raise ValueError(f"this shape needs a vector of {data.numel()} values")
        self.values: torch.Tensor = upload(
            value.to(dtype=dtype), torch_device(device or value.device)
        )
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

    @property
    def dtype(self) -> torch.dtype:
        return self.values.dtype

    @property
    def is_cuda(self) -> bool:
        return self.values.is_cuda

    @property
    def grad(self) -> torch.Tensor | None:
        return self.values.grad

    @property
    def requires_grad(self) -> bool:
        return self.values.requires_grad

    @requires_grad.setter
    def requires_grad(self, requires_grad: bool) -> None:
        self.requires_grad_(requires_grad)

    def requires_grad_(self, requires_grad: bool = True) -> RaggedTensor:
        self.values.requires_grad_(requires_grad)
        return self

    def numel(self) -> int:
        return len(self.values)

    def tot_size(self, axis: int) -> int:
        return self.shape.tot_size(axis)

    def tolist(self) -> list[Any]:
        return self.shape._nest(self.values.tolist())

    def to(
        self, device: Device | torch.dtype = None, dtype: torch.dtype | None = None
    ) -> RaggedTensor:
        """These values on another device, or of another type."""
        if isinstance(device, torch.dtype):
            device, dtype = None, device
        return RaggedTensor(self.shape, self.values, device, dtype=dtype)

    def clone(self) -> RaggedTensor:
        return RaggedTensor(self.shape, self.values.clone())

    def remove_axis(self, axis: int) -> RaggedTensor:
        """Joins the lists on `axis`, which is not the last."""
        if axis == self.num_axes - 1:
            raise ValueError("the last axis holds the values, so it cannot be removed")
        return RaggedTensor(self.shape.remove_axis(axis), self.values)

    def remove_values_leq(self, cutoff: float) -> RaggedTensor:
        """Keeps the values above `cutoff`."""
        return self._keep(self.values > cutoff)

    def remove_values_eq(self, target: float) -> RaggedTensor:
        """Keeps the values other than `target`."""
        return self._keep(self.values != target)

    @overload
    def index(self, indexes: RaggedTensor) -> RaggedTensor: ...
    @overload
    def index(
        self, indexes: torch.Tensor, axis: int, need_value_indexes: bool = False
    ) -> tuple[RaggedTensor, torch.Tensor | None]: ...
    def index(
        self, indexes: RaggedTensor | torch.Tensor, axis: int = 0, need_value_indexes: bool = False
    ) -> RaggedTensor | tuple[RaggedTensor, torch.Tensor | None]:
        """Ragged `indexes` are each replaced by a row. A tensor works as in `RaggedShape.index`."""
        if isinstance(indexes, RaggedTensor):
            rows = self._take(indexes.values)
            return RaggedTensor(indexes.shape.compose(rows.shape), rows.values)
        shape, positions = self.shape._index(axis, indexes)
        positions = upload(positions, self.device)
        taken = RaggedTensor(shape, self.values.index_select(0, positions))
        return taken, positions if need_value_indexes else None

    def arange(self, axis: int, begin: int, end: int) -> RaggedTensor:
        """The lists `begin` to `end` of `axis`, without the axes before it. It shares the values."""
        if not 0 <= begin <= end <= self.tot_size(axis):
            raise IndexError(f"axis {axis} has no lists from {begin} to {end}")
        shape, start, stop = RaggedShape(*self.shape._splits[axis:])._slice(begin, end)
        return RaggedTensor(shape, self.values[start:stop])

    @staticmethod
    def cat(srcs: Sequence[RaggedTensor], axis: int) -> RaggedTensor:
        """On axis 0, the rows of one after those of another. On axis 1, row joined with row."""
        shape = RaggedShape._cat([src.shape for src in srcs])
        stacked = RaggedTensor(shape, torch.cat([src.values for src in srcs]))
        if axis == 0:
            return stacked
        if axis != 1 or len({src.dim0 for src in srcs}) > 1:
            raise ValueError("ragged tensors are joined on axis 0, or on axis 1 if dim0 is equal")
        row_by_row = (
            torch.arange(stacked.dim0, dtype=torch.int32, device="cpu")
            .view(len(srcs), srcs[0].dim0)
            .T
        )
        return stacked.index(RaggedTensor(row_by_row)).remove_axis(1)

    def unique(
        self, need_num_repeats: bool = False, need_new2old_indexes: bool = False
    ) -> tuple[RaggedTensor, RaggedTensor | None, torch.Tensor | None]:
        """Keeps the first of each set of equal lists. With three axes, that is within each row.

        It can also give how often each occurred, and its index on the last axis but one.
        """
        if self.num_axes > 3 or self.values.is_floating_point():
            raise ValueError("unique needs integers, on two or three axes")
        axis = self.num_axes - 2
        groups = self.shape if axis else RaggedShape.regular_ragged_shape(1, self.dim0)
        found = self._rows().distinct_rows(to_numpy(self.values.long()), groups._native(1))
        splits, firsts, counts = (to_torch(each).to(self.device) for each in found)
        repeats = RaggedTensor(RaggedShape(splits), counts) if need_num_repeats else None
        return self.index(firsts, axis)[0], repeats, firsts if need_new2old_indexes else None

    def sort_(
        self, descending: bool = False, need_new2old_indexes: bool = False
    ) -> torch.Tensor | None:
        """Sorts each list on the last axis, in place."""
        keys = self.values.double()
        order = to_torch(self._rows().argsort(to_numpy(-keys if descending else keys)))
        self.values.copy_(take(self.values, order))
        return order.to(self.device) if need_new2old_indexes else None

    def pad(self, mode: str, padding_value: float, pad_left: bool = False) -> torch.Tensor:
        """A matrix of the rows. The `mode` `replicate` repeats the nearest value, if there is one."""
        if self.num_axes != 2 or mode not in ("constant", "replicate"):
            raise ValueError("pad needs two axes, and the mode 'constant' or 'replicate'")
        splits, width = self.shape._on_host(1)[:, None], self.shape.max_size(1)
        starts, ends = splits[:-1], splits[1:]
        positions = (ends - width if pad_left else starts) + torch.arange(
            width, dtype=torch.int32, device="cpu"
        )
        if mode == "replicate":
            positions = positions.maximum(starts).minimum(ends - 1)
        positions.masked_fill_((positions < starts) | (positions >= ends), -1)
        return take(self.values, positions.flatten(), padding_value).view(self.dim0, width)

    def sum(self, initial_value: float = 0) -> torch.Tensor:
        sums = self.values.new_full((self.tot_size(self.num_axes - 2),), initial_value)
        return sums.index_add(0, upload(self._row_ids(), self.device), self.values)

    def logsumexp(self, initial_value: float = -math.inf) -> torch.Tensor:
        peaks = self.max(initial_value).detach().nan_to_num(posinf=0, neginf=0)
        shifted = RaggedTensor(self.shape, self.add(peaks, -1).values.exp())
        sums = shifted.sum() + (initial_value - peaks).exp()
        # A row with nothing to sum must not give the others a NaN gradient.
        return (sums.masked_fill(sums == 0, 1).log() + peaks).masked_fill(sums == 0, -math.inf)

    def argmax(self, initial_value: float | None = None) -> torch.Tensor:
        """The position in `values` of each list's last maximum, or -1 if that is too low."""
        floor = self._limits().min if initial_value is None else initial_value
        return self._argmax(self.values.double(), floor)

    def max(self, initial_value: float | None = None) -> torch.Tensor:
        floor = self._limits().min if initial_value is None else initial_value
        return take(self.values, self._argmax(self.values.double(), floor), floor)

    def min(self, initial_value: float | None = None) -> torch.Tensor:
        ceiling = self._limits().max if initial_value is None else initial_value
        return take(self.values, self._argmax(-self.values.double(), -ceiling), ceiling)

    def add(self, value: torch.Tensor, alpha: float) -> RaggedTensor:
        """Adds `alpha` times an element of `value` to each list on the last axis."""
        return RaggedTensor(self.shape, self.values + alpha * take(value, self._row_ids()))

    def normalize(self, use_log: bool) -> RaggedTensor:
        """Makes each list on the last axis sum to 1, or its exponentials if `use_log`."""
        if use_log:
            return self.add(self.logsumexp(), -1)
        return RaggedTensor(self.shape, self.values / take(self.sum(), self._row_ids()))

    def _rows(self) -> RowSplits:
        return self.shape._native(self.num_axes - 1)

    def _row_ids(self) -> torch.Tensor:
        return self.shape._row_ids(self.num_axes - 1)

    def _limits(self) -> torch.finfo | torch.iinfo:
        return (torch.finfo if self.values.is_floating_point() else torch.iinfo)(self.dtype)

    def _argmax(self, keys: torch.Tensor, floor: float) -> torch.Tensor:
        return to_torch(self._rows().argmax(to_numpy(keys), floor)).to(self.device)

    def _keep(self, kept: torch.Tensor) -> RaggedTensor:
        *outer, last = self.shape._splits
        shape = RaggedShape(*outer, splits_of(kept.cpu()).index_select(0, last))
        return RaggedTensor(shape, self.values[kept])

    def _take(self, rows: torch.Tensor) -> RaggedTensor:
        return self.index(rows, axis=0)[0]

    def __getitem__(
        self, index: SupportsIndex | slice | torch.Tensor
    ) -> torch.Tensor | RaggedTensor:
        if isinstance(index, torch.Tensor) and index.ndim == 1:
            return self._take(index)
        rows = range(self.dim0)[index]
        if isinstance(rows, range) and rows.step == 1 and rows:
            return self.arange(0, rows.start, rows.stop)
        if isinstance(rows, range):
            return self._take(torch.tensor(rows, dtype=torch.int32, device="cpu"))
        row = self.arange(0, rows, rows + 1)
        return row.values if self.num_axes == 2 else row.remove_axis(0)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, RaggedTensor)
            and self.shape == other.shape
            and torch.equal(self.values, other.values)
        )

    def __repr__(self) -> str:
        return f"RaggedTensor({self.tolist()}, dtype={self.values.dtype})"

    to_str_simple = __repr__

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
        axes = ((self.shape.row_splits(axis), f"row_ids{axis}") for axis in range(1, self.num_axes))
        return *(item for axis in axes for item in axis), self.values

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


def _shape_and_values(
    data: Sequence[Any] | torch.Tensor | str, dtype: torch.dtype | None
) -> tuple[RaggedShape, torch.Tensor]:
    if isinstance(data, torch.Tensor):
        counts = (math.prod(data.shape[:axis]) for axis in range(1, data.ndim))
        splits = (
            torch.arange(count + 1, device="cpu") * size
            for count, size in zip(counts, data.shape[1:])
        )
        return RaggedShape(*splits), data.reshape(-1)
    shape, values = flatten(parse(data) if isinstance(data, str) else data)
    has_floats = any(isinstance(value, float) for value in values)
    if has_floats and dtype is not None and not dtype.is_floating_point:
        raise TypeError(f"these lists have floats, which {dtype} cannot hold")
    return shape, torch.tensor(
        values, dtype=dtype or (torch.float32 if has_floats else torch.int32), device="cpu"
    )
