"""scripts/imports.py finds an import that the architecture forbids, however it is written."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(
    ("file", "line", "message"),
    [
        ("src/algo/union.rs", "use crate::{fsa::{build}, Decoder}; type A = Decoder;", "`search`"),
        ("src/algo/union.rs", "const A: usize = crate::score::B;", "`score`"),
        ("src/algo/mod.rs", "use super::graph::hlg as h; fn a() { h() }", "`graph`"),
        ("src/cuda/gpu.rs", "type A = ctcgraph_lexicon::Label;", "`lexicon`"),
        ("src/pipeline/units.rs", "type A = crate::cli::Console;", "`cli`"),
        ("src/cuda/kernel.rs", "type A = super::Gpu;", "src/cuda has a cycle"),
        ("src/search/lattice/words.rs", "type A = crate::Stream;", "src/search has a cycle"),
        ("lexicon/src/error.rs", "type A = crate::Lexicon;", "lexicon/src has a cycle"),
        ("python/ctcgraph/k2/_arcs.py", "from ._fsa import Fsa", "ctcgraph/k2 has a cycle"),
    ],
)
def test_a_planted_import_is_found(tmp_path, file, line, message):
    for folder in ("src", "lexicon/src", "python/src", "python/ctcgraph", "docs", "scripts"):
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("*.so"))
    path = tmp_path / file
    path.write_text(line + "\n" + path.read_text(encoding="utf-8"), encoding="utf-8")
    command = [sys.executable, tmp_path / "scripts/imports.py"]
    ran = subprocess.run(command, capture_output=True, text=True, check=False)
    assert ran.returncode == 1 and message in ran.stderr, ran.stderr
