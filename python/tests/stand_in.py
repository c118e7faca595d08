"""A PyTorch device, `standin`, whose GPU is the stand-in CUDA driver.

Its tensors lie in host memory, but PyTorch keeps them apart from the CPU's as it does a GPU's. So every
read of one is counted, and mixing devices is an error. Our kernels are queued on a stream of that driver,
which runs nothing until PyTorch's next operator. Under capture, those operators join the CUDA graph too.
"""

import ctypes
from collections import Counter
from contextlib import contextmanager
from functools import cache, partial
from itertools import count, takewhile
from types import SimpleNamespace

import torch
from torch.utils import backend_registration
from torch.utils._pytree import tree_leaves, tree_map

from ctcgraph.torch import _tensors

# The fields of `Counts` in tests/stand_in/driver.h.
COUNTS = (
    "allocations",
    "waits",
    "launches",
    "uploads",
    "modules",
    "fallback_barriers",
    "graph_barriers",
)
ATEN = torch.ops.aten
# These only change what a tensor views, so the CPU's code serves.
VIEWS = "as_strided", "view", "_reshape_alias", "unfold", "view_as_real", "view_as_complex"
SETTERS = "set_.source_Storage", "set_.source_Storage_storage_offset", "set_.source_Tensor"
# The host must see values to know the results of these, or their shapes.
READS = {
    "_local_scalar_dense",
    "equal",
    "nonzero",
    "masked_select",
    "bincount",
    "repeat_interleave",
    "_unique2",
}
HOST_FUNCTION = ctypes.CFUNCTYPE(None, ctypes.c_void_p)


def on_cpu(operator, *arguments, **keywords):
    return operator.redispatch(
        torch._C.DispatchKeySet(torch._C.DispatchKey.CPU), *arguments, **keywords
    )


def is_on_device(value):
    return isinstance(value, torch.Tensor) and value.device.type == "standin"


def host_view(value):
    if isinstance(value, torch.device):
        return torch.device("cpu")
    if not is_on_device(value):
        return value
    storage = getattr(value.untyped_storage(), "host", torch.UntypedStorage())
    view = torch.empty(0, dtype=value.dtype).set_(
        storage, value.storage_offset(), value.shape, value.stride()
    )
    return view._neg_view() if value.is_neg() else view.conj() if value.is_conj() else view


class Backend(backend_registration._DummyBackendModule):
    def get_amp_supported_dtype(self):
        return [torch.float16, torch.bfloat16]


