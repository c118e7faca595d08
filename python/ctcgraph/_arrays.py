"""Other libraries' arrays as NumPy's, with no copy where that can be done."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray


def as_array(values: Any) -> NDArray[Any]:
    """Takes tensors through DLPack, which works whatever NumPy they were built against."""
    if isinstance(values, np.ndarray) or not hasattr(values, "__dlpack__"):
        return np.asarray(values)
    if hasattr(values, "detach"):  # It is PyTorch's, and NumPy has no bfloat16.
        values = values.detach().cpu()
        values = values.float() if str(values.dtype) == "torch.bfloat16" else values
    return np.from_dlpack(values)


def as_matrices(what: str, values: Any, axes: str) -> NDArray[Any]:
    """Aligned float32 or float64 values whose strides are not negative."""
    array = as_array(values)
    if array.ndim != axes.count(",") + 1:
        raise ValueError(f"{what} must have the shape [{axes}], not {list(array.shape)}")
    if array.dtype.kind != "f":
        raise TypeError(f"{what} must be floating-point numbers, not {array.dtype}")
    dtype = np.float32 if array.itemsize <= 4 else np.float64
    if array.dtype != dtype or not array.flags.aligned or min(array.strides) < 0:
        return np.array(array, dtype, order="C")
    return array
