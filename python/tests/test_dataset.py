"""A corpus in PyTorch's data loader."""

import pytest
import torch
from torch.utils.data import DataLoader

import ctcgraph
from ctcgraph.torch import CorpusDataset

pytestmark = pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")


@pytest.fixture(scope="module")
def corpus(fixtures, wav2vec2):
    files = fixtures / "librivox/chunk_dots.scp", fixtures / "librivox/words.mlf"
    return ctcgraph.Corpus(*files, wav2vec2, max_frames=710)


def contents(batches):
    return [(b.keys, b.features.tolist(), b.lengths.tolist(), b.targets, b.graphs) for b in batches]


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_workers_give_each_epoch_in_order(corpus, method):
    expected = [contents(corpus.batches(epoch)) for epoch in range(2)]
    assert expected[0] != expected[1]
    dataset = CorpusDataset(corpus)
    options = {"num_workers": 2, "persistent_workers": True, "timeout": 120}
    loader = DataLoader(dataset, batch_size=None, multiprocessing_context=method, **options)
    for epoch in range(2):
        dataset.set_epoch(epoch)
        batches = list(loader)
        assert contents(batches) == expected[epoch] and len(loader) == len(batches)
    assert isinstance(batches[0].features, torch.Tensor)


@pytest.mark.parametrize("workers", [0, 2])
def test_an_epoch_resumes(corpus, workers):
    batches, dataset = list(corpus.batches(3)), CorpusDataset(corpus)
    dataset.resume(batches[0].position)
    loader = DataLoader(dataset, batch_size=None, num_workers=workers)
    assert contents(loader) == contents(batches[1:]) and len(loader) == len(batches) - 1
    dataset.set_epoch(4)
    assert len(loader) == corpus.num_batches(4) and contents(loader) == contents(corpus.batches(4))


def test_ranks_take_equal_shares(corpus, monkeypatch):
    monkeypatch.setattr(torch.distributed, "is_initialized", lambda: True)
    monkeypatch.setattr(torch.distributed, "get_world_size", lambda: 2)
    shares = []
    for rank in range(2):
        monkeypatch.setattr(torch.distributed, "get_rank", lambda rank=rank: rank)
        shares.append([batch.keys for batch in CorpusDataset(corpus)])
    assert len(shares[0]) == len(shares[1]) < corpus.num_batches()
    assert {key for share in shares for keys in share for key in keys} == set(corpus.utterances)
    assert len(CorpusDataset(corpus, shard=False)) == corpus.num_batches()
