from pathlib import Path

import ctcgraph
import pytest


@pytest.fixture(scope="session")
def fixtures():
    return Path(__file__).parents[2] / "fixtures"


@pytest.fixture(scope="session")
def wav2vec2(fixtures):
    return ctcgraph.Tokenizer(fixtures / "speech/tokens.txt", delimiter="|", delimiter_at="after")
