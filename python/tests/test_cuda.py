"""The CUDA path of `ctcgraph.torch`: on a GPU if there is one, and on the stand-in driver."""

import ctypes
import os
import subprocess
import sys
from functools import partial
from types import SimpleNamespace

import pytest
import torch

import ctcgraph
import ctcgraph.torch as ct
from ctcgraph._native import CudaScores
from ctcgraph.torch import _tensors

CHAINS = ctcgraph.ctc_graphs([[1, 2, 2], [4], [3, 3]])


def results(graphs, device):
    """Losses, gradients and paths, for each precision and layout."""
    found, lengths = [], [7, 4, 2]
    for dtype in (torch.float32, torch.float64):
        for time_first in (False, True):
            generator = torch.Generator().manual_seed(0)
            leaf = torch.randn(7, 7, 5, generator=generator).to(device, dtype).requires_grad_()
            scores = (leaf.transpose(0, 1) if time_first else leaf)[:3]
            loss = ct.graph_loss(graphs, scores, lengths, logits=time_first)
            # A sum hands back one weight, repeated by a stride of 0.
            (loss.sum() if time_first else loss @ loss.new_tensor([1, -2, 3])).backward()
            assert loss.device == leaf.device
            paths = [each.path.tolist() for each in ct.align(graphs, scores, lengths)]
            found.append((loss.detach().cpu(), leaf.grad.cpu(), paths))
    return found


def assert_close(ours, expected):
    torch.testing.assert_close(ours, expected, rtol=1e-4, atol=1e-5)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("graphs", [CHAINS, ctcgraph.FsaVec(CHAINS)])
def test_on_a_gpu(graphs):
    device = torch.device("cuda", torch.cuda.device_count() - 1)
    with torch.cuda.stream(torch.cuda.Stream(device)):
        for placed in (graphs, graphs.to(device)):
            assert_close(results(placed, device), results(graphs, "cpu"))


@pytest.mark.skipif("STAND_IN_DRIVER" not in os.environ, reason="needs scripts/test-python")
def test_on_the_stand_in_driver():
    environment = {**os.environ, "LD_LIBRARY_PATH": os.environ["STAND_IN_DRIVER"]}
    subprocess.run([sys.executable, __file__], env=environment, check=True)


class StandInStream:
    """A stream of the stand-in driver, whose kernels can take host tensors for a GPU's."""

    def __init__(self, ordinal):
        self.ordinal, self.driver = ordinal, ctypes.CDLL("libcuda.so")
        self.context, self.stream = ctypes.c_void_p(), ctypes.c_void_p()
        assert self.driver.cuDevicePrimaryCtxRetain(ctypes.byref(self.context), ordinal) == 0
        self.call("cuStreamCreate", ctypes.byref(self.stream), 1)

    def call(self, name, *arguments):
        current = ctypes.c_void_p()
        self.driver.cuCtxGetCurrent(ctypes.byref(current))
        assert current.value is None, "the thread's context was not restored"
        self.driver.cuCtxSetCurrent(self.context)
        assert getattr(self.driver, name)(*arguments) == 0
        self.driver.cuCtxSetCurrent(None)

    def scores(self, *arguments):
        """PyTorch's host code is on no stream, so each call is waited for. The driver runs nothing
        before a wait, so work that was queued on another stream would leave wrong results."""
        native = CudaScores(*arguments)

        def wait_after(method, *arguments):
            result = getattr(native, method)(*arguments)
            self.call("cuStreamSynchronize", self.stream)
            return result

        methods = "loss", "write_gradient", "align"
        return SimpleNamespace(**{name: partial(wait_after, name) for name in methods})


def run_on_the_stand_in_driver():
    assert ctcgraph.devices() == ["cpu", "cuda:0", "cuda:1"]
    expected = results(CHAINS, "cpu")
    for stream in map(StandInStream, range(2)):
        _tensors.gpu_of = lambda _, stream=stream: (stream.ordinal, stream.stream.value)
        _tensors.CudaScores = stream.scores
        for graphs in (CHAINS, CHAINS.to("cuda:1"), ctcgraph.FsaVec(CHAINS).to("cuda")):
            assert_close(results(graphs, "cpu"), expected)


if __name__ == "__main__":
    run_on_the_stand_in_driver()
