"""scripts/imports.py finds an import that the architecture forbids, however it is written."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(
    ("file", "line", "owner"),
    [
        ("algo/union.rs", "use crate::{Fsa, fsa::{Size, build}, Decoder};", "search"),
        ("algo/union.rs", "const A: usize = crate::score::B;", "score"),
        ("algo/mod.rs", "use super::graph::hlg;", "graph"),
        ("cuda/gpu.rs", "use ctcgraph_lexicon::Label;", "lexicon"),
        ("cli/ids.rs", "use crate::fsa::Size;", "fsa"),
    ],
)
def test_a_planted_import_is_found(tmp_path, file, line, owner):
    for folder in ("src", "docs", "scripts"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    path = tmp_path / "src" / file
    path.write_text(line + "\n" + path.read_text(encoding="utf-8"), encoding="utf-8")
    command = [sys.executable, tmp_path / "scripts/imports.py"]
    ran = subprocess.run(command, capture_output=True, text=True, check=False)
    (message,) = ran.stderr.splitlines()
    assert ran.returncode == 1
    assert message.startswith(f"src/{file}:1: ") and f"belongs to `{owner}`" in message
