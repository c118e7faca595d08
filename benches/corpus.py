"""Reading corpora, beside the standard library on the same bytes. One thread, warm page cache."""

from __future__ import annotations

import argparse
import random
import re
import struct
import tempfile
from pathlib import Path

from harness import Worker, duration, header, median_seconds, row, versus

AN4 = Path("../shared/data/htk/cntk/glob_0000.mlf")
LIBRIVOX = Path("fixtures/librivox/align_state.mlf")
FILES, FRAMES, DIM = 1000, 700, 39
LOOKUPS = 10_000


def peak_megabytes(worker: Worker) -> str:
    status = Path(f"/proc/{worker.process.pid}/status").read_text()
    return f"{int(status.split('VmHWM:')[1].split()[0]) / 1000:.0f} MB"


def write_copies(path: Path, text: str, copies: int) -> None:
    """Repeats the entries of `text` under new keys."""
    with path.open("w") as out:
        out.write("#!MLF!#\n")
        for copy in range(copies):
            out.write(re.sub(r'(?m)^"(\*/)?', f'"{copy}/', text))


def indexing(executable: str, folder: Path, source: Path, size: float, turns: int) -> None:
    text = source.read_text().removeprefix("#!MLF!#\n")
    copies = int(size / len(text)) + 1
    # The same utterances with only their last lines show what the memory depends on.
    last_lines = re.sub(r"(?m)^\d.*\n(?=\d)", "", text)
    ends = [round(int(end) / 1e5) for end in re.findall(r"(?m)^\d+ (\d+)", last_lines)]
    header(f"{source.name}, repeated", "`BufRead::lines`", "Index", "Peak memory")
    for name, entries in (("whole", text), ("last lines only", last_lines)):
        path = folder / "large.mlf"
        write_copies(path, entries, copies)
        peer, ours = Worker(executable), Worker(executable)
        count = peer.load(lines=str(path))
        assert ours.load(index=str(path)) == [count, copies * sum(ends), 0]
        memory = peak_megabytes(ours)
        lines, index = median_seconds([peer.time, ours.time], turns)
        what = f"{name}: {path.stat().st_size / 1e6:,.0f} MB, {count:,} utterances"
        row(what, duration(lines), versus(lines, index), memory)


def features(executable: str, folder: Path) -> None:
    values = [random.gauss(0, 10) for _ in range(FRAMES * DIM)]
    header(f"{FILES:,} files of {FRAMES} by {DIM}", "`fs::read`", "As `f32` matrices")
    for name, order in (("big-endian", ">"), ("little-endian", "<")):
        data = struct.pack(f"{order}iihh{len(values)}f", FRAMES, 100_000, 4 * DIM, 9, *values)
        paths = [folder / f"{number}.htk" for number in range(FILES)]
        for path in paths:
            path.write_bytes(data)
        script = folder / "features.scp"
        script.write_text("".join(f"{path}\n" for path in paths))
        peer, ours = Worker(executable), Worker(executable)
        assert peer.load(bytes=str(script)) == FILES * len(data)
        count, last_values = ours.load(features=str(script))
        assert count == FILES * len(values) and abs(last_values / FILES - values[-1]) < 1e-4
        raw, parsed = median_seconds([peer.time, ours.time])
        row(name, duration(raw), f"{duration(parsed)}, **{raw / parsed:.2f}x**")


def lookups(executable: str, folder: Path) -> None:
    header("Keys in the index", "One look-up")
    for count in (1000, 1_000_000):
        path = folder / "keys.mlf"
        entries = (f'"*/u{key}.lab"\n0 {key + 1}00000 a\n.\n' for key in range(count))
        path.write_text("#!MLF!#\n" + "".join(entries))
        keys = random.choices(range(count), k=LOOKUPS)
        ours = Worker(executable)
        assert ours.load(find=[str(path), [f"data/u{key}" for key in keys]]) == sum(keys) + LOOKUPS
        row(f"{count:,}", duration(median_seconds([ours.time])[0] / LOOKUPS))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("executable")
    parser.add_argument("--mlf", type=Path, default=AN4 if AN4.exists() else LIBRIVOX)
    parser.add_argument("--bytes", type=float, default=1e9, help="the size to repeat it to")
    parser.add_argument("--turns", type=int, default=5, help="of the large MLF")
    arguments = parser.parse_args()
    random.seed(0)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        indexing(arguments.executable, folder, arguments.mlf, arguments.bytes, arguments.turns)
        features(arguments.executable, folder)
        lookups(arguments.executable, folder)


if __name__ == "__main__":
    main()
