"""Losses and alignment on a GPU, beside PyTorch's native and cuDNN CTC losses and torchaudio.

`scripts/gpu-check` runs it. Both sides of a ratio get the same tensors. A turn queues many steps, as
training does, and ends with a wait for the device, so the slower of host and GPU sets the time.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torchaudio.functional import forced_align

import ctcgraph.torch as ct
import score
import transducer
from gpu_training import run_parts, waiting_timer
from harness import duration, header, median_seconds, row, versus


def step(loss: Callable[..., Any], scores: Any, *inputs: Any) -> tuple[Any, Any]:
    leaf = scores.detach().requires_grad_()
    losses = loss(leaf, *inputs, reduction="none")
    losses.sum().backward()
    return losses.detach(), leaf.grad


def after_log_softmax(logits: Any, *inputs: Any, **options: Any) -> Any:
    return torch.nn.functional.ctc_loss(logits.log_softmax(2), *inputs, **options)


def check(batch: score.Batch, scores: Any, results: tuple[Any, Any], logits: bool) -> None:
    losses, gradient = results
    if not logits:  # PyTorch's gradient always includes that of a log-softmax.
        gradient -= scores.exp() * gradient.sum(2, keepdim=True)
    expected = score.pytorch_loss(batch, batch.scores.double(), logits=True)()
    error = (gradient.cpu().transpose(0, 1) - expected[1]).abs().max()
    if not (error <= 1e-4 and torch.allclose(losses.cpu().double(), expected[0], 1e-5, 1e-4)):
        sys.exit(f"{batch.name}: our results differ from PyTorch's")


def time_loss(batch: score.Batch, device: torch.device, cudnn: bool, logits: bool) -> None:
    scores = batch.scores.transpose(0, 1).contiguous().to(device)
    targets = torch.tensor([token for target in batch.targets for token in target])
    lengths = batch.lengths, [len(target) for target in batch.targets]
    # PyTorch picks cuDNN for int32 targets on the host, if every utterance has all the frames.
    targets = targets.int() if cudnn else targets.to(device)
    if cudnn != (scores.is_cuda and torch._use_cudnn_ctc_loss(scores, targets, *lengths, 0)):
        row(batch.name, "PyTorch takes another kernel", "", "")
        return
    inputs = scores, targets, *(torch.tensor(each, dtype=targets.dtype) for each in lengths)
    theirs = after_log_softmax if logits else torch.nn.functional.ctc_loss
    ours = [partial(ct.ctc_loss, logits=logits, validate=validate) for validate in (True, False)]
    for loss in ours:
        check(batch, scores, step(loss, *inputs), logits)
    timers = [waiting_timer(partial(step, loss, *inputs), device) for loss in (theirs, *ours)]
    peer, *seconds = median_seconds(timers, score.TURNS)
    row(batch.name, duration(peer), *(versus(peer, each) for each in seconds))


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


def time_losses(device: torch.device) -> None:
    for logits, source in ((False, "Log-probabilities"), (True, "Logits")):
        for cudnn, peer in ((False, "PyTorch's own kernels"), (True, "PyTorch through cuDNN")):
            header(f"{source} to `.grad` on {device}", peer, "`ctc_loss`", "`validate=False`")
            for batch in score.batches(varied=not cudnn):
                time_loss(batch, device, cudnn, logits)


def time_alignments(device: torch.device) -> None:
    header(f"Alignment on {device}", "torchaudio, looped", "ctcgraph")
    for batch in score.batches(varied=False):
        time_alignment(batch, device)


def time_transducer(device: torch.device) -> None:
    transducer.time_full(device, partial(waiting_timer, device=device))


def main() -> None:
    run_parts(__doc__, {"ctc": time_losses, "alignment": time_alignments, "rnnt": time_transducer})


if __name__ == "__main__":
    main()
