"""Loss and alignment, beside PyTorch, torchaudio and k2.

Each part needs its own peer, and so its own environment: see score.sh.
"""

from __future__ import annotations

import argparse
import json
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy
import torch

from harness import Worker, duration, header, median_seconds, row, timer, versus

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


class Ours:
    def __init__(self, executable: str, folder: Path) -> None:
        self.worker = Worker(executable)
        self.file = folder / "scores.f32"

    def load(self, task: str, batch: Batch) -> Any:
        batch.scores.numpy().tofile(self.file)
        shape, scores = list(batch.scores.shape), str(self.file)
        return self.worker.load(
            task=task, scores=scores, shape=shape, lengths=batch.lengths, targets=batch.targets
        )

    def check_loss(self, task: str, batch: Batch) -> None:
        """Against PyTorch in f64, whose gradient always includes that of a log-softmax."""
        losses = torch.tensor(self.load(task, batch)["values"], dtype=torch.float64)
        gradient = torch.from_numpy(numpy.fromfile(self.file.with_suffix(".gradient"), "f4"))
        gradient = gradient.view_as(batch.scores)
        if task != "logits":
            gradient -= batch.scores.exp() * gradient.sum(2, keepdim=True)
        expected = pytorch_loss(batch, batch.scores.double(), logits=True)()
        if not torch.allclose(losses, expected[0], 1e-5, 1e-4):
            sys.exit(f"{batch.name}: our losses differ from PyTorch's")
        if (gradient - expected[1]).abs().max() > 1e-4:
            sys.exit(f"{batch.name}: our gradient differs from PyTorch's")

    def compare(self, batch: Batch, peer: Callable[[], object]) -> None:
        theirs, ours = median_seconds([timer(peer), self.worker.time], TURNS)
        row(batch.name, duration(theirs), versus(theirs, ours))


def measure_memory(executable: str, folder: Path) -> None:
    header("Workload", "Memory beyond input and output", "Time")
    for task, batch in (
        ("align", noise("Align 135,000 frames to 30,000 tokens", (1, 30_000, 135_000, 32))),
        ("bigram", noise("Loss of a shared bigram, 16 x 400 x 500", (16, 0, 400, 500))),
    ):
        ours = Ours(executable, folder)  # A new process, with no freed memory to reuse.
        memory = ours.load(task, batch)["memory"]
        row(batch.name, f"{memory / 1e6:.0f} MB", duration(ours.worker.time(1)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("worker")
    parser.add_argument("part", choices=["loss", "logits", "general", "align", "memory"])
    parser.add_argument("--full-lengths-only", action="store_true")
    parser.add_argument("--title")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if args.part == "memory":
            measure_memory(args.worker, Path(folder))
            return
        ours = Ours(args.worker, Path(folder))
        header(args.title or args.part, "Peer", "ctcgraph")
        for batch in batches(varied=not args.full_lengths_only):
            if args.part == "align":
                peer = torchaudio_align(batch)
                theirs = torch.stack([scores.double().sum() for scores in peer()])
                scores = torch.tensor(ours.load("align", batch)["values"], dtype=torch.float64)
                if not torch.allclose(scores, theirs, 1e-5, 1e-4):
                    sys.exit(f"{batch.name}: our best scores differ from torchaudio's")
                ours.compare(batch, peer)
            elif args.part == "general":
                ours.check_loss("general", batch)
                ours.compare(batch, k2_loss(batch))
            else:
                ours.check_loss(args.part, batch)
                ours.compare(batch, pytorch_loss(batch, batch.scores, args.part == "logits"))


if __name__ == "__main__":
    main()
