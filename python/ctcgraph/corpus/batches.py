"""Minibatches for training, and corpus validation."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, Union

import numpy as np
from numpy.typing import NDArray

from .. import _native
from .._native import FsaVec, GraphCompiler, TokenIds, Tokenizer, Vocabulary
from .._types import StrPath
from ..errors import _warn
from ._base import Context, Reader, splice_options

Units = Union[Tokenizer, Vocabulary, GraphCompiler]


class Batch(NamedTuple):
    """A minibatch of utterances of similar length, the longest first."""

    keys: list[str]
    features: NDArray[np.float32]
    """[N, T, D], with padding after each utterance."""
    lengths: NDArray[np.int64]
    output_lengths: NDArray[np.int64]
    """The lengths after subsampling, which the loss takes."""
    targets: TokenIds
    """Tokens or, if the units are a `Vocabulary`, words."""
    graphs: FsaVec
    position: dict[str, int]
    """Where to resume after this batch. It is the same on every rank."""


class Corpus(Reader[_native.Corpus]):
    """Features and transcripts, as minibatches with their graphs. Iteration gives epoch 0.

    `features` is anything that `Features` opens, and `config`, `context`, `rearrange` and `trim`
    mean the same as there. The network outputs `(frames - lost_frames) // subsampling` frames.
    Utterances that are then too short, or have no transcript, are left out with a warning. A
    minibatch has at most `max_frames` frames, including padding. The corpus is sharded so that
    each of `world_size` ranks gets the same number of minibatches, which `threads` threads
    prefetch. `read_options` are `encoding`, `level`, `keys` and `scp_dialect`.
    """

    def __init__(
        self,
        features: StrPath,
        transcripts: StrPath,
        units: Units,
        *,
        subsampling: int = 1,
        lost_frames: int = 0,
        max_frames: int = 20_000,
        padding: float = 0.0,
        shuffle: bool = True,
        seed: int = 0,
        rank: int = 0,
        world_size: int = 1,
        threads: int = 2,
        config: StrPath | None = None,
        context: Context = 0,
        rearrange: bool = False,
        trim: int = 0,
        **read_options: Any,
    ) -> None:
        reading = read_options, config, splice_options(context, rearrange, trim)
        batching = subsampling, lost_frames, max_frames, padding, shuffle, seed, threads
        arguments = features, transcripts, units, *reading, *batching, rank, world_size
        super().__init__(_native.Corpus, *arguments)
        self.rank, self.world_size = rank, world_size
        _warn(*self._native.warnings())

    def shard(self, rank: int, world_size: int) -> Corpus:
        """This corpus for another rank. The files are opened again."""
        shard = {"rank": rank, "world_size": world_size}
        other = object.__new__(type(self))
        arguments = *self._arguments[:-2], rank, world_size
        other._unpickle_fields({**vars(self), **shard, "_arguments": arguments})
        return other

    def batches(self, epoch: int = 0, *, worker: int = 0, workers: int = 1) -> Iterator[Batch]:
        """This rank's batches, which depend only on the corpus, the options and `epoch`.

        They are distributed round-robin among `workers` data loader workers.
        """
        return map(_batch, self._native.batches(epoch, None, worker, workers))

    def resume(
        self, position: Mapping[str, int], *, worker: int = 0, workers: int = 1
    ) -> Iterator[Batch]:
        """The rest of the epoch after the batch that had `position`."""
        return map(_batch, self._native.batches(0, json.dumps(dict(position)), worker, workers))

    def num_batches(self, epoch: int = 0) -> int:
        """The number of batches that each rank has in `epoch`."""
        return self._native.num_batches(epoch)

    @property
    def dim(self) -> int:
        """The feature dimension."""
        return self._native.dim()

    @property
    def utterances(self) -> dict[str, int]:
        """The frames of each utterance that is kept, on all ranks."""
        return dict(self._native.utterances())

    @property
    def skipped(self) -> dict[str, str]:
        """The utterances that were left out, each with the reason."""
        return dict(self._native.skipped())

    def __iter__(self) -> Iterator[Batch]:
        return self.batches()


def _batch(fields: tuple[Any, ...]) -> Batch:
    return Batch._make((*fields[:-1], json.loads(fields[-1])))


class Problem(NamedTuple):
    """One thing that is wrong with a corpus."""

    key: str | None
    kind: str
    detail: str


def check(
    features: StrPath | None,
    transcripts: StrPath,
    units: Units,
    *,
    subsampling: int = 1,
    lost_frames: int = 0,
    frame_shift: float | None = None,
    **read_options: Any,
) -> list[Problem]:
    """Reads a whole corpus and lists every problem, as the command `check` does.

    Without features, `frame_shift` (in seconds, before subsampling) converts the durations in a
    manifest to frame counts.
    """
    frames = subsampling, lost_frames, frame_shift
    found = _native.check(features, transcripts, units, *frames, read_options)
    return [Problem(*fields) for fields in found]


class Oov(NamedTuple):
    """An out-of-vocabulary (OOV) unit or word."""

    unit: str
    count: int  # type: ignore[assignment]
    key: str
    """The utterance in which it first occurs."""


def oov(transcripts: StrPath, units: Units, **read_options: Any) -> list[Oov]:
    """Lists every OOV unit or word, the most frequent first, as the command `oov` does."""
    return [Oov(*fields) for fields in _native.oov(transcripts, units, read_options)]
