"""Small steps on tensors that several modules share."""

from __future__ import annotations

from typing import Any, NoReturn, Union

import numpy as np
import torch
from numpy.typing import NDArray

from ctcgraph._arrays import refuse_tracing
from ctcgraph.torch._tensors import upload

Device = Union[str, torch.device, None]
CPU = torch.device("cpu")


def not_offered(name: str) -> NoReturn:
    raise AttributeError(f"{name} is not offered by ctcgraph.k2; docs/migrating.md lists what is")


class Partial(type):
    """The metaclass of a class that has only some of k2's names, and says so of the others."""

    def __getattr__(cls, name: str) -> NoReturn:
        not_offered(f"{cls.__name__}.{name}")


def torch_device(device: Device) -> torch.device:
    """`device` as a tensor would report it, so `cuda` gets its index."""
    return torch.empty(0, device=device or "cpu").device


# DLPack works between any versions of PyTorch and NumPy, which `Tensor.numpy` does not.
def to_numpy(tensor: torch.Tensor) -> NDArray[Any]:
    refuse_tracing("an operation on graphs or ragged tensors")
    return np.from_dlpack(tensor.detach().cpu().resolve_neg())


def to_torch(array: NDArray[Any]) -> torch.Tensor:
    return torch.utils.dlpack.from_dlpack(np.require(array, requirements=("C", "W")))


def splits_of(sizes: torch.Tensor) -> torch.Tensor:
    """Where rows of these sizes start, and then their total."""
    return torch.cat([sizes.new_zeros(1), sizes.cumsum(0)]).int()


def copy_of(tensor: torch.Tensor) -> torch.Tensor:
    """NumPy asks for huge pages, in which a decoding graph is copied several times as fast."""
    if tensor.device.type != "cpu":
        return tensor.clone()
    return to_torch(np.empty_like(to_numpy(tensor), order="C")).copy_(tensor.detach())


def as_ints(tensor: torch.Tensor) -> torch.Tensor:
    if tensor.numel() and (tensor.is_floating_point() or tensor.dtype == torch.bool):
        raise TypeError(f"labels and indexes are integers, not {tensor.dtype}")
    return tensor.int().contiguous().view(-1)


def flat_ints(tensor: torch.Tensor) -> NDArray[np.int32]:
    """The integers as the native module takes them."""
    return to_numpy(as_ints(tensor))


def take(values: torch.Tensor, positions: torch.Tensor, filler: float = 0) -> torch.Tensor:
    """`values[positions]`, with `filler` where a position is -1. It is differentiable.

    Positions on the CPU cost no wait, wherever the values are.
    """
    refuse_tracing("an operation on graphs or ragged tensors")
    lowest = int(positions.min()) if len(positions) else 0
    if lowest < -1:
        raise IndexError(f"an index is {lowest}, but only -1 may be negative")
    if lowest == -1:
        values = torch.cat([values.new_full((1, *values.shape[1:]), filler), values])
        positions = positions + 1
    # On a GPU, PyTorch would report this later and end the process.
    if values.device.type != "cpu" and len(positions) and int(positions.max()) >= len(values):
        raise IndexError(f"an index is beyond the {len(values) - (lowest == -1)} values")
    return values.index_select(0, upload(positions, values.device))


def pick(values: torch.Tensor, *indexes: torch.Tensor) -> torch.Tensor:
    """`values[indexes]` on the host, for indexes there. It is differentiable."""
    return values[tuple(upload(each.long(), values.device) for each in indexes)].cpu()
