"""`k2.ragged`: nested lists in flat tensors."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NoReturn

import torch

from ctcgraph.torch._tensors import upload

from ._ragged_shape import RaggedShape, splits_of_ids
from ._ragged_tensor import STORED_MODULE, RaggedTensor, adopt
from ._tensors import Device, not_offered, take

__all__ = [
    "STORED_MODULE",
    "RaggedShape",
    "RaggedTensor",
    "adopt",
    "cat",
    "create_ragged_shape2",
    "create_ragged_tensor",
    "index",
    "index_and_sum",
    "regular_ragged_shape",
]

cat = RaggedTensor.cat
regular_ragged_shape = RaggedShape.regular_ragged_shape


def create_ragged_tensor(
    data: Sequence[Sequence[Any]] | torch.Tensor | str,
    dtype: torch.dtype | None = None,
    device: Device = None,
) -> RaggedTensor:
    """A ragged tensor from nested lists, from their text, or from a tensor."""
    return RaggedTensor(data, dtype, device)


def create_ragged_shape2(
    row_splits: torch.Tensor | None = None,
    row_ids: torch.Tensor | None = None,
    cached_tot_size: int = -1,
) -> RaggedShape:
    """A shape of two axes, from where each row starts or from the row of each element."""
    if row_splits is None:
        if row_ids is None:
            raise ValueError("a shape needs row_splits or row_ids")
        row_splits = splits_of_ids(row_ids)
    shape = RaggedShape(row_splits)
    shape._native(1)  # This checks the splits.
    if cached_tot_size not in (-1, shape.numel()):
        raise ValueError(f"the rows have {shape.numel()} elements, not {cached_tot_size}")
    return shape


def index(
    src: torch.Tensor, indexes: RaggedTensor, default_value: float | None = None
) -> RaggedTensor:
    """Replaces each index by that element of `src`, and -1 by `default_value` or 0."""
    return RaggedTensor(indexes.shape, take(src, indexes.values, default_value or 0))


def index_and_sum(src: torch.Tensor, indexes: RaggedTensor) -> torch.Tensor:
    """For each list of indexes, the sum of those elements of `src`."""
    terms = take(src, indexes.values)
    sums = terms.new_zeros(indexes.tot_size(indexes.num_axes - 2), *terms.shape[1:])
    return sums.index_add(0, upload(indexes._row_ids(), src.device), terms)


def __getattr__(name: str) -> NoReturn:
    not_offered(f"k2.ragged.{name}")
