"""A corpus as a dataset."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import torch
from torch import Tensor, distributed
from torch.utils.data import IterableDataset, get_worker_info
from torch.utils.dlpack import from_dlpack

from .._native import FsaVec, TokenIds
from ..corpus import Corpus


class Batch(NamedTuple):
    """`ctcgraph.Batch`, with tensors in place of arrays."""

    keys: list[str]
    features: Tensor
    lengths: Tensor
    output_lengths: Tensor
    targets: TokenIds
    graphs: FsaVec
    position: dict[str, int]


class CorpusDataset(IterableDataset[Batch]):
    """The batches of a corpus, for `DataLoader(dataset, batch_size=None)`.

    If `torch.distributed` is initialised and the corpus is not sharded yet, each rank reads its own
    shard, unless `shard` is false. A loader's workers take its batches round-robin, so their number
    does not change the order.
    """

    def __init__(self, corpus: Corpus, *, shard: bool = True) -> None:
        ranks = shard and distributed.is_available() and distributed.is_initialized()
        if ranks and corpus.world_size == 1 < distributed.get_world_size():
            corpus = corpus.shard(distributed.get_rank(), distributed.get_world_size())
        self.corpus = corpus
        # In shared memory, so that persistent workers see it change.
        self._epoch = torch.zeros((), dtype=torch.int64, device="cpu").share_memory_()
        self._position: dict[str, int] | None = None

    def set_epoch(self, epoch: int) -> None:
        """Picks the batches of the next iteration. Call it before each epoch."""
        self._epoch.fill_(epoch)

    def resume(self, position: Mapping[str, int]) -> None:
        """Resumes the epoch of `position`, after the batch that it was taken from.

        Call it before a loader with persistent workers is first used.
        """
        self._position = dict(position)
        self.set_epoch(position["epoch"])

    def __iter__(self) -> Iterator[Batch]:
        info = get_worker_info()
        worker_options = {"worker": info.id, "workers": info.num_workers} if info else {}
        position = self._resumed_from()
        if position:
            batches = self.corpus.resume(position, **worker_options)
        else:
            batches = self.corpus.batches(int(self._epoch), **worker_options)
        for keys, features, lengths, output_lengths, *rest in batches:
            tensors = map(from_dlpack, (features, lengths, output_lengths))
            yield Batch._make((keys, *tensors, *rest))

    def __len__(self) -> int:
        position = self._resumed_from()
        return self.corpus.num_batches(int(self._epoch)) - (position["batch"] if position else 0)

    def _resumed_from(self) -> dict[str, int] | None:
        is_current = self._position and self._position["epoch"] == int(self._epoch)
        return self._position if is_current else None
