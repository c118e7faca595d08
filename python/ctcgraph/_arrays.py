"""Conversion of other libraries' arrays to NumPy, without a copy where possible."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

_DLPACK_CPU = 1


def refuse_tracing(what: str) -> None:
    """A tracer does not see what native code does with a tensor, and would keep the first result."""
    if sys.modules["torch"].jit.is_tracing():
        raise RuntimeError(f"torch.jit.trace cannot record {what}: call it outside the traced code")


def as_array(values: Any) -> NDArray[Any]:
    """Copies GPU arrays to the host, and converts bfloat16, which NumPy lacks, to float32."""
    if isinstance(values, np.ndarray) or not hasattr(values, "__dlpack__"):
        array = np.asarray(values)
    elif hasattr(values, "detach"):  # PyTorch, whose DLPack works with any version of NumPy.
        refuse_tracing("a call of ctcgraph that reads a tensor on the host")
        # DLPack would lose the sign of a negated view.
        values = values.detach().cpu().resolve_neg()
        array = np.from_dlpack(values.float() if str(values.dtype) == "torch.bfloat16" else values)
    elif hasattr(values, "get"):  # CuPy, which copies to the host only on request.
        array = values.get()
    elif hasattr(values, "__array__"):  # JAX
        array = np.asarray(values)
    elif values.__dlpack_device__()[0] == _DLPACK_CPU:
        array = np.from_dlpack(values)
    else:
        array = np.from_dlpack(values, device="cpu")
    return array.astype(np.float32) if array.dtype.type.__name__ == "bfloat16" else array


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


def is_matrix_list(values: Any) -> bool:
    """Whether `values` is a list with a matrix for each utterance."""
    return isinstance(values, (list, tuple)) and bool(values) and as_array(values[0]).ndim >= 2


def as_matrix_list(what: str, values: Any) -> list[NDArray[Any]]:
    """Dense matrices of one type and one width."""
    matrices = [
        as_matrices(f"{what}[{i}]", each, "frames, classes") for i, each in enumerate(values)
    ]
    if len(widths := {matrix.shape[1] for matrix in matrices}) > 1:
        raise ValueError(f"the matrices of {what} differ in their classes: {sorted(widths)}")
    dtype = np.result_type(*{matrix.dtype for matrix in matrices})
    return [np.ascontiguousarray(matrix, dtype) for matrix in matrices]
