"""The manual's shell and Python examples run. Those in Rust are doctests.

`scripts/compatibility` sets CTCGRAPH_MANUAL to a copy of the release, whose examples are then run.
"""

import gzip
import os
import re
import shutil
import subprocess
import sys
from itertools import filterfalse
from pathlib import Path

import numpy as np
import pytest

from recordings import LIBRIVOX, WAV2VEC2, write_audio

CHECKOUT = Path(__file__).parents[2]
ROOT = Path(os.environ.get("CTCGRAPH_MANUAL", CHECKOUT))
# The tests have installed what these would.
INSTALLS = re.compile(r"^(sudo |pip install|cargo install|scripts/).*\n", re.MULTILINE)
PROGRAMS = {"ctcgraph": "-m ctcgraph", "python": "", "torchrun": "-m torch.distributed.run"}


def blocks(page, language):
    manual = (ROOT / page).read_text(encoding="utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", manual, re.DOTALL | re.MULTILINE)


def is_run_already(page):
    """Whether the release's examples on `page` all stand in today's page, whose own test runs them."""
    today = (CHECKOUT / page).read_text("utf-8") if (CHECKOUT / page).exists() else ""
    examples = filterfalse(lambda block: "wav2vec2" in block, blocks(page, "(?:sh|python)"))
    return ROOT != CHECKOUT and all(block in today for block in examples)


def runs_a_model(block):
    return WAV2VEC2 in block


PAGES = ["README.md", *(f"docs/{page.name}" for page in sorted(ROOT.glob("docs/*.md")))]


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    """A working directory that looks like the repository, with the package's commands."""
    for name in ("fixtures", "examples"):
        (tmp_path / name).symlink_to(ROOT / name)
    (tmp_path / "bin").mkdir()
    for name, arguments in PROGRAMS.items():
        program = tmp_path / "bin" / name
        program.write_text(f'#!/bin/sh\nexec "{sys.executable}" {arguments} "$@"\n')
        program.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def users_files(checkout, fixtures):
    """The files that the examples suppose the reader to have."""
    for name in ("speech/tokens.txt", "speech/text", "librivox/words.mlf", "librivox/train.scp"):
        shutil.copy(fixtures / name, ".")
    shutil.copy(fixtures / "librivox/align_state.mlf", "states.mlf")
    Path("mfcc").symlink_to(fixtures / "librivox/mfcc")
    Path("scores").symlink_to(fixtures / "speech")
    Path("deltas.conf").write_text("TARGETKIND = MFCC_0_D_A\n")
    Path("cmudict.dict").write_text("he HH IY1\nwas W AA1 Z\nwas(2) W AH0 Z\n")
    Path("lexicon.txt").write_text("HE H E |\nWAS W A S |\n")
    arpa = "\\data\\\nngram 1=4\n\\1-grams:\n-9 <s>\n-1 </s>\n-1 HE\n-1 WAS\n\\end\\\n"
    Path("lm.arpa.gz").write_bytes(gzip.compress(arpa.encode()))
    Path("vocab.txt").write_text("0 9 a 0\n1 5 b 0\n2 1 c 1\n")
    shutil.copy(fixtures / "speech/ss-0880.npy", "book.npy")
    Path("book.txt").write_text("Chapter One\nHe was not an ill-disposed young man.\n")
    np.save("scores.npy", np.eye(3, dtype=np.float32))
    Path("icefall").mkdir()
    Path("icefall/decode.py").write_text(
        "from k2 import intersect_dense_pruned as get_lattice, shortest_path as one_best_decoding"
    )


def run(*command):
    ran = subprocess.run(command, capture_output=True, text=True, timeout=900, check=False)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    return ran.stdout


def run_shell(examples):
    script = INSTALLS.sub("", "".join(examples)).replace("cargo run --release --", "ctcgraph")
    return run("bash", "-euo", "pipefail", "-c", script)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "(?:sh|python)") and "tutorial" not in page]
)
def test_a_pages_examples_run(page, users_files):
    run_shell(filterfalse(runs_a_model, blocks(page, "sh")))
    printed = run("python", "-c", "".join(filterfalse(runs_a_model, blocks(page, "python"))))
    assert page != "docs/python.md" or "HE 0.26 0.32" in printed


@pytest.mark.skipif(not shutil.which("espeak-ng"), reason="espeak-ng is not installed")
def test_the_tutorial_trains_a_recogniser(checkout):
    examples = [block for block in blocks("docs/tutorial.md", "sh") if "wav2vec2" not in block]
    shortened = (
        block.replace("recipe.py digits", "recipe.py digits --short") for block in examples
    )
    printed = run_shell(["exec 2>&1\n", *shortened])
    rates = [float(rate) for rate in re.findall(r"%WER (\S+)", printed)]
    assert len(rates) == 2 + "".join(examples).count("--reference") and max(rates) < 5
    assert re.search(r"Epoch 6: .* on \d+ \+ \d+ utterances", printed)
    assert "<svg" in Path("digits/alignment.svg").read_text()

    trained = """
import sys, ctcgraph, torch
sys.path.append("examples/digits")
from network import Network
network = Network(40, ctcgraph.SymbolTable("digits/lang/tokens.txt").num_classes)
network.load_state_dict(torch.load("digits/network.pt"))
optimizer = torch.optim.SGD(network.parameters(), 1e-5)
"""
    assert "%WER" in run("python", "-c", trained + "".join(blocks("docs/tutorial.md", "python")))


# It takes minutes, so the release's is run only if it differs from today's.
test_the_tutorial_trains_a_recogniser.__test__ = not is_run_already("docs/tutorial.md") or any(
    file.read_bytes() != (CHECKOUT / file.relative_to(ROOT)).read_bytes()
    for file in ROOT.glob("examples/digits/*.py")
)


@pytest.mark.parametrize(
    "page",
    [
        page
        for page in PAGES
        if "wav2vec2-base-960h --audio" in "".join(blocks(page, "sh")) and "tutorial" not in page
    ],
)
def test_a_real_model_runs_a_pages_examples(page, users_files, real_model):
    for clip in LIBRIVOX.glob("*.wav"):
        write_audio(f"clips/ss-{clip.stem[-4:]}.mp3", [clip])
    shutil.copy("clips/ss-0880.mp3", "book.mp3")
    shutil.copy("examples/dashwood.txt", "domain.txt")
    run_shell(filter(runs_a_model, blocks(page, "sh")))
    run("python", "-c", "".join(filter(runs_a_model, blocks(page, "python"))))


def test_a_real_model_aligns_real_speech(checkout, real_model):
    run_shell(block for block in blocks("docs/tutorial.md", "sh") if "wav2vec2" in block)
    grid = Path("speech.TextGrid").read_text()
    intervals = re.findall(r'xmin = (\S+)\s+xmax = (\S+)\s+text = "(.+)"', grid)
    assert {("0.26", "0.32", "He"), ("2.4", "2.64", "man")} <= set(intervals)
