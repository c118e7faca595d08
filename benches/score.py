"""Loss and alignment, beside PyTorch, torchaudio and k2.

Each part needs its own peer, and so its own environment: see score.sh.
"""

from __future__ import annotations

import argparse
import json
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy
import torch

import ctcgraph
import ctcgraph.torch as ct
from harness import compare, duration, header, median_seconds, row, timer, with_peak_memory

SPEECH = Path(__file__).parent.parent / "fixtures" / "speech"
# Utterances, tokens, frames and classes.
SHAPES = {"chars": (128, 15, 110, 4336), "bpe": (64, 80, 375, 500), "letters": (16, 200, 750, 32)}
TURNS = 5


@dataclass
class Batch:
    name: str
    scores: Any
    lengths: list[int]
    targets: list[list[int]]


def noise(name: str, shape: tuple[int, int, int, int], spread: bool = False) -> Batch:
    count, tokens, frames, classes = shape
    shares = torch.linspace(1, 0.5 if spread else 1, count).tolist()
    targets = [torch.randint(1, classes, (round(tokens * s),)).tolist() for s in shares]
    scores = torch.randn(count, frames, classes).log_softmax(2)
    return Batch(name, scores, [round(frames * s) for s in shares], targets)


def speech() -> Batch:
    """A real model's peaked scores: each utterance is three of the five clips."""
    recorded = json.loads((SPEECH / "expected.json").read_text())
    keys = sorted(recorded)
    picks = [[keys[(n + k) % len(keys)] for k in range(3)] for n in range(16)]
    picks.sort(key=lambda clips: -sum(recorded[key]["frames"] for key in clips))
    parts = [[torch.from_numpy(numpy.load(SPEECH / f"{key}.npy")) for key in p] for p in picks]
    joined = [torch.cat(clips) for clips in parts]
    targets = [[token for key in p for token in [*recorded[key]["ids"], 4]] for p in picks]
    scores = torch.nn.utils.rnn.pad_sequence(joined, batch_first=True)
    return Batch("real speech", scores, [len(frames) for frames in joined], targets)


def batches(varied: bool) -> Iterator[Batch]:
    torch.manual_seed(0)
    for name, shape in SHAPES.items():
        yield noise(name, shape)
        if varied:
            yield noise(f"{name}, lengths from half to full", shape, spread=True)
    yield noise("1,024 pieces", (32, 40, 250, 1024), spread=varied)
    if varied:
        yield speech()


def pytorch_loss(batch: Batch, scores: Any, logits: bool) -> Callable[[], tuple[Any, Any]]:
    """Forward and backward, from an input in the layout that PyTorch wants."""
    time_first = scores.transpose(0, 1).contiguous()
    targets = torch.tensor([token for target in batch.targets for token in target])
    lengths = torch.tensor(batch.lengths), torch.tensor([len(t) for t in batch.targets])

    def run() -> tuple[Any, Any]:
        leaf = time_first.detach().requires_grad_()
        log_probs = leaf.log_softmax(2) if logits else leaf
        losses = torch.nn.functional.ctc_loss(log_probs, targets, *lengths, reduction="none")
        losses.sum().backward()
        return losses.detach(), leaf.grad.transpose(0, 1)

    return run


def k2_loss(batch: Batch) -> Callable[[], object]:
    import k2

    graphs = k2.ctc_graph(batch.targets)
    segments = torch.tensor([[n, 0, t] for n, t in enumerate(batch.lengths)], dtype=torch.int32)

    def run() -> object:
        leaf = batch.scores.detach().requires_grad_()
        k2.ctc_loss(graphs, k2.DenseFsaVec(leaf, segments)).backward()
        return leaf.grad

    return run


def torchaudio_align(batch: Batch) -> Callable[[], list[Any]]:
    from torchaudio.functional import forced_align

    rows = zip(batch.scores, batch.lengths, batch.targets)
    inputs = [(scores[None, :length], torch.tensor([target])) for scores, length, target in rows]
    return lambda: [forced_align(scores, target)[1] for scores, target in inputs]


def our_loss(batch: Batch, part: str) -> Callable[[], tuple[Any, Any]]:
    """From a tensor to `.grad`. `ctc_loss` builds its graphs each time, as part of the call."""
    time_first = batch.scores.transpose(0, 1).contiguous()
    targets = torch.tensor([token for target in batch.targets for token in target])
    lengths = torch.tensor(batch.lengths), torch.tensor([len(t) for t in batch.targets])
    general = ctcgraph.FsaVec(ctcgraph.ctc_graphs(batch.targets))

    def run() -> tuple[Any, Any]:
        leaf = time_first.detach().requires_grad_()
        if part == "general":
            losses = ct.graph_loss(general, leaf.transpose(0, 1), lengths[0])
        else:
            losses = ct.ctc_loss(leaf, targets, *lengths, reduction="none", logits=part == "logits")
        losses.sum().backward()
        return losses.detach(), leaf.grad.transpose(0, 1)

    return run


