import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import ctcgraph


@pytest.fixture(scope="session")
def fixtures():
    return Path(__file__).parents[2] / "fixtures"


@pytest.fixture(scope="session")
def wav2vec2(fixtures):
    return ctcgraph.Tokenizer(fixtures / "speech/tokens.txt", delimiter="|", delimiter_at="after")


@pytest.fixture(scope="session")
def speech(fixtures):
    """Five clips: their texts, a real model's scores, and what other programs found in those."""
    recorded = json.loads((fixtures / "speech/expected.json").read_text())
    texts = ctcgraph.corpus.read_transcripts(fixtures / "speech/text")
    lengths = [recorded[key]["frames"] for key in texts]
    scores = np.full((len(texts), max(lengths), 32), np.nan, np.float32)
    for row, key in enumerate(texts):
        scores[row, : lengths[row]] = np.load(fixtures / f"speech/{key}.npy")
    expected = [recorded[key] for key in texts]
    texts = list(texts.values())
    return SimpleNamespace(texts=texts, scores=scores, lengths=lengths, expected=expected)


@pytest.fixture(scope="session")
def phones(fixtures):
    """The vocabulary of `lang_phone`, with its optional silence, and the scores that k2 was given."""
    lang = fixtures / "k2/lang_phone"
    vocabulary = ctcgraph.Vocabulary.read(lang).with_silence("SIL")
    mmi = ctcgraph.MmiCompiler(vocabulary, ctcgraph.Fsa.read(lang / "P.fst.txt"))
    scores = np.load(lang / "log_probs.npy")
    return SimpleNamespace(lang=lang, vocabulary=vocabulary, mmi=mmi, scores=scores)
