"""The TDT loss beside Transformers', and the fused joiner beside the plain one with our own loss."""

from __future__ import annotations

import argparse
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch.nn import functional

import ctcgraph.torch as ct
from harness import compare, duration, header, median_seconds, row, timer, versus, with_peak_memory

DURATIONS = [0, 1, 2, 3, 4]
# Utterances, frames, symbols and classes.
TDT_SHAPES = (8, 150, 40, 1025), (16, 200, 100, 33)
# The same, with the joiner's width before the classes.
JOINER_SHAPES = (4, 238, 75, 640, 1024), (8, 100, 30, 256, 500)
# The spread of the logits, and whether the lengths run from half to full.
JOINERS = {"untrained": (0.3, False), "peaked, ragged": (4.0, True)}
TURNS = 3


def time_tdt() -> None:
    from transformers.loss.loss_tdt import tdt_loss

    def step(loss: Callable[..., Any], logits: list[torch.Tensor], *integers: torch.Tensor) -> Any:
        total = loss(*logits, *integers, 0, DURATIONS)
        return total, torch.autograd.grad(total, logits)

    header("Logits to `.grad`: N, T, U, V", "Transformers", "`tdt_loss`")
    for n, t, u, v in TDT_SHAPES:
        logits = [
            torch.randn(n, t, u + 1, size, requires_grad=True) for size in (v, len(DURATIONS))
        ]
        integers = torch.randint(1, v, (n, u)), torch.full((n,), t), torch.full((n,), u)
        theirs, ours = (partial(step, loss, logits, *integers) for loss in (tdt_loss, ct.tdt_loss))
        torch.testing.assert_close(ours(), theirs(), rtol=1e-4, atol=1e-5)
        compare(f"{n}, {t}, {u}, {v}", theirs, ours, TURNS)


class JoinerStep:
    """From the outputs of the encoder and the predictor to the loss and its four gradients."""

    def __init__(
        self, shape: tuple[int, ...], spread: float, is_ragged: bool, device: Any = "cpu"
    ) -> None:
        n, t, u, h, v = shape
        torch.manual_seed(0)
        floats = (
            torch.randn(n, t, h),
            torch.randn(n, u + 1, h),
            torch.randn(v, h) * spread / h**0.5,
            torch.zeros(v),
        )
        self.floats = [each.to(device).requires_grad_() for each in floats]
        shares = torch.linspace(1, 0.5 if is_ragged else 1, n)
        integers = torch.randint(1, v, (n, u)), (shares * t).long(), (shares * u).long()
        self.integers = [each.to(device) for each in integers]

    def fused(self) -> Any:
        return self._with_gradients(ct.joiner_loss(*self.floats, *self.integers))  # type: ignore[arg-type]

    def plain(self) -> Any:
        encoder, predictor, weight, bias = self.floats
        logits = functional.linear((encoder[:, :, None] + predictor[:, None]).relu(), weight, bias)
        targets, frames, symbols = self.integers
        return self._with_gradients(ct.rnnt_loss(logits, targets, frames, symbols, blank=0))

    def _with_gradients(self, loss: torch.Tensor) -> Any:
        return loss, torch.autograd.grad(loss, self.floats)


def time_joiners() -> None:
    header("N, T, U, H, V", "Joiner", "Plain", "`joiner_loss`", "Peak memory")
    for index, shape in enumerate(JOINER_SHAPES):
        for name, joiner in JOINERS.items():
            step = JoinerStep(shape, *joiner)
            torch.testing.assert_close(step.fused(), step.plain(), rtol=1e-3, atol=1e-3)
            plain, fused = median_seconds([timer(step.plain), timer(step.fused)], TURNS)
            command = [sys.executable, __file__, "--memory-of", str(index), name]
            theirs, ours = (
                float(subprocess.check_output([*command, way])) for way in ("plain", "fused")
            )
            share = f"{ours:.0f} MB of {theirs:.0f}, **{ours / theirs:.2f}**"
            row(str(shape)[1:-1], name, duration(plain), versus(plain, fused), share)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--memory-of", nargs=3, help=argparse.SUPPRESS)
    if wanted := parser.parse_known_args()[0].memory_of:
        index, name, way = wanted
        # The first step loads code and starts threads.
        getattr(JoinerStep((2, 30, 20, 256, 256), *JOINERS[name]), way)()
        print(
            with_peak_memory(getattr(JoinerStep(JOINER_SHAPES[int(index)], *JOINERS[name]), way))[1]
        )
    else:
        time_tdt()
        time_joiners()


if __name__ == "__main__":
    main()
