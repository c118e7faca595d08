"""The CUDA path of `ctcgraph.torch`: on a GPU if there is one, and on the stand-in driver."""

import ctypes
import os
import subprocess
import sys

import ctcgraph
import ctcgraph.torch as ct
import pytest
import torch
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


def run_on_the_stand_in_driver():
    """Its kernels run on the host, so they can take PyTorch's host tensors for a GPU's."""
    driver, ordinal = ctypes.CDLL("libcuda.so"), len(ctcgraph.devices()) - 2
    context, stream = ctypes.c_void_p(), ctypes.c_void_p()
    assert ordinal > 0
    assert driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), ordinal) == 0
    assert driver.cuCtxSetCurrent(context) == 0
    assert driver.cuStreamCreate(ctypes.byref(stream), 1) == 0
    assert driver.cuCtxSetCurrent(None) == 0

    expected = results(CHAINS, "cpu")
    _tensors.gpu_of = lambda _: (ordinal, stream.value)
    for graphs in (CHAINS, CHAINS.to(f"cuda:{ordinal}"), ctcgraph.FsaVec(CHAINS).to("cuda")):
        assert_close(results(graphs, "cpu"), expected)
    assert driver.cuCtxGetCurrent(ctypes.byref(context)) == 0 and context.value is None

    # The driver refuses a stream of another GPU, which shows that the work was queued on it.
    _tensors.gpu_of = lambda _: (0, stream.value)
    with pytest.raises(ctcgraph.CudaError):
        results(CHAINS, "cpu")


if __name__ == "__main__":
    run_on_the_stand_in_driver()