class StandInGpu:
    """`counts` has the driver's counts, and `reads`: how often PyTorch would have made the host wait."""

    def __init__(self):
        self._driver = ctypes.CDLL("libcuda.so.1")
        self._context, self._stream = ctypes.c_void_p(), ctypes.c_void_p()
        assert self._driver.cuDevicePrimaryCtxRetain(ctypes.byref(self._context), 0) == 0
        self._call("cuStreamCreate", ctypes.byref(self._stream), 1)
        self._counts, self._kept, self._is_capturing = Counter(), [], False

        backend_registration._setup_privateuseone_for_python_backend("standin", Backend())
        self.device = torch.device("standin", 0)
        self._libraries = any_operator, aten = (
            torch.library.Library("_", "IMPL"),
            torch.library.Library("aten", "IMPL"),
        )
        any_operator.fallback(self._run, "PrivateUse1")
        implement = partial(aten.impl, dispatch_key="PrivateUse1")
        implement("empty.memory_format", partial(self._empty, torch.empty))
        implement("empty_strided", partial(self._empty, torch.empty_strided))
        implement("_copy_from", self._copy)
        implement("resize_", self._resize)
        any_operator.fallback(torch.library.fallthrough_kernel, "AutocastPrivateUse1")
        for key in "Negative", "Conjugate":
            aten.impl("_copy_from", torch.library.fallthrough_kernel, key)
        for name in VIEWS + SETTERS:
            packet, _, overload = name.partition(".")
            implement(name, partial(on_cpu, getattr(getattr(ATEN, packet), overload or "default")))

    @contextmanager
    def used(self, monkeypatch):
        """Makes the package take this device for a GPU."""
        stream = SimpleNamespace(cuda_stream=self._stream.value)
        monkeypatch.setattr(_tensors, "GPU", "standin")
        monkeypatch.setattr(torch.cuda, "current_stream", lambda _=None: stream)
        monkeypatch.setattr(torch.cuda, "is_current_stream_capturing", lambda: self._is_capturing)
        self.take_counts()
        yield self
        self._catch_up()
        self._kept.clear()

    def take_counts(self):
        self._catch_up()
        counts, self._counts = +self._counts, Counter()
        return counts

    def capture(self, work):
        """What `work` returns, and a function that replays it."""
        self._catch_up()
        graph, executable = ctypes.c_void_p(), ctypes.c_void_p()
        self._call("cuStreamBeginCapture_v2", self._stream, 0)
        self._is_capturing = True
        try:
            results = work()
        finally:
            self._is_capturing = False
            self._call("cuStreamEndCapture", self._stream, ctypes.byref(graph))
        self._call(
            "cuGraphInstantiateWithFlags", ctypes.byref(executable), graph, ctypes.c_uint64(0)
        )
        return results, partial(self._call, "cuGraphLaunch", executable, self._stream)

    def _call(self, name, *arguments):
        current = ctypes.c_void_p()
        self._driver.cuCtxGetCurrent(ctypes.byref(current))
        assert current.value is None, "the thread's context was not restored"
        self._driver.cuCtxSetCurrent(self._context)
        assert getattr(self._driver, name)(*arguments) == 0
        self._driver.cuCtxSetCurrent(None)

    def _catch_up(self):
        """Runs what is queued. That wait is not the package's, and is not counted."""
        self._call("cuStreamSynchronize", self._stream)
        self._counts["waits"] -= 1
        counts, take = (ctypes.c_uint64 * len(COUNTS))(), self._driver.stand_in_take_counts_of
        take.restype = ctypes.c_bool
        for _ in takewhile(lambda thread: take(ctypes.c_size_t(thread), counts), count()):
            self._counts.update(dict(zip(COUNTS, counts)))

    def _count_read(self):
        if self._is_capturing:
            raise RuntimeError("operation not permitted when stream is capturing")
        self._counts["reads"] += 1

    def _in_order(self, work):
        """Does `work` after all that is queued, and again at each replay if it is being captured."""
        if not self._is_capturing:
            self._catch_up()
            return work()
        results = work()

        @HOST_FUNCTION
        def replay(_):
            for out, new in zip(tree_leaves(results), tree_leaves(work())):
                if out.data_ptr() != new.data_ptr():
                    out.copy_(new)

        self._kept.append(replay)
        self._call("cuLaunchHostFunc", self._stream, replay, None)
        return results

    def _adopt(self, host, tensor=None):
        """A tensor of this device in the memory of `host`, which queued work may use until the test ends."""
        memory = host.untyped_storage()
        self._kept.append(memory)
        storage = torch._C._construct_storage_from_data_pointer(
            memory.data_ptr(), self.device, memory.nbytes()
        )
        storage.host = memory
        tensor = torch._C._acc.create_empty_tensor((0,), host.dtype) if tensor is None else tensor
        return on_cpu(
            ATEN.set_.source_Storage_storage_offset,
            tensor,
            storage,
            host.storage_offset(),
            host.shape,
            host.stride(),
        )

    def _empty(self, make, *sizes, **options):
        host = make(*sizes, **{**options, "device": "cpu"})
        host.untyped_storage().fill_(255)
        return self._adopt(host)

    def _resize(self, tensor, size, memory_format=None):
        return (
            tensor
            if list(tensor.shape) == size
            else self._adopt(host_view(tensor).clone().resize_(size), tensor)
        )

    def _copy(self, source, destination, non_blocking=False):
        if is_on_device(source) != is_on_device(destination) and source.numel():
            self._count_read()  # A copy in either direction waits for the stream.
        self._in_order(partial(host_view(destination).copy_, host_view(source)))
        return destination

    def _run(self, operator, *arguments, **keywords):
        tensors = [
            each for each in tree_leaves((arguments, keywords)) if isinstance(each, torch.Tensor)
        ]
        name, strangers = (
            operator._opname,
            [each for each in tensors if each.dim() and not is_on_device(each)],
        )
        if name in ("index", "index_put_", "_index_put_impl_"):
            indices = [each for each in arguments[1] if each is not None]
            if strangers or any(each.dtype == torch.bool for each in indices):
                self._count_read()
            if not is_on_device(arguments[0]):
                raise RuntimeError("indices should be on the CPU, as the tensor is")
        elif strangers:
            raise RuntimeError(f"{operator} expected all tensors to be on the same device")
        if name in READS:
            self._count_read()
        views = {id(each): host_view(each) for each in tensors}
        inputs, options = tree_map(
            lambda each: views.get(id(each), host_view(each)), (arguments, keywords)
        )
        # An output that is to be resized cannot be a view.
        for key, out in options.items():
            if is_on_device(keywords[key]) and out.numel() == 0:
                options[key] = views[id(keywords[key])] = out.clone()
        owners = {id(views[id(each)]): each for each in tensors}

        def place(result):
            if not isinstance(result, torch.Tensor):
                return result
            owner = owners.get(id(result))
            return (
                owner
                if owner is not None and owner.shape == result.shape
                else self._adopt(result, owner)
            )

        return tree_map(place, self._in_order(partial(operator, *inputs, **options)))


the_stand_in = cache(StandInGpu)
