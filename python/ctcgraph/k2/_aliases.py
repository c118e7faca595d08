"""Whether anyone else could change a tensor. Its version cannot tell, since `.data` bypasses that."""

from __future__ import annotations

import sys
from typing import Any

import torch

from ._arcs import Arcs
from ._ragged_tensor import RaggedTensor


def _references(holder: dict[str, Any], name: str) -> int:
    return sys.getrefcount(holder[name])


def _storage_users(tensor: torch.Tensor) -> int:
    return int(torch._C._storage_Use_Count(tensor.untyped_storage()._cdata))


_ONE_REFERENCE = _references({"new": object()}, "new")
# Before PyTorch 2.1 the users of a storage cannot be counted, so every tensor may have another.
_ONE_USER = (
    _storage_users(torch.empty(1, device="cpu"))
    if hasattr(torch._C, "_storage_Use_Count")
    else None
)


def is_referenced(holder: dict[str, Any], name: str) -> bool:
    """Whether anything but `holder` refers to this object of it."""
    return _references(holder, name) > _ONE_REFERENCE


def is_aliased(holder: dict[str, Any], name: str) -> bool:
    """Whether anything but `holder` can reach the memory of this tensor, ragged tensor or `Arcs`."""
    if is_referenced(holder, name):
        return True
    value = holder[name]
    if isinstance(value, (Arcs, RaggedTensor)):
        tensors = [key for key, field in vars(value).items() if isinstance(field, torch.Tensor)]
        return any(is_aliased(vars(value), key) for key in tensors)
    return _ONE_USER is None or value.requires_grad or _storage_users(value) > _ONE_USER
