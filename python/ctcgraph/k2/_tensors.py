"""Small steps on tensors that several modules share."""

from __future__ import annotations

from typing import Any, NoReturn, Union

import numpy as np
import torch
from numpy.typing import NDArray

Device = Union[str, torch.device, None]


def not_offered(name: str) -> NoReturn:
    raise AttributeError(f"{name} is not offered by ctcgraph.k2; docs/migrating.md lists what is")


class Partial(type):
    """The metaclass of a class that has only some of k2's names, and says so of the others."""

    def __getattr__(cls, name: str) -> NoReturn:
        not_offered(f"{cls.__name__}.{name}")


def torch_device(device: Device) -> torch.device:
    """`device` as a tensor would report it, so `cuda` gets its index."""
    return torch.empty(0, device=device or "cpu").device


def native_device(device: torch.device) -> str:
    """Where the graphs lie that score tensors on `device`."""
    return str(device) if device.type == "cuda" else "cpu"


# DLPack works between any versions of PyTorch and NumPy, which `Tensor.numpy` does not.
def to_numpy(tensor: torch.Tensor) -> NDArray[Any]:
    return np.from_dlpack(tensor.detach().cpu().resolve_neg())


def to_torch(array: NDArray[Any]) -> torch.Tensor:
    return torch.utils.dlpack.from_dlpack(np.require(array, requirements=("C", "W")))


def splits_of(sizes: torch.Tensor) -> torch.Tensor:
    """Where rows of these sizes start, and then their total."""
    return torch.cat([sizes.new_zeros(1), sizes.cumsum(0)]).int()


def copy_of(tensor: torch.Tensor) -> torch.Tensor:
    """NumPy asks for huge pages, so it copies a decoding graph several times as fast as PyTorch."""
    return to_torch(to_numpy(tensor).copy()) if tensor.device.type == "cpu" else tensor.clone()


def flat_ints(tensor: torch.Tensor) -> NDArray[np.int32]:
    """The integers as the native module takes them."""
    if tensor.numel() and (tensor.is_floating_point() or tensor.dtype == torch.bool):
        raise TypeError(f"labels and indexes are integers, not {tensor.dtype}")
    return to_numpy(tensor.int().contiguous().view(-1))


def take(values: torch.Tensor, positions: torch.Tensor, filler: float = 0) -> torch.Tensor:
    """`values[positions]`, with `filler` where a position is -1. It is differentiable."""
    positions = positions.to(values.device)
    lowest = int(positions.min()) if len(positions) else 0
    if lowest < -1:
        raise IndexError(f"an index is {lowest}, but only -1 may be negative")
    if lowest == -1:
        values = torch.cat([values.new_full((1, *values.shape[1:]), filler), values])
        positions = positions + 1
    return values.index_select(0, positions)
