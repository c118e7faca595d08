"""The folders of real models need no option. Only their small files are downloaded."""

import random

import pytest

import ctcgraph

WORDS = "he was not an ill disposed young man unless to be rather cold hearted don't xylophone"
MORE = "Größe naïve, ÉCOLE. Привет! l'été?"


def folder_of(name):
    hub = pytest.importorskip("huggingface_hub")
    try:
        return hub.snapshot_download(name, allow_patterns="*.json")
    except OSError as error:
        pytest.skip(f"the model hub does not have {name}: {error}")


@pytest.mark.parametrize(
    ("name", "blank", "words"),
    [
        ("nvidia/parakeet-ctc-0.6b", 1024, WORDS),
        ("nvidia/parakeet-tdt-0.6b-v3", 8192, f"{WORDS} {MORE}"),
    ],
)
def test_parakeet_has_the_ids_of_transformers(name, blank, words):
    folder, rng = folder_of(name), random.Random(0)
    theirs = pytest.importorskip("tokenizers").Tokenizer.from_file(f"{folder}/tokenizer.json")
    texts = [" ".join(rng.choices(words.split(), k=rng.randint(1, 12))) for _ in range(200)]
    ours = ctcgraph.Tokenizer(folder)
    ids = ours.encode(texts)
    assert ids.tolist() == [theirs.encode(text, add_special_tokens=False).ids for text in texts]
    assert (ours.blank, ours.frame_shift, ours.decode(ids)) == (blank, 0.08, texts)
