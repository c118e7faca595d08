"""The network's output, cut into the segments that graphs are intersected with."""

from __future__ import annotations

from typing import Any, NamedTuple, NoReturn

import torch

from ctcgraph._arrays import refuse_tracing
from ctcgraph.torch._tensors import upload

from ._tensors import Device, Partial, not_offered


class Batch(NamedTuple):
    """Segments as the package takes them: a row each, from the first frame on."""

    log_probs: torch.Tensor
    lengths: list[int]
    # The row of each segment, and the segment of each row.
    rows: list[int]
    segments: list[int]


class DenseFsaVec(metaclass=Partial):
    """Log-probabilities [N, T, V], with rows of utterance, first frame and number of frames.

    The segments may be in any order. One may overrun by `allow_truncate` frames, which are cut off.
    """

    def __init__(
        self, log_probs: torch.Tensor, supervision_segments: torch.Tensor, allow_truncate: int = 0
    ) -> None:
        refuse_tracing("a DenseFsaVec")
        if log_probs.ndim != 3:
            raise ValueError(f"log_probs must be [N, T, V], not {list(log_probs.shape)}")
        if supervision_segments.shape[1:] != (3,) or supervision_segments.is_floating_point():
            raise ValueError("supervision_segments must be integers in three columns")
        utterances, frames, _ = log_probs.shape
        # k2 copies the scores. A tensor that counts its changes need not be copied.
        self._scores = log_probs.clone() if log_probs.is_inference() else log_probs
        self._version = 0 if self._scores.is_inference() else self._scores._version
        self._segments: list[tuple[int, int, int]] = []
        for number, (utterance, start, length) in enumerate(supervision_segments.tolist()):
            inside = 0 <= utterance < utterances and 0 <= start < frames and length >= 0
            if not inside or start + length > frames + allow_truncate:
                raise ValueError(
                    f"segment {number}, {[utterance, start, length]}, lies outside {utterances} "
                    f"utterances of {frames} frames, with allow_truncate={allow_truncate}"
                )
            self._segments.append((utterance, start, min(length, frames - start)))

    def _is_changed(self) -> bool:
        return not self._scores.is_inference() and self._scores._version != self._version

    @property
    def _log_probs(self) -> torch.Tensor:
        if self._is_changed():
            raise RuntimeError(
                "the scores of this DenseFsaVec were changed in place; change a copy of them"
            )
        return self._scores

    @property
    def duration(self) -> torch.Tensor:
        """The number of frames of each segment."""
        return torch.tensor(
            [length for _, _, length in self._segments], dtype=torch.int32, device="cpu"
        )

    @property
    def device(self) -> torch.device:
        return self._scores.device

    def is_cpu(self) -> bool:
        return self.device.type == "cpu"

    def is_cuda(self) -> bool:
        return self.device.type == "cuda"

    def dim0(self) -> int:
        """The number of segments."""
        return len(self._segments)

    def to(self, device: Device) -> DenseFsaVec:
        return DenseFsaVec(self._log_probs.to(device), self._table())

    def _table(self) -> torch.Tensor:
        return torch.tensor(self._segments, dtype=torch.int64, device="cpu").reshape(-1, 3)

    def _select(self, segments: torch.Tensor) -> DenseFsaVec:
        return DenseFsaVec(self._log_probs, self._table()[segments.long().cpu()])

    def _batch(self) -> Batch:
        utterances, starts, lengths = self._table().unbind(1)
        rows, in_order = utterances.tolist(), list(range(self.dim0()))
        # Whole utterances in any order, as recipes have them, need no copy.
        if sorted(rows) == list(range(len(self._log_probs))) and not starts.any():
            segments = utterances.argsort()
            return Batch(self._log_probs, lengths[segments].tolist(), rows, segments.tolist())
        frames = starts[:, None] + torch.arange(max([1, *lengths.tolist()]), device="cpu")
        frames.clamp_(max=self._log_probs.shape[1] - 1)
        cut = self._log_probs[upload(utterances[:, None], self.device), upload(frames, self.device)]
        return Batch(cut, lengths.tolist(), in_order, in_order)

    def __reduce__(self) -> tuple[Any, ...]:
        return DenseFsaVec, (self._log_probs, self._table())

    def __setstate__(self, fields: dict[str, Any]) -> None:
        """Version 1 of the pickles has the fields."""
        DenseFsaVec.__init__(
            self, fields["_log_probs"], torch.tensor(fields["_segments"]).view(-1, 3).int()
        )

    def __getattr__(self, name: str) -> NoReturn:
        not_offered(f"DenseFsaVec.{name}")
