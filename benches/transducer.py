"""The pruned transducer loss beside k2's, and the full one beside torchaudio's: forward and backward."""

from __future__ import annotations

import argparse
import subprocess
import sys
from collections.abc import Callable, Sequence
from functools import partial
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Any

import torch

import ctcgraph
import ctcgraph.k2
import ctcgraph.torch
from harness import Timer, duration, header, median_seconds, row, timer, versus, with_peak_memory

# Utterances, frames, symbols and classes.
PRUNED_SHAPE = 30, 400, 90, 500
FULL_SHAPES = (8, 150, 40, 500), (16, 200, 100, 32)
S_RANGE = 5
JOINER_WIDTH = 512
TURNS = 3


def layer_of(name: str, checkout: Path) -> Any:
    """`current` is the checkout's rnnt_loss.py, which runs on the installed k2's recursion."""
    if name == "ours":
        return ctcgraph.k2
    import k2

    if name == "k2":
        return k2
    spec = spec_from_file_location("k2.current", f"{checkout}/k2/python/k2/rnnt_loss.py")
    assert spec and spec.loader
    spec.loader.exec_module(module := module_from_spec(spec))
    return module


class PrunedStep:
    """The four calls of icefall's training step. Fixed tensors stand for the joiner between them."""

    def __init__(
        self, device: torch.device | str = "cpu", shape: Sequence[int] = PRUNED_SHAPE
    ) -> None:
        n, t, u, v = shape
        torch.manual_seed(0)
        shapes = (
            (n, u + 1, v),
            (n, t, v),
            (n, u + 1, JOINER_WIDTH),
            (n, t, JOINER_WIDTH),
            (n, t, S_RANGE, v),
        )
        self.inputs = [torch.randn(shape, device=device, requires_grad=True) for shape in shapes]
        self.of_joiner = torch.randn(n, t, S_RANGE, JOINER_WIDTH, device=device)
        self.symbols = torch.randint(1, v, (n, u), device=device)
        self.boundary = torch.tensor([[0, 0, u, t]] * n, device=device)

    def __call__(self, k2: Any) -> list[torch.Tensor]:
        lm, am, decoder_out, encoder_out, logits = self.inputs
        # As in training, they are new at each step, and so are checked.
        symbols, boundary = self.symbols.clone(), self.boundary.clone()
        options = {"boundary": boundary, "reduction": "sum"}
        simple, posteriors = k2.rnnt_loss_smoothed(
            lm, am, symbols, 0, 0.25, 0.0, return_grad=True, **options
        )
        ranges = k2.get_rnnt_prune_ranges(*posteriors, boundary, S_RANGE)
        picked = k2.do_rnnt_pruning(encoder_out, decoder_out, ranges)
        pruned = k2.rnnt_loss_pruned(logits, symbols, ranges, 0, **options)
        weights = [None, None, self.of_joiner, self.of_joiner]
        gradients = torch.autograd.grad([simple, pruned, *picked], self.inputs, weights)
        return [simple, pruned, *gradients[:2]]


def peak_memory(name: str) -> float:
    """What one step adds to a new process that has its inputs."""
    return float(subprocess.check_output([sys.executable, *sys.argv, "--memory-of", name]))


def time_pruned(checkout: Path, shape: Sequence[int]) -> None:
    step, names = PrunedStep(shape=shape), ["ours", "k2", "current"]
    works = [partial(step, layer_of(name, checkout)) for name in names]
    ours = works[0]()
    for work in works[1:]:
        # k2's float32 recursion is the less exact one, and a near tie may move a range.
        torch.testing.assert_close(ours, work(), rtol=1e-3, atol=5e-3)
    own_memory, *memories = map(peak_memory, names)
    header("The four pruned calls", "Threads", "k2", "ctcgraph", "Peak memory")
    for threads in 1, 2:
        torch.set_num_threads(threads)
        ctcgraph.set_num_threads(threads)
        own, *peers = median_seconds(list(map(timer, works)), TURNS)
        for title, peer, memory in zip(
            ("k2 1.23.4", "k2's current `rnnt_loss.py`"), peers, memories
        ):
            share = f"{own_memory:.0f} MB of {memory:.0f}, **{own_memory / memory:.2f}**"
            row(title, str(threads), duration(peer), versus(peer, own), share)


def time_full(device: torch.device, make_timer: Callable[[Callable[[], object]], Timer]) -> None:
    from torchaudio.functional import rnnt_loss

    def step(loss: Callable[..., Any], logits: torch.Tensor, *inputs: torch.Tensor) -> Any:
        total = loss(logits, *inputs, blank=0, reduction="sum")
        return total, torch.autograd.grad(total, logits)

    header(f"Logits to `.grad` on {device}: N, T, U, V", "torchaudio", "`rnnt_loss`")
    for n, t, u, v in FULL_SHAPES:
        logits = torch.randn(n, t, u + 1, v, device=device, requires_grad=True)
        integers = torch.randint(1, v, (n, u)), torch.full((n,), t), torch.full((n,), u)
        inputs = logits, *(each.to(device, torch.int32) for each in integers)
        works = [partial(step, loss, *inputs) for loss in (rnnt_loss, ctcgraph.torch.rnnt_loss)]
        torch.testing.assert_close(*(work() for work in works), rtol=1e-4, atol=2e-3)
        peer, own = median_seconds(list(map(make_timer, works)), TURNS)
        row(f"{n}, {t}, {u}, {v}", duration(peer), versus(peer, own))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("loss", choices=["pruned", "full"])
    parser.add_argument("--k2", type=Path, help="a checkout of k2, whose rnnt_loss.py is run too")
    parser.add_argument("--shape", type=int, nargs=4, default=PRUNED_SHAPE, help="N, T, U and V")
    parser.add_argument("--memory-of", help=argparse.SUPPRESS)
    args, _ = parser.parse_known_args()
    if args.memory_of:
        print(
            with_peak_memory(
                partial(PrunedStep(shape=args.shape), layer_of(args.memory_of, args.k2))
            )[1]
        )
    elif args.loss == "pruned":
        time_pruned(args.k2, args.shape)
    else:
        time_full(torch.device("cpu"), timer)


if __name__ == "__main__":
    main()
