"""A transducer's predictor and joiner, in the shape that the library's `TransducerNetwork` calls."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.utils._pytree import tree_flatten, tree_unflatten

Predictor = Callable[[Tensor, Any], tuple[Tensor, Any]]
Joiner = Callable[[Tensor, Tensor], Tensor]


class Networks:
    """It keeps the predictor's output and each part of its state in a table, with a row for each state."""

    def __init__(self, predictor: Predictor, joiner: Joiner, blank: int) -> None:
        self._predictor, self._joiner, self._blank = predictor, joiner, blank
        self._tables: list[Tensor] = []

    def read(self, utterances: Sequence[Tensor]) -> list[int]:
        """Takes the encoder's output for each utterance, [T, H], and gives their numbers of frames."""
        frames = [len(each) for each in utterances]
        if frames:
            self._encoded, self._starts = torch.cat(list(utterances)), np.cumsum([0, *frames])
            if not self._tables:
                self._start()
        return frames

    @torch.no_grad()
    def _start(self) -> None:
        """The batch axis of each part is the one that grows with the batch, as the second does in an LSTM."""
        blanks = torch.full((2,), self._blank, device=self._encoded.device)
        one, two = self._predictor(blanks[:1], None), self._predictor(blanks, None)
        parts, self._structure = tree_flatten(one)
        if not (isinstance(one, tuple) and len(one) == 2 and isinstance(one[0], Tensor)):
            raise TypeError("predictor(tokens, state) must return its output and its new state")
        self._axes = []
        for own, other in zip(parts, tree_flatten(two)[0]):
            sizes = list(zip(own.shape, other.shape)) if isinstance(own, Tensor) else []
            if own is not None and (1, 2) not in sizes:
                raise TypeError(
                    "the predictor's output and state must be tensors with a row for each token"
                )
            self._axes.append(None if own is None else sizes.index((1, 2)))
        self._tables, self._capacity = parts, 1

    @torch.no_grad()
    def predict(self, steps: NDArray[np.int64]) -> None:
        steps = steps.reshape(3, -1)
        sources, tokens, places = torch.from_numpy(steps).to(self._encoded.device)
        tables = list(zip(self._tables, self._axes))
        before = [
            None if axis is None else table.index_select(axis, sources) for table, axis in tables
        ]
        after = self._predictor(tokens, tree_unflatten(before, self._structure)[1])
        needed = int(steps[2].max()) + 1
        if needed > self._capacity:
            rows = torch.from_numpy(np.arange(2 * needed) % self._capacity).to(places.device)
            # A later chunk outside inference mode could not write to tables that were made in it.
            with torch.inference_mode(False), torch.no_grad():
                self._tables = [
                    table if axis is None else table.index_select(axis, rows)
                    for table, axis in tables
                ]
            self._capacity = len(rows)
        for table, axis, part in zip(self._tables, self._axes, tree_flatten(after)[0]):
            if axis is None:
                continue
            if part.select(axis, 0).shape != table.select(axis, 0).shape:
                raise ValueError("the predictor's state must have the same shape at each step")
            table.index_copy_(axis, places, part)

    @torch.no_grad()
    def join(self, inputs: NDArray[np.int64]) -> NDArray[np.float32]:
        inputs = inputs.reshape(3, -1)
        inputs[1] += self._starts[inputs[0]]
        _, frames, states = torch.from_numpy(inputs).to(self._encoded.device)
        predicted = self._tables[0].index_select(self._axes[0] or 0, states)
        logits = self._joiner(self._encoded.index_select(0, frames), predicted)
        if logits.dim() != 2 or len(logits) != len(frames):
            shape = list(logits.shape)
            raise ValueError(
                f"for {len(frames)} frames, the joiner must give as many rows, not {shape}"
            )
        return logits.flatten().float().cpu().numpy()
