"""Tensors as the native module takes them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeVar, Union, cast

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from .._arrays import as_array
from .._native import CudaScores, Scores, TokenIds
from ..scoring import AXES

Lengths = Union[Tensor, Sequence[int], NDArray[Any]]


Function = TypeVar("Function", bound=Callable[..., Any])


def eager(function: Function) -> Function:
    """Keeps `torch.compile` from tracing a function that needs its tensors' memory."""
    # PyTorch 2.0 has no public way to say so.
    return (
        cast(Function, torch.compiler.disable(function)) if hasattr(torch, "compiler") else function
    )


def gpu_of(tensor: Tensor) -> tuple[int, int] | None:
    """The ordinal and the current stream of a tensor that NVIDIA's driver holds."""
    if not tensor.is_cuda or torch.version.hip:  # ROCm calls its devices cuda too.
        return None
    return tensor.device.index, torch.cuda.current_stream(tensor.device).cuda_stream


def readable(log_probs: Tensor) -> Tensor:
    """The scores in a type and on a device that can be read. Autograd records the changes."""
    if not isinstance(log_probs, Tensor):
        raise TypeError(f"log_probs must be a tensor, not {type(log_probs).__name__}")
    if log_probs.dim() != 3:
        raise ValueError(f"log_probs must have the shape [{AXES}], not {list(log_probs.shape)}")
    if not log_probs.is_floating_point():
        raise TypeError(f"log_probs must be floating-point numbers, not {log_probs.dtype}")
    if gpu_of(log_probs) is None:
        log_probs = log_probs.cpu()
    return log_probs if log_probs.dtype == torch.float64 else log_probs.float()


def view(scores: Tensor, lengths: Lengths | None) -> Scores | CudaScores:
    """Views `readable` scores, which must be kept for as long as the view is used."""
    gpu = gpu_of(scores)
    if gpu is None:
        return Scores(as_array(scores), lengths)
    double = scores.dtype == torch.float64
    return CudaScores(*gpu, scores.data_ptr(), scores.shape, scores.stride(), double, lengths)


def as_lengths(lengths: Lengths | int) -> NDArray[Any]:
    """A flat copy on the host, which the caller cannot change before the backward pass."""
    return as_array(lengths).flatten()


def token_ids(targets: Tensor, lengths: NDArray[Any], blank: int) -> TokenIds:
    """Takes targets that are padded to [N, S], or that lie one after another."""
    ids = as_array(targets)
    if ids.ndim == 2:
        if len(ids) != len(lengths) or lengths.max(initial=0) > ids.shape[1]:
            shape = list(ids.shape)
            raise ValueError(f"targets of shape {shape} cannot have the lengths {lengths.tolist()}")
        ids = ids[np.arange(ids.shape[1]) < lengths[:, None]]
    if ids.dtype.kind == "f" and (ids % 1 == 0).all():  # PyTorch takes these too.
        ids = ids.astype(np.int64)
    return TokenIds.from_array(ids, lengths, blank)
