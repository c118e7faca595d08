"""The memory of a freed gradient serves the next one."""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import ctcgraph

GRAPHS = ctcgraph.ctc_graphs([[1, 2], [3, 3]])
SCORES = np.random.default_rng(0).normal(size=(2, 60, 40)).astype(np.float32)


def gradient(frames=60, dtype=np.float32):
    return ctcgraph.loss(GRAPHS, SCORES[:, :frames].astype(dtype), [frames, 5])[1]


def test_a_freed_gradient_serves_a_smaller_one():
    expected, first = gradient(40), gradient()
    address = first.ctypes.data
    first[:] = np.nan
    del first
    # Had the memory gone back to the allocator, this would take it.
    rival = np.empty_like(SCORES)
    second = gradient(40)
    assert second.ctypes.data == address != rival.ctypes.data
    assert np.array_equal(second, expected)


def test_a_large_transducer_gradient_reuses_memory_and_is_written_whole():
    import torch

    from ctcgraph.torch import rnnt_loss

    logits = torch.randn(2, 64, 2, 1 << 15, requires_grad=True)

    def step():
        loss = rnnt_loss(logits, torch.tensor([[3], [4]]), [5, 2], [1, 0], blank=0)
        return torch.autograd.grad(loss, logits)[0]

    first = step()
    expected, address = first.clone(), first.data_ptr()
    first.fill_(torch.nan)
    del first
    second = step()
    assert second.data_ptr() == address and torch.equal(second, expected)


def test_a_view_keeps_its_gradient():
    view = gradient()[1, :5]
    view[:] = 7
    assert not np.shares_memory(gradient(), view)
    assert (view == 7).all()


@pytest.mark.parametrize("before", [(30, np.float32), (60, np.float64)])
def test_memory_that_does_not_fit_is_replaced(before):
    expected = gradient()
    gradient(*before)
    assert np.array_equal(gradient(), expected)


def test_threads_never_share_a_gradient():
    expected = {frames: gradient(frames) for frames in range(40, 61)}

    def step(frames):
        found = gradient(frames)
        is_right = np.array_equal(found, expected[frames])
        found[:] = np.nan
        return is_right

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(step, [*expected] * 10))


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_the_kept_memory_can_be_freed():
    def megabytes():
        return int(Path("/proc/self/status").read_text().split("VmRSS:")[1].split()[0]) / 1024

    scores = np.ones((2, 500, 20_000), np.float32)
    ctcgraph.loss(GRAPHS, scores, logits=True)
    kept = megabytes()
    ctcgraph.empty_cache()
    assert kept - megabytes() > 60
