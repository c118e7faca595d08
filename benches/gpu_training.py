"""The k2 calls of a training step on a GPU, beside k2 if it is installed, and Swoosh beside a copy.

`scripts/gpu-check` runs it. A turn queues many steps, as training does, and ends with a wait for the
device, so the slower of host and GPU sets the time.
"""

from __future__ import annotations

import argparse
import random
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from itertools import cycle
from pathlib import Path
from typing import Any

import torch

import ctcgraph
import ctcgraph.k2
import ctcgraph.torch
from harness import Timer, duration, header, median_seconds, row, versus
from joiner import JOINERS, JoinerStep
from lang_graphs import LEXICONS, Recipe, random_texts, write_lang
from transducer import PrunedStep

TURNS = 5
# A layer's activations for 1,000 s of audio.
SWOOSH_SHAPE = 50_000, 768
# Utterances, frames, and words in each.
MMI_SHAPE = 32, 375, 30
MMI_BEAM = 8.0
# Utterances of 19 s: frames, symbols, the joiner's width, and classes.
JOINER_SHAPE = 128, 238, 75, 640, 1024


def waiting_timer(work: Callable[[], object], device: torch.device) -> Timer:
    def run(repeats: int) -> float:
        start = time.perf_counter()
        for _ in range(repeats):
            work()
        if device.type == "cuda":
            torch.cuda.synchronize(device)
        return time.perf_counter() - start

    return run


def medians(works: list[Callable[[], object]], device: torch.device) -> list[float]:
    return median_seconds([waiting_timer(work, device) for work in works], TURNS)


def layers() -> list[Any]:
    """Ours, and then k2 if it is there."""
    return [ctcgraph.k2, *([import_module("k2")] if find_spec("k2") else [])]


def report(name: str, ours: list[float], peers: list[float]) -> None:
    if peers:
        row(name, duration(peers[0]), *(versus(peers[0], each) for each in ours))
    else:
        row(name, "not installed", *map(duration, ours))


def time_pruned(device: torch.device) -> None:
    works: list[Callable[[], Any]] = [partial(PrunedStep(device), k2) for k2 in layers()]
    for work in works[1:]:
        # k2's float32 recursion is the less exact one, and a near tie may move a range.
        torch.testing.assert_close(works[0](), work(), rtol=1e-3, atol=5e-3)
    ours, *peers = medians(works, device)
    header(f"To `.grad` on {device}", "k2", "ctcgraph")
    report("The four pruned calls", [ours], peers)


