"""Forced alignment and decoding."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from torch.utils.dlpack import from_dlpack

from .. import scoring
from .._arrays import refuse_tracing
from .._native import Alignment, Decoder, Fsa, FsaVec, LmDecoder, Scores, ctc_graphs
from ..errors import ScoreError
from ..results import Hypothesis, TokenSpan
from ._tensors import Lengths, eager, new_bytes, on_host, readable, token_ids, view


@eager
def align(
    graphs: FsaVec | Fsa,
    log_probs: Tensor | Sequence[Tensor],
    lengths: Lengths | None = None,
    *,
    frame_shift: float | None = None,
    logits: bool = False,
    open_ends: bool = False,
    blank: int = 0,
) -> list[Alignment]:
    """`ctcgraph.align` for a tensor of any type on any device. Only the paths leave a GPU."""
    if isinstance(log_probs, Tensor) and log_probs.dim() == 2:
        log_probs, lengths = (
            log_probs[None],
            None if lengths is None else on_host(lengths)[0].ravel(),
        )
    elif isinstance(log_probs, Sequence):
        lengths = list(map(len, log_probs)) if lengths is None else lengths
        log_probs = pad_sequence(list(log_probs), batch_first=True)
    refuse_tracing("an alignment")
    scores = readable(log_probs).detach()
    native = view(scores, lengths)
    arguments = scoring.as_batch(graphs), logits, open_ends, blank, frame_shift
    if isinstance(native, Scores):
        return native.align(*arguments)
    return native.align(*arguments, partial(new_bytes, scores))


@eager
def decode(
    decoder: Decoder | LmDecoder,
    log_probs: Tensor | Sequence[Tensor],
    lengths: Lengths | None = None,
    **options: Any,
) -> list[Hypothesis]:
    """`ctcgraph.decode` for a tensor of any type on any device. The search runs on the CPU."""
    return scoring.decode(decoder, log_probs, lengths, **options)


@eager
def forced_align(
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: Lengths | None = None,
    target_lengths: Lengths | None = None,
    blank: int = 0,
) -> tuple[Tensor, Tensor]:
    """`torchaudio.functional.forced_align`, for a batch of any size.

    Gives the label and the log-probability of each frame, both [N, T]. Past an utterance's length
    they are the blank and 0. The log-probabilities have a gradient. An utterance with no path is an error, as it is in torchaudio; `align`
    returns an empty alignment for it instead.
    """
    if (log_probs.dim(), targets.dim()) != (3, 2) or targets.shape[:1] != log_probs.shape[:1]:
        shapes = f"{list(log_probs.shape)} and {list(targets.shape)}"
        raise ValueError(f"log_probs and targets must be [N, T, V] and [N, S], not {shapes}")
    if target_lengths is None:
        target_lengths = np.full(len(targets), targets.shape[1])
    ids, counts = on_host(targets, target_lengths)
    graphs = ctc_graphs(token_ids(ids, counts, blank))
    alignments = align(graphs, log_probs, input_lengths)
    for row, alignment in enumerate(alignments):
        if not math.isfinite(alignment.score):
            cause = "has scores that are not finite"
            if (needed := alignment.needed_frames) is not None:
                cause = f"has too few frames, and needs {needed}, or {cause}"
            raise ScoreError(f"utterance {row} cannot be aligned with its target: it {cause}")
    count, frames, _ = log_probs.shape
    paths, values = Alignment._padded(alignments, frames, blank)
    classes = from_dlpack(paths).view(count, frames).to(log_probs.device)
    if log_probs.requires_grad:
        lengths = classes.new_tensor([len(alignment.path) for alignment in alignments])
        is_padding = torch.arange(frames, device=classes.device) >= lengths[:, None]
        scores = log_probs.gather(2, classes[..., None])[..., 0].masked_fill(is_padding, 0)
    else:
        # NumPy narrows them several times as fast as PyTorch.
        narrowed = values.astype(np.float32) if log_probs.dtype == torch.float32 else values
        scores = from_dlpack(narrowed).view(count, frames).to(log_probs.dtype).to(log_probs.device)
    return classes.to(targets.dtype), scores


def merge_tokens(tokens: Tensor, scores: Tensor, blank: int = 0) -> list[TokenSpan]:
    """`torchaudio.functional.merge_tokens`: the non-blank runs in a row of `forced_align`."""
    refuse_tracing("an alignment")
    if tokens.dim() != 1 or tokens.shape != scores.shape:
        shapes = f"{list(tokens.shape)} and {list(scores.shape)}"
        raise ValueError(f"tokens and scores must both have the shape [T], not {shapes}")
    values, spans, end = scores.tolist(), [], 0
    for token, run in groupby(tokens.tolist()):
        start, end = end, end + len(list(run))
        if token != blank:
            spans.append(TokenSpan(token, start, end, sum(values[start:end]) / (end - start)))
    return spans
