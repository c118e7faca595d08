"""Opening an n-gram model, beside KenLM. Each run is a new process, with a warm page cache."""

from __future__ import annotations

import argparse
import gzip
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from decoding_data import write_trigram_model
from harness import duration, header, row, versus

OPEN = """
import re, sys, time, {module}
peak = lambda: int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
before, start = peak(), time.perf_counter()
model = {module}.{name}(sys.argv[1])
print(time.perf_counter() - start, (peak() - before) / 1024, model.score(sys.argv[2]) * {scale})
"""
PROGRAMS = [
    OPEN.format(module="kenlm", name="Model", scale=2.302585092994046),
    OPEN.format(module="ctcgraph", name="NgramLm", scale=1),
]
SENTENCE = "AND THE LORD SPAKE UNTO A STRANGER"


def measure(program: str, model: Path) -> list[float]:
    """The seconds, the megabytes by which the peak memory grew, and the score of a sentence."""
    command = [sys.executable, "-c", program, str(model), SENTENCE]
    return list(map(float, subprocess.run(command, check=True, capture_output=True).stdout.split()))


def compare(name: str, model: Path, turns: int) -> None:
    runs = [[measure(program, model) for program in PROGRAMS] for _ in range(turns)]
    theirs, ours = ([statistics.median(of) for of in zip(*side)] for side in zip(*runs))
    assert abs(theirs[2] - ours[2]) < 1e-3, (theirs, ours)
    memory = f"{ours[1]:.0f} MB of {theirs[1]:.0f}, **{ours[1] / theirs[1]:.2f}**"
    row(name, duration(theirs[0]), versus(theirs[0], ours[0]), memory)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path(__file__).parents[2] / "shared/data")
    parser.add_argument("--turns", type=int, default=3)
    parser.add_argument("build_binary", help="KenLM's program")
    args, _ = parser.parse_known_args()

    header("Model", "KenLM", "`NgramLm`", "Peak memory")
    with tempfile.TemporaryDirectory() as folder:
        small, binary = Path(folder) / "kjv.arpa", Path(folder) / "model.bin"
        small.write_bytes(gzip.decompress((args.data / "lm/kjv.arpa.gz").read_bytes()))
        write_trigram_model(Path(folder), 200_000, 20_000_000)
        for name, arpa in (("570,792", small), ("20,000,000", Path(folder) / "model.arpa")):
            compare(f"{name} n-grams, ARPA", arpa, args.turns)
            for kind in "probing", "trie":
                subprocess.run(
                    [args.build_binary, kind, arpa, binary], check=True, capture_output=True
                )
                compare(f"{name} n-grams, {kind}", binary, args.turns)


if __name__ == "__main__":
    main()
