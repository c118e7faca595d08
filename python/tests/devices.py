"""Fixtures for tests that run on each device. The `gpu` is a real one, or else the stand-in driver in
a process of its own."""

import os
import warnings

import pytest
import torch

import ctcgraph
from ctcgraph import _native

IS_ON_STAND_IN = os.environ.get("LD_LIBRARY_PATH", "") == os.environ.get("STAND_IN_DRIVER")
HAS_GPU = not IS_ON_STAND_IN and torch.cuda.is_available()
needs_a_real_gpu = pytest.mark.skipif(not HAS_GPU, reason="needs a real GPU")


@pytest.fixture
def stand_in(monkeypatch):
    if not IS_ON_STAND_IN:
        pytest.skip("runs in the process whose GPU is the stand-in driver")
    from stand_in import the_stand_in

    assert ctcgraph.devices() == ["cpu", "cuda:0", "cuda:1"]
    with the_stand_in().used(monkeypatch) as used:
        yield used


@pytest.fixture
def gpu(request):
    """Where to put tensors: the last GPU, with a stream that is not the default one."""
    if IS_ON_STAND_IN:
        yield request.getfixturevalue("stand_in").device
    elif HAS_GPU:
        device = torch.device("cuda", torch.cuda.device_count() - 1)
        with torch.cuda.device(device), torch.cuda.stream(torch.cuda.Stream(device)):
            yield device
    else:
        pytest.skip("needs a GPU or its stand-in")


@pytest.fixture(params=["cpu", "gpu"])
def device(request):
    return torch.device("cpu") if request.param == "cpu" else request.getfixturevalue("gpu")


@pytest.fixture
def waits_of(request, gpu):
    """Counts how often a function makes the host wait for the GPU, through PyTorch or our driver."""

    def on_stand_in(work):
        stand_in = request.getfixturevalue("stand_in")
        stand_in.take_counts()
        work()
        counts = stand_in.take_counts()
        return counts["reads"] + counts["waits"]

    def on_gpu(work):
        before = _native.cuda_waits()
        with warnings.catch_warnings(record=True) as seen:
            warnings.simplefilter("always")
            torch.cuda.set_sync_debug_mode("warn")
            try:
                work()
            finally:
                torch.cuda.set_sync_debug_mode("default")
        reads = sum("called a synchronizing" in str(each.message) for each in seen)
        return reads + _native.cuda_waits() - before

    return on_stand_in if IS_ON_STAND_IN else on_gpu


@pytest.fixture
def capture(request, gpu):
    """Warms a function up and captures it in a CUDA graph. Gives its results, and the replay."""

    def run(work):
        work()
        if IS_ON_STAND_IN:
            return request.getfixturevalue("stand_in").capture(work)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=torch.cuda.current_stream()):
            return work(), graph.replay

    return run


def check_operator(operator, *arguments):
    """PyTorch's own checks of a custom operator, of which one knows only real devices."""
    checks = ["test_schema", "test_faketensor", "test_aot_dispatch_dynamic"]
    checks += [] if arguments[0].device.type == "standin" else ["test_autograd_registration"]
    torch.library.opcheck(operator.default, arguments, test_utils=checks)
