"""Array handles for graphs, since a PyTorch operator takes only tensors and numbers."""

from __future__ import annotations

import ctypes
import secrets
from itertools import count
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from ._native import FsaVec


class _Key(ctypes.c_int64):
    graphs: FsaVec


# A trace that another process saved must not find other graphs under its number.
_NUMBERS = count(secrets.randbits(62))
_LIVE_KEYS: WeakValueDictionary[int, _Key] = WeakValueDictionary()
# `torch.jit.trace` traces twice, and compares the constants.
_KEYS_BY_ID: WeakValueDictionary[int, _Key] = WeakValueDictionary()


def handle_of(graphs: FsaVec) -> NDArray[np.int64]:
    """An array of one number, whose memory keeps `graphs` alive."""
    if (key := _KEYS_BY_ID.get(id(graphs))) is None:
        key = _Key(next(_NUMBERS))
        key.graphs = graphs
        _LIVE_KEYS[key.value] = _KEYS_BY_ID[id(graphs)] = key
    return np.frombuffer(memoryview(key), np.int64)


def graphs_of(number: int) -> FsaVec:
    key = _LIVE_KEYS.get(number)
    if key is None:
        raise RuntimeError("the graphs that this loss was traced with no longer exist")
    return key.graphs
