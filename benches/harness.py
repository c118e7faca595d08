"""Times ctcgraph and a peer in turns, on one machine."""

from __future__ import annotations

import json
import os
import statistics
import subprocess
import time
from collections.abc import Callable, Sequence
from typing import Any

# Runs a workload so many times, and gives the seconds that took.
Timer = Callable[[int], float]

TURNS = 11
TURN_SECONDS = 0.1


class Worker:
    """One of the Rust programs in this folder. `benches/run` has built it."""

    def __init__(self, executable: str, threads: int | None = None) -> None:
        limit = {"RAYON_NUM_THREADS": str(threads)} if threads else {}
        self.process = subprocess.Popen(
            [executable],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**os.environ, **limit},
            text=True,
        )

    def load(self, **workload: Any) -> Any:
        """Prepares a workload, and gives our answer to it."""
        return self._ask({"load": workload})

    def time(self, repeats: int) -> float:
        return float(self._ask({"time": repeats}))

    def _ask(self, request: dict[str, Any]) -> Any:
        assert self.process.stdin and self.process.stdout
        print(json.dumps(request), file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())


def timer(work: Callable[[], object]) -> Timer:
    def run(repeats: int) -> float:
        start = time.perf_counter()
        for _ in range(repeats):
            work()
        return time.perf_counter() - start

    return run


def median_seconds(timers: Sequence[Timer], turns: int = TURNS) -> list[float]:
    """Warms up, lets the timers take turns, and gives each one's median time for one run."""
    repeats = [max(1, int(TURN_SECONDS / min(run(1), run(1)))) for run in timers]
    times = [[run(n) / n for run, n in zip(timers, repeats)] for _ in range(turns)]
    return [statistics.median(column) for column in zip(*times)]


def duration(seconds: float) -> str:
    for unit, scale in (("s", 1.0), ("ms", 1e-3)):
        if seconds >= scale:
            return f"{seconds / scale:.3g} {unit}"
    return f"{seconds * 1e6:.3g} µs"


def versus(peer: float, ours: float) -> str:
    return f"{duration(ours)}, **{peer / ours:.1f}x**"


def header(*cells: str) -> None:
    """Starts a Markdown table, as docs/performance.md has it."""
    print()
    row(*cells)
    row(*["---"] * len(cells))


def row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)
