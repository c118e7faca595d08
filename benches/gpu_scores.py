"""Loss and alignment on a GPU, beside PyTorch's native and cuDNN losses and torchaudio.

`scripts/gpu-check` runs it. Each time includes a wait for the device.
"""

from __future__ import annotations

import argparse
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torchaudio.functional import forced_align

import ctcgraph.torch as ct
import score
from harness import Timer, duration, header, median_seconds, row, timer, versus


def waiting_timer(work: Callable[[], object], device: torch.device) -> Timer:
    def run() -> None:
        work()
        if device.type == "cuda":
            torch.cuda.synchronize(device)

    return timer(run)


def step(
    loss: Callable[..., Any], scores: Any, targets: Any, batch: score.Batch
) -> tuple[Any, Any]:
    leaf = scores.detach().requires_grad_()
    losses = loss(leaf, targets, batch.lengths, [len(t) for t in batch.targets], reduction="none")
    losses.sum().backward()
    return losses.detach(), leaf.grad


def time_loss(batch: score.Batch, device: torch.device) -> None:
    scores = batch.scores.transpose(0, 1).contiguous().to(device)
    targets = torch.tensor([token for target in batch.targets for token in target])
    theirs = torch.nn.functional.ctc_loss
    # PyTorch picks cuDNN for int32 targets on the host, and its own kernels otherwise.
    native = partial(step, theirs, scores, targets.to(device), batch)
    cudnn = partial(step, theirs, scores, targets.int(), batch)
    ours = partial(step, ct.ctc_loss, scores, targets, batch)

    losses, gradient = ours()
    gradient -= scores.exp() * gradient.sum(2, keepdim=True)  # As PyTorch's, of a log-softmax.
    expected = score.pytorch_loss(batch, batch.scores.double(), logits=True)()
    error = (gradient.cpu().transpose(0, 1) - expected[1]).abs().max()
    if error > 1e-4 or not torch.allclose(losses.cpu().double(), expected[0], 1e-5, 1e-4):
        sys.exit(f"{batch.name}: our results differ from PyTorch's")
    timers = [waiting_timer(work, device) for work in (native, cudnn, ours)]
    *peers, seconds = median_seconds(timers, score.TURNS)
    row(batch.name, *map(duration, peers), versus(min(peers), seconds))


def time_alignment(batch: score.Batch, device: torch.device) -> None:
    scores, targets = batch.scores.to(device), torch.tensor(batch.targets, device=device)

    def theirs() -> Any:
        return torch.cat([forced_align(s[None], t[None])[1] for s, t in zip(scores, targets)])

    ours = partial(ct.forced_align, scores, targets)
    if not torch.allclose(ours()[1].sum(1), theirs().sum(1), 1e-5, 1e-4):
        sys.exit(f"{batch.name}: our best scores differ from torchaudio's")
    timers = [waiting_timer(theirs, device), waiting_timer(ours, device)]
    peer, seconds = median_seconds(timers, score.TURNS)
    row(batch.name, duration(peer), versus(peer, seconds))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", type=torch.device, default="cuda")
    device = parser.parse_args().device
    header(f"Loss and gradient on {device}", "PyTorch", "through cuDNN", "ctcgraph")
    for batch in score.batches(varied=False):
        time_loss(batch, device)
    header(f"Alignment on {device}", "torchaudio, looped", "ctcgraph")
    for batch in score.batches(varied=False):
        time_alignment(batch, device)


if __name__ == "__main__":
    main()