def time_loss(part: str) -> None:
    titles = {
        "loss": ("Tensor to `.grad`", "PyTorch's `ctc_loss`", "`ctc_loss`"),
        "logits": ("Logits to `.grad`", "`log_softmax` and `ctc_loss`", "`logits=True`"),
        "general": ("The general kernel", "`k2.ctc_loss`", "`graph_loss`"),
    }
    header(*titles[part])
    for batch in batches(varied=part == "loss"):
        ours, logits = our_loss(batch, part), part == "logits"
        losses, gradient = ours()
        if not logits:  # PyTorch's gradient always includes that of a log-softmax.
            gradient -= batch.scores.exp() * gradient.sum(2, keepdim=True)
        expected = pytorch_loss(batch, batch.scores.double(), logits=True)()
        if not torch.allclose(losses.double(), expected[0], 1e-5, 1e-4):
            sys.exit(f"{batch.name}: our losses differ from PyTorch's")
        if (gradient - expected[1]).abs().max() > 1e-4:
            sys.exit(f"{batch.name}: our gradient differs from PyTorch's")
        if part == "general":
            compare(batch.name, k2_loss(batch), ours, TURNS)
        else:
            compare(batch.name, pytorch_loss(batch, batch.scores, logits), ours, TURNS)


def time_clearing() -> None:
    """With many classes, the loss is little more than obtaining a dense gradient and clearing it."""
    header("Tensor to `.grad`", "Clearing a new gradient", "`ctc_loss`", "Share of that time")
    torch.manual_seed(0)
    batch = noise("chars", SHAPES["chars"])

    def clear() -> object:
        # NumPy asks for huge pages.
        return torch.from_numpy(numpy.empty(batch.scores.shape, numpy.float32)).zero_()

    cleared, seconds = median_seconds([timer(clear), timer(our_loss(batch, "loss"))])
    row(batch.name, duration(cleared), duration(seconds), f"**{seconds / cleared:.2f}**")


def time_alignment() -> None:
    header("Alignment", "torchaudio, looped", "`forced_align`")
    for batch in batches(varied=False):
        peer = torchaudio_align(batch)
        ours = partial(ct.forced_align, batch.scores, torch.tensor(batch.targets))
        if not torch.allclose(ours()[1].sum(1), torch.cat(peer()).sum(1), 1e-5, 1e-4):
            sys.exit(f"{batch.name}: our best scores differ from torchaudio's")
        compare(batch.name, peer, ours)


def time_general_alignment() -> None:
    header("Alignment, the general kernel", "torchaudio, looped", "`align`")
    for batch in batches(varied=False):
        peer = torchaudio_align(batch)
        ours = partial(ct.align, ctcgraph.FsaVec(ctcgraph.ctc_graphs(batch.targets)), batch.scores)
        scores = torch.tensor([alignment.score for alignment in ours()])
        if not torch.allclose(scores, torch.cat(peer()).sum(1), 1e-5, 1e-4):
            sys.exit(f"{batch.name}: our best scores differ from torchaudio's")
        compare(batch.name, peer, ours)


def bigram(classes: int) -> ctcgraph.Fsa:
    """The standard topology composed with a full token bigram, as the denominator of LF-MMI is.

    State `t` is within token `t`, and state `classes + t - 1` is the blank after it.
    """
    states, inputs = numpy.divmod(numpy.arange((2 * classes - 1) * classes), classes)
    blanks = numpy.where((states > 0) & (states < classes), states + classes - 1, states)
    is_new = (inputs > 0) & (inputs != states)
    return ctcgraph.Fsa(
        final_scores=numpy.zeros(2 * classes - 1),
        sources=states,
        destinations=numpy.where(inputs == 0, blanks, inputs),
        inputs=inputs,
        outputs=numpy.where(is_new, inputs, ctcgraph.EPSILON),
        scores=is_new * -numpy.log(classes - 1),
    )


def measure_memory() -> None:
    header("Workload", "Memory beyond the input", "Time")
    long, wide = noise("", (1, 30_000, 135_000, 32)), noise("", (16, 0, 400, 500))
    workloads: dict[str, Callable[[], object]] = {
        "Loss of a shared bigram, 16 x 400 x 500": partial(ctcgraph.loss, bigram(500), wide.scores),
        "Align 135,000 frames to 30,000 tokens": partial(
            ctcgraph.align, ctcgraph.ctc_graphs(long.targets), long.scores
        ),
    }
    for name, work in workloads.items():
        seconds, megabytes = with_peak_memory(work)
        row(name, f"{megabytes:.0f} MB", duration(seconds))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "part", choices=["loss", "clearing", "logits", "general", "align", "memory"]
    )
    part = parser.parse_args().part
    if part == "align":
        time_alignment()
        time_general_alignment()
    elif part == "clearing":
        time_clearing()
    elif part == "memory":
        measure_memory()
    else:
        time_loss(part)


if __name__ == "__main__":
    main()
