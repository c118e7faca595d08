"""Tensors as the native module takes them."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NoReturn, TypeVar, Union, cast

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.utils.dlpack import from_dlpack

from .. import _native
from .._arrays import as_array, refuse_tracing
from .._native import CudaScores, Scores, TokenIds
from ..scoring import AXES

Lengths = Union[Tensor, Sequence[int], NDArray[Any]]

_GPU_TYPES = torch.float16, torch.bfloat16, torch.float32, torch.float64
# So many floats get fresh pages from the C library each time.
_LARGE = 8 << 20
# The type in which each is computed with.
REAL_TYPES = {dtype: torch.promote_types(dtype, torch.float32) for dtype in _GPU_TYPES}
# The type of an NVIDIA GPU's device. ROCm calls its devices cuda too.
GPU = None if torch.version.hip else "cuda"
is_tracing: Callable[[], bool] = torch.jit.is_tracing  # type: ignore[attr-defined]

Function = TypeVar("Function", bound=Callable[..., Any])


def eager(function: Function) -> Function:
    """Keeps `torch.compile` from tracing a function that needs its tensors' memory."""
    # PyTorch 2.0 has no public way to say so.
    return (
        cast(Function, torch.compiler.disable(function)) if hasattr(torch, "compiler") else function
    )


def is_on_gpu(tensor: Tensor) -> bool:
    """Whether the tensor is on an NVIDIA GPU."""
    return tensor.device.type == GPU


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
    return CudaScores(scores, lengths)


def refuse_type(name: str, tensor: Tensor) -> NoReturn:
    raise TypeError(f"{name} must be float16, bfloat16, float32 or float64, not {tensor.dtype}")


def as_tensor(values: Lengths | int) -> Tensor:
    # With PyTorch's `as_tensor`, a list's values would be constants, and each batch would recompile.
    if isinstance(values, (list, tuple, int)):
        return torch.tensor(values, device="cpu")
    return values if isinstance(values, Tensor) else torch.as_tensor(values, device="cpu")


def upload(tensor: Tensor, device: torch.device, out: Tensor | None = None) -> Tensor:
    """`tensor.to(device)`. From the CPU to a GPU it does not wait, and a CUDA graph can capture it."""
    if device.type != GPU or tensor.device.type != "cpu" or tensor.requires_grad:
        return tensor.to(device)
    refuse_tracing("a copy of ctcgraph's to a GPU")
    out = torch.empty(tensor.shape, dtype=tensor.dtype, device=device) if out is None else out
    _native.upload(tensor, tensor.numel() * tensor.element_size(), out)
    return out


def real_type(tensor: Tensor) -> torch.dtype:
    """The type in which a tensor is computed with."""
    return torch.float64 if tensor.dtype == torch.float64 else torch.float32


def new_bytes(scores: Tensor, count: int) -> Tensor:
    """A workspace from PyTorch's allocator, which can then reuse it and free it."""
    return scores.new_empty(count, dtype=torch.uint8)


def new_large(like: Tensor, shape: Sequence[int]) -> Tensor:
    """`like.new_empty(shape)`. On the CPU it reuses the last step's memory, which PyTorch would not."""
    is_plain = type(like) in (Tensor, torch.nn.Parameter) and like.device.type == "cpu"
    if is_plain and like.dtype == torch.float32 and math.prod(shape) >= _LARGE:
        return from_dlpack(_native.spare_floats(math.prod(shape)).reshape(shape))
    return like.new_empty(shape)


def unchecked(values: Lengths | int, scores: Tensor) -> NDArray[Any] | Tensor:
    """Flat integers. Those on a GPU stay there."""
    if not (isinstance(values, Tensor) and is_on_gpu(values) and is_on_gpu(scores)):
        return as_array(values).ravel()
    if values.is_floating_point() or values.is_complex():
        raise TypeError(f"lengths and targets cannot be {values.dtype}")
    return values.to(scores.device, torch.int32 if values.dtype == torch.int32 else torch.int64)


def on_host(*values: Lengths | int) -> list[NDArray[Any]]:
    """Copies, which the caller cannot change before the backward pass. Those on a GPU take one read."""
    remote = [each for each in values if isinstance(each, Tensor) and is_on_gpu(each)]
    if remote and torch.cuda.is_current_stream_capturing():
        cause = "a CUDA graph cannot capture the wait for targets or lengths on a GPU"
        raise RuntimeError(f"{cause}: pass validate=False to the loss")
    if len(remote) > 1:
        # As bytes, each keeps its type.
        parts = [
            each.to(remote[0].device).contiguous().view(-1).view(torch.uint8) for each in remote
        ]
        read = torch.cat(parts).cpu().split(list(map(len, parts)))
        copies = {
            id(each): part.clone().view(each.dtype).view(each.shape)
            for each, part in zip(remote, read)
        }
        values = tuple(copies.get(id(each), each) for each in values)
    return [as_array(each).copy() for each in values]


def token_ids(ids: NDArray[Any], lengths: NDArray[Any], blank: int) -> TokenIds:
    """Takes targets that are padded to [N, S], or concatenated."""
    lengths = lengths.ravel()
    if ids.ndim == 2:
        if len(ids) != len(lengths) or lengths.max(initial=0) > ids.shape[1]:
            shape = list(ids.shape)
            raise ValueError(f"targets of shape {shape} cannot have the lengths {lengths.tolist()}")
        ids = ids[np.arange(ids.shape[1]) < lengths[:, None]]
    if ids.dtype.kind == "f" and (ids % 1 == 0).all():  # PyTorch takes these too.
        ids = ids.astype(np.int64)
    return TokenIds.from_array(ids, lengths, blank)
