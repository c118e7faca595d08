"""In strict mode, a test skips only for what cannot be installed."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

SKIPS = """
import pytest

def test_data_that_is_there(outside_data):
    assert outside_data("present").read_text() == "words"

def test_data(outside_data):
    outside_data("absent")

@pytest.mark.skipif(True, reason="a tool is not installed")
def test_tool(): ...

@pytest.mark.skipif(True, reason="needs a GPU")
def test_gpu(): ...

def test_hub():
    pytest.skip("the model hub cannot be reached")
"""
NEEDS_A_PEER = "import pytest; pytest.importorskip('absent_peer')"


@pytest.mark.parametrize(
    ("strict", "failed", "skipped"),
    [("0", set(), 5), ("1", {"test_data", "test_tool", "test_peer"}, 2)],
)
def test_avoidable_skips_fail_in_strict_mode(tmp_path, strict, failed, skipped):
    tests, data = tmp_path / "checkout/python/tests", tmp_path / "shared/data"
    for folder in (tests, data):
        folder.mkdir(parents=True)
    (data / "present").write_text("words")
    (tests / "test_skips.py").write_text(SKIPS)
    (tests / "test_peer.py").write_text(NEEDS_A_PEER)
    for name in ("conftest.py", "devices.py", "recordings.py", "stand_in.py"):
        shutil.copy(Path(__file__).with_name(name), tests)

    command = [sys.executable, "-m", "pytest", "--continue-on-collection-errors"]
    environment = {**os.environ, "CTCGRAPH_STRICT": strict}
    ran = subprocess.run(
        command, cwd=tests, env=environment, capture_output=True, text=True, check=False
    )
    assert set(re.findall(r"^(?:FAILED|ERROR) (?:\S+::)?(\w+)", ran.stdout, re.MULTILINE)) == failed
    assert f"1 passed, {skipped} skipped" in ran.stdout
    assert ran.returncode == (1 if failed else 0)
