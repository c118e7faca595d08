"""Times ctcgraph and a peer in turns, on one machine."""

from __future__ import annotations

import json
import statistics
import subprocess
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

# Runs a workload so many times, and gives the seconds that took.
Timer = Callable[[int], float]

TURNS = 11
TURN_SECONDS = 0.1


class Worker:
    """A Rust program of this folder, for a peer that is in Rust too. `benches/run` has built it."""

    def __init__(self, executable: str) -> None:
        self.process = subprocess.Popen(
            [executable],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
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


def compare(
    name: str, peer: Callable[[], object], ours: Callable[[], object], turns: int = TURNS
) -> None:
    """Prints a row with the peer's time, and ours with the ratio."""
    theirs, seconds = median_seconds([timer(peer), timer(ours)], turns)
    row(name, duration(theirs), versus(theirs, seconds))


def with_peak_memory(work: Callable[[], object]) -> tuple[float, float]:
    """The seconds of one run, and the megabytes by which it raised the memory of the process."""

    def megabytes(field: str) -> float:
        return int(Path("/proc/self/status").read_text().split(field)[1].split()[0]) / 1024

    Path("/proc/self/clear_refs").write_text("5")
    before = megabytes("VmRSS:")
    return timer(work)(1), megabytes("VmHWM:") - before
