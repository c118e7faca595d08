import json
import os
import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import ctcgraph
from devices import capture, device, gpu, stand_in, waits_of  # noqa: F401
from recordings import LIBRIVOX, WAV2VEC2

ROOT = Path(__file__).parents[2]
# The reasons to skip that no install would cure.
UNAVOIDABLE = re.compile("GPU|model hub")


def fail_avoidable_skip(report):
    """With CTCGRAPH_STRICT=1, a skip for lack of data, a peer or a tool is a failure."""
    is_skip = report.skipped and not hasattr(report, "wasxfail")
    if is_skip and os.environ.get("CTCGRAPH_STRICT") == "1":
        _, _, reason = report.longrepr
        if not UNAVOIDABLE.search(reason):
            report.outcome = "failed"
            report.longrepr = f"{reason}, and CTCGRAPH_STRICT=1 allows no skip"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return fail_avoidable_skip((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return fail_avoidable_skip((yield))


@pytest.fixture(scope="session")
def fixtures():
    return ROOT / "fixtures"


@pytest.fixture(scope="session")
def outside_data():
    """Finds a file of the data that may not be copied into this repository, or skips the test."""

    def find(name):
        path = ROOT.parent / "shared/data" / name
        if not path.exists():
            pytest.skip(f"../shared/data/{name} is not there")
        return path

    return find


@pytest.fixture(scope="session")
def wav2vec2(fixtures):
    return ctcgraph.Tokenizer(fixtures / "speech/tokens.txt", delimiter="|", delimiter_at="after")


@pytest.fixture(scope="session")
def real_model():
    """Skips the test unless wav2vec2 can be downloaded, and there are clips for it."""
    if not LIBRIVOX.exists():
        pytest.skip("pocketsphinx-testdata is not installed")
    hub = pytest.importorskip("huggingface_hub")
    try:
        hub.snapshot_download(WAV2VEC2, allow_patterns=["*.json", "*.safetensors"])
    except OSError as error:
        pytest.skip(f"the model hub cannot be reached: {error}")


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


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """`-m gpu` picks the tests that use a GPU or its stand-in."""
    for item in items:
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        if {"gpu", "stand_in"} & set(item.fixturenames) or parameters.get("device") == "gpu":
            item.add_marker("gpu")


@pytest.fixture
def command(tmp_path, monkeypatch):
    """Runs a command line in an empty folder, and gives what it prints."""
    monkeypatch.chdir(tmp_path)

    def run(line):
        program = [sys.executable, "-m", "ctcgraph", *line.split()]
        ran = subprocess.run(program, capture_output=True, text=True, check=False)
        assert ran.returncode == 0, ran.stderr
        return ran.stdout

    return run
