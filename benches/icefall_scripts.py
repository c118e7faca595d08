"""icefall's own graph scripts, unedited, on k2 and on ctcgraph.k2. algorithms.py makes their input."""

from __future__ import annotations

import argparse
import json
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import Any, NamedTuple

import torch

import ctcgraph.icefall
from ctcgraph import k2
from harness import duration, header, row, versus

SCRIPTS = {"compile_hlg.py": "HLG", "compile_lg.py": "LG"}

# Runs a script without the rest of icefall's package, which has many dependencies.
RUN_SCRIPT = """
import json, resource, runpy, sys, time, types
_, side, checkout, *sys.argv = sys.argv
if side == "ours":
    import ctcgraph.k2
    ctcgraph.k2.install()
else:
    import k2
    # Without this, k2 1.23.4 refuses its own graph once labels have been assigned.
    k2.Fsa.labels_version = property(lambda fsa: fsa.labels._version)
sys.modules["icefall"] = types.ModuleType("icefall")
sys.modules["icefall"].__path__ = [checkout + "/icefall"]
start = time.perf_counter()
runpy.run_path(sys.argv[0], run_name="__main__")
print(json.dumps([time.perf_counter() - start, resource.getrusage(0).ru_maxrss / 1024]))
"""


class Run(NamedTuple):
    process_seconds: float
    script_seconds: float
    peak_mb: float


def run_script(side: str, checkout: Path, script: str, folder: Path, lm: str) -> Run:
    """Starts from no cached graph, and moves the result to `SIDE.pt`."""
    for cached in (f"data/lm/{lm}.pt", "data/lang/Linv.pt"):
        (folder / cached).unlink(missing_ok=True)
    path = checkout / "egs/librispeech/ASR/local" / script
    command = [sys.executable, "-c", RUN_SCRIPT, side, str(checkout), str(path)]
    command += ["--lang-dir", "data/lang", "--lm", lm]
    start = time.perf_counter()
    printed = subprocess.run(command, cwd=folder, check=True, capture_output=True).stdout
    figures = Run(time.perf_counter() - start, *json.loads(printed))
    (folder / f"data/lang/{SCRIPTS[script]}.pt").rename(folder / f"{side}.pt")
    return figures


def best_paths(graph: k2.Fsa) -> tuple[list[int], Any]:
    """The words and the scores that an exact search finds in the same noise."""
    log_probs = torch.randn(2, 24, 32, generator=torch.Generator().manual_seed(0)) * 4
    dense = k2.DenseFsaVec(log_probs, torch.tensor([[0, 0, 24], [1, 0, 17]]))
    paths = k2.shortest_path(k2.intersect_dense(graph, dense, 0), True)
    return paths.aux_labels.remove_values_leq(0).values.tolist(), paths.get_tot_scores(True, False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("icefall", type=Path, help="its checkout")
    parser.add_argument("--lm", choices=["bigram", "trigram"], default="bigram")
    parser.add_argument("--turns", type=int, default=3)
    args, _ = parser.parse_known_args()
    ctcgraph.icefall.save_lexicon_graphs(args.folder / "data/lang")
    header(
        "Script",
        "On k2",
        "On `ctcgraph.k2`",
        "With Python's start and imports",
        "Peak memory",
        "Arcs",
    )
    for script in SCRIPTS:
        sides = "k2", "ours"
        turns = [
            [run_script(s, args.icefall.resolve(), script, args.folder, args.lm) for s in sides]
            for _ in range(args.turns)
        ]
        theirs, ours = (Run(*map(statistics.median, zip(*runs))) for runs in zip(*turns))
        graphs = [k2.load(args.folder / f"{side}.pt") for side in sides]
        (words, scores), (our_words, our_scores) = map(best_paths, graphs)
        if not words or words != our_words or not torch.allclose(scores, our_scores, atol=1e-3):
            sys.exit(f"{script}: the best paths through our graph differ from those through k2's")
        row(
            f"`{script}`",
            duration(theirs.script_seconds),
            versus(theirs.script_seconds, ours.script_seconds),
            f"{duration(theirs.process_seconds)} to {versus(theirs.process_seconds, ours.process_seconds)}",
            f"{ours.peak_mb:.0f} MB of {theirs.peak_mb:.0f}",
            f"{graphs[1].num_arcs:,} for {graphs[0].num_arcs:,}",
        )


if __name__ == "__main__":
    main()
