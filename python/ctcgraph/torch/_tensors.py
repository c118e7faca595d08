"""Tensors as the native module takes them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeVar, Union, cast

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from .._arrays import as_array
from .._native import CudaScores, Kernels, Scores, TokenIds
from ..scoring import AXES

Lengths = Union[Tensor, Sequence[int], NDArray[Any]]

_GPU_TYPES = {getattr(torch, name): name for name in ("float16", "bfloat16", "float32", "float64")}

Function = TypeVar("Function", bound=Callable[..., Any])


def eager(function: Function) -> Function:
    """Keeps `torch.compile` from tracing a function that needs its tensors' memory."""
    # PyTorch 2.0 has no public way to say so.
    return (
        cast(Function, torch.compiler.disable(function)) if hasattr(torch, "compiler") else function
    )


def is_on_gpu(tensor: Tensor) -> bool:
    """Whether the tensor is on an NVIDIA GPU."""
    return tensor.is_cuda and not torch.version.hip  # ROCm calls its devices cuda too.


def stream_of(tensor: Tensor) -> tuple[int, int]:
    """The ordinal of a tensor's GPU, and its current stream."""
    return tensor.device.index, torch.cuda.current_stream(tensor.device).cuda_stream


def readable(log_probs: Tensor) -> Tensor:
    """The scores in a type and on a device that can be read. Autograd records the changes."""
    if not isinstance(log_probs, Tensor):
        raise TypeError(f"log_probs must be a tensor, not {type(log_probs).__name__}")
    if log_probs.dim() != 3:
        raise ValueError(f"log_probs must have the shape [{AXES}], not {list(log_probs.shape)}")
    if not log_probs.is_floating_point():
        raise TypeError(f"log_probs must be floating-point numbers, not {log_probs.dtype}")
    log_probs = log_probs.resolve_neg()
    if is_on_gpu(log_probs):
        return log_probs if log_probs.dtype in _GPU_TYPES else log_probs.float()
    return log_probs.cpu() if log_probs.dtype == torch.float64 else log_probs.cpu().float()


def view(scores: Tensor, lengths: Lengths | None) -> Scores | CudaScores:
    """Views `readable` scores, which must be kept for as long as the view is used."""
    if not is_on_gpu(scores):
        return Scores(as_array(scores), lengths)
    layout = scores.data_ptr(), scores.shape, scores.stride(), _GPU_TYPES[scores.dtype]
    ordinal, stream = stream_of(scores)
    return CudaScores(ordinal, stream, *layout, lengths)


def dense(name: str, tensor: Tensor) -> Tensor:
    """Floats as `kernels` read them: contiguous, on a GPU or else the CPU. Autograd records any copy."""
    if not isinstance(tensor, Tensor) or not tensor.is_floating_point():
        kind = tensor.dtype if isinstance(tensor, Tensor) else type(tensor).__name__
        raise TypeError(f"{name} must be a tensor of floating-point numbers, not {kind}")
    tensor = tensor if is_on_gpu(tensor) else tensor.cpu()
    return (tensor if tensor.dtype in _GPU_TYPES else tensor.float()).resolve_neg().contiguous()


def real_type(tensor: Tensor) -> torch.dtype:
    """The type in which a tensor is computed with."""
    return torch.float64 if tensor.dtype == torch.float64 else torch.float32


def kernels(tensor: Tensor) -> Kernels:
    """Those for a `dense` tensor, on its device and stream."""
    return Kernels(stream_of(tensor) if is_on_gpu(tensor) else None, _GPU_TYPES[tensor.dtype])


def new_bytes(scores: Tensor, count: int) -> Tensor:
    """A workspace from PyTorch's allocator, which can then reuse it and free it."""
    return scores.new_empty(count, dtype=torch.uint8)


def unchecked(
    values: Lengths | int, scores: Tensor, borrowed: list[Tensor]
) -> NDArray[Any] | tuple[int, int, bool]:
    """Flat integers. Those on a GPU stay there, as an address. `borrowed` keeps the tensor."""
    if not (isinstance(values, Tensor) and is_on_gpu(values) and is_on_gpu(scores)):
        return as_array(values).ravel()
    if values.is_floating_point() or values.is_complex():
        raise TypeError(f"lengths and targets cannot be {values.dtype}")
    is_wide = values.dtype != torch.int32
    values = values.to(scores.device, torch.int64 if is_wide else torch.int32).contiguous()
    borrowed.append(values)
    return values.data_ptr(), values.numel(), is_wide


def on_host(values: Lengths | int) -> NDArray[Any]:
    if isinstance(values, Tensor) and values.is_cuda and torch.cuda.is_current_stream_capturing():
        cause = "a CUDA graph cannot capture the wait for targets or lengths on a GPU"
        raise RuntimeError(f"{cause}: pass validate=False to the loss")
    return as_array(values)


def as_lengths(lengths: Lengths | int) -> NDArray[Any]:
    """A flat copy on the host, which the caller cannot change before the backward pass."""
    return on_host(lengths).flatten()


def token_ids(targets: Tensor, lengths: NDArray[Any], blank: int) -> TokenIds:
    """Takes targets that are padded to [N, S], or concatenated."""
    ids = on_host(targets)
    if ids.ndim == 2:
        if len(ids) != len(lengths) or lengths.max(initial=0) > ids.shape[1]:
            shape = list(ids.shape)
            raise ValueError(f"targets of shape {shape} cannot have the lengths {lengths.tolist()}")
        ids = ids[np.arange(ids.shape[1]) < lengths[:, None]]
    if ids.dtype.kind == "f" and (ids % 1 == 0).all():  # PyTorch takes these too.
        ids = ids.astype(np.int64)
    return TokenIds.from_array(ids, lengths, blank)
