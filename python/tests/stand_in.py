"""The stand-in CUDA driver, whose kernels can take host tensors for a GPU's."""

import ctypes
from collections import Counter
from functools import partial
from types import SimpleNamespace

from ctcgraph._native import CudaScores, Kernels
from ctcgraph.torch import _tensors

# The fields of `Counts` in tests/stand_in/driver.h.
COUNTS = "allocations", "waits", "launches", "uploads", "modules", "fallback_barriers", "graph_barriers"


class StandInGpu:
    """Makes `ctcgraph.torch` queue its work for every tensor on one stream of that driver."""

    def __init__(self, ordinal, monkeypatch):
        self.counts = Counter()
        self._driver = ctypes.CDLL("libcuda.so.1")
        self._context, self._stream = ctypes.c_void_p(), ctypes.c_void_p()
        assert self._driver.cuDevicePrimaryCtxRetain(ctypes.byref(self._context), ordinal) == 0
        self._call("cuStreamCreate", ctypes.byref(self._stream), 1)
        place = ordinal, self._stream.value
        monkeypatch.setattr(_tensors, "is_on_gpu", lambda _: True)
        monkeypatch.setattr(_tensors, "stream_of", lambda _: place)
        monkeypatch.setattr(_tensors, "CudaScores", self._scores)
        monkeypatch.setattr(_tensors, "Kernels", self._kernels)

    def _call(self, name, *arguments):
        current = ctypes.c_void_p()
        self._driver.cuCtxGetCurrent(ctypes.byref(current))
        assert current.value is None, "the thread's context was not restored"
        self._driver.cuCtxSetCurrent(self._context)
        assert getattr(self._driver, name)(*arguments) == 0
        self._driver.cuCtxSetCurrent(None)

    def _take_counts(self):
        counts = (ctypes.c_uint64 * len(COUNTS))()
        self._driver.stand_in_take_counts(counts)
        return Counter(dict(zip(COUNTS, counts)))

    def _scores(self, *arguments):
        return self._waiting(CudaScores(*arguments), "plan", "forward", "backward", "align")

    def _kernels(self, *arguments):
        return self._waiting(Kernels(*arguments), "recursion", "joiner", "swoosh")

    def _waiting(self, native, *methods):
        calls = {name: partial(self._count_and_wait, getattr(native, name)) for name in methods}
        return SimpleNamespace(**calls)

    def _count_and_wait(self, method, *arguments):
        """PyTorch's host code is on no stream, so each call is waited for. The driver runs nothing
        before a wait, so work that was queued on another stream would leave wrong results."""
        self._take_counts()
        result = method(*arguments)
        self.counts += self._take_counts()
        self._call("cuStreamSynchronize", self._stream)
        return result