def time_swoosh(device: torch.device) -> None:
    """A copy of half the bytes that a pass reads and writes moves as many."""
    header(f"SwooshL on {device}", "A copy", "ctcgraph", "Times as long")
    for dtype in torch.float32, torch.float16, torch.bfloat16:
        x = torch.randn(SWOOSH_SHAPE, device=device).to(dtype).requires_grad_()
        y = ctcgraph.k2.swoosh_l(x)
        weights, size = torch.ones_like(y), x.element_size()
        passes: dict[str, tuple[Callable[[], object], int]] = {
            "forward": (partial(ctcgraph.k2.swoosh_l, x), size + 4),
            "with its derivative": (partial(ctcgraph.k2.swoosh_l_forward_and_deriv, x), size + 8),
            "backward": (
                partial(torch.autograd.grad, y, x, weights, retain_graph=True),
                2 * size + 4,
            ),
        }
        for name, (work, bytes_moved) in passes.items():
            source = torch.ones(x.numel() * bytes_moved // 8, device=device)
            copy, ours = medians([partial(torch.empty_like(source).copy_, source), work], device)
            row(
                f"{str(dtype)[6:]}, {name}",
                duration(copy),
                duration(ours),
                f"**{ours / copy:.2f}**",
            )


def time_joiner(device: torch.device) -> None:
    """NeMo reports 4,226 utterances a second in 3.0 GiB for its fused loss, on an H100."""
    header(
        f"Joiner and RNN-T loss in bfloat16 on {device}",
        "Time",
        "Utterances a second",
        "Peak memory",
    )
    for name, joiner in JOINERS.items():
        small = JoinerStep((4, *JOINER_SHAPE[1:]), *joiner, device)
        torch.testing.assert_close(small.fused(), small.plain(), rtol=1e-3, atol=1e-3)
        work = torch.autocast(device.type, torch.bfloat16)(
            JoinerStep(JOINER_SHAPE, *joiner, device).fused
        )
        torch.cuda.reset_peak_memory_stats(device)
        (seconds,) = medians([work], device)
        peak = torch.cuda.max_memory_allocated(device) / 2**30
        row(name, duration(seconds), f"**{JOINER_SHAPE[0] / seconds:,.0f}**", f"{peak:.2f} GiB")


class MmiStep:
    """icefall's LF-MMI loss and its gradient, with the numerators of new texts at each step."""

    def __init__(
        self, k2: Any, lang: Path, log_probs: torch.Tensor, texts: list[list[str]]
    ) -> None:
        self.k2, self.recipe = k2, Recipe(k2, lang, log_probs.device)
        self.denominator, self.log_probs, self.texts = (
            self.recipe.denominator(),
            log_probs,
            cycle(texts),
        )

    def __call__(self) -> tuple[torch.Tensor, ...]:
        k2, (n, t, _) = self.k2, self.log_probs.shape
        dense = k2.DenseFsaVec(
            self.log_probs, torch.tensor([[row, 0, t] for row in range(n)]).int()
        )
        copies = torch.zeros(n, dtype=torch.int32, device=self.log_probs.device)
        numerator, denominator = (
            k2.intersect_dense(graphs, dense, MMI_BEAM, max_arcs=2147483600).get_tot_scores(
                True, True
            )
            for graphs in (
                self.recipe.numerators(self.denominator, next(self.texts)),
                k2.index_fsa(k2.create_fsa_vec([self.denominator]), copies),
            )
        )
        losses = denominator - numerator
        return losses, *torch.autograd.grad(losses.sum(), self.log_probs)


def time_mmi_with(name: str, lang: Path, device: torch.device) -> None:
    write_lang(name, lang)
    n, t, words = MMI_SHAPE
    compiler = ctcgraph.GraphCompiler(ctcgraph.Vocabulary.read(lang))
    mmi = ctcgraph.MmiCompiler(compiler, ctcgraph.Fsa.read(lang / "P.fst.txt"))
    denominator, texts = mmi.denominator(), [random_texts(n, words) for _ in range(4)]
    classes = ctcgraph.SymbolTable(lang / "tokens.txt")["#0"]
    log_probs = (3 * torch.randn(n, t, classes, device=device)).log_softmax(2).requires_grad_()

    def native(texts: list[str], log_probs: torch.Tensor) -> tuple[torch.Tensor, ...]:
        losses = ctcgraph.torch.mmi_loss(mmi.numerators(texts), denominator, log_probs)
        return losses, *torch.autograd.grad(losses.sum(), log_probs)

    layer, *peers = (MmiStep(k2, lang, log_probs, texts) for k2 in layers())
    exact = native(texts[0][:2], log_probs[:2].cpu().double())
    for found in layer(), native(texts[0], log_probs):
        first = tuple(each[:2].cpu().double() for each in found)
        if not all(torch.allclose(*pair, 1e-5, 1e-4) for pair in zip(first, exact)):
            sys.exit(f"{name}: our LF-MMI results differ from those in float64 on the CPU")
    batches = cycle(texts)
    seconds = medians([layer, lambda: native(next(batches), log_probs), *peers], device)
    report(f"{name}, {denominator.num_arcs:,} arcs", seconds[:2], seconds[2:])


def time_mmi(device: torch.device) -> None:
    header(f"LF-MMI, texts to `.grad` on {device}", "k2, pruned", "The same calls", "`mmi_loss`")
    for name in LEXICONS:
        with tempfile.TemporaryDirectory() as lang:
            time_mmi_with(name, Path(lang), device)


def run_parts(description: str, parts: Mapping[str, Callable[[torch.device], None]]) -> None:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--device", type=torch.device, default="cuda")
    arguments = parser.parse_args()
    random.seed(0)
    torch.manual_seed(0)
    for name in arguments.parts:
        parts[name](arguments.device)


if __name__ == "__main__":
    run_parts(
        __doc__,
        {"pruned": time_pruned, "swoosh": time_swoosh, "joiner": time_joiner, "mmi": time_mmi},
    )
