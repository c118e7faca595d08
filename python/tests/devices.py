"""Fixtures for tests that run on each device. The `gpu` is a real one, or else the stand-in driver in
a process of its own."""

import os

import pytest
import torch

import ctcgraph
from stand_in import StandInGpu

IS_ON_STAND_IN = os.environ.get("LD_LIBRARY_PATH", "") == os.environ.get("STAND_IN_DRIVER")
HAS_GPU = not IS_ON_STAND_IN and torch.cuda.is_available()
needs_a_real_gpu = pytest.mark.skipif(not HAS_GPU, reason="needs a real GPU")


@pytest.fixture
def stand_in(monkeypatch):
    if not IS_ON_STAND_IN:
        pytest.skip("runs in the process whose GPU is the stand-in driver")
    assert ctcgraph.devices() == ["cpu", "cuda:0", "cuda:1"]
    return StandInGpu(1, monkeypatch)


@pytest.fixture
def gpu(request):
    """Where to put tensors: the last GPU, with a stream that is not the default one."""
    if IS_ON_STAND_IN:
        request.getfixturevalue("stand_in")
        yield torch.device("cpu")
    elif HAS_GPU:
        device = torch.device("cuda", torch.cuda.device_count() - 1)
        with torch.cuda.device(device), torch.cuda.stream(torch.cuda.Stream(device)):
            yield device
    else:
        pytest.skip("needs a GPU or its stand-in")


@pytest.fixture(params=["cpu", "gpu"])
def device(request):
    return torch.device("cpu") if request.param == "cpu" else request.getfixturevalue("gpu")
