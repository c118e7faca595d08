"""Whole commands on a corpus of AISHELL-1's size, and on ten times as much."""

from __future__ import annotations

import argparse
import gzip
import json
import random
import struct
import subprocess
import tempfile
from pathlib import Path

from harness import Timer, duration, header, median_seconds, row, timer

CHARACTERS = [chr(0x4E00 + number) for number in range(4333)]
WORDS_IN_TEXT, FRAMES, DIM = 5, 100, 13
COMMANDS = {
    "`text` of an MLF": "text words.mlf",
    "`index`": "index words.mlf",
    "`ids` of Kaldi text": "ids --tokens tokens.txt text",
    "`ids` of a gzipped manifest": "ids --tokens tokens.txt supervisions.jsonl.gz",
    "`compile --scp`": "compile --tokens tokens.txt words.mlf --scp train.scp",
    "`check --scp`": "check --tokens tokens.txt words.mlf --scp train.scp",
    "`lang char`": "lang char --text words -o lang",
}


def write_corpus(folder: Path, utterances: int) -> None:
    """The vocabulary grows with the corpus. Every utterance has the frames of one file."""
    vocabulary = ["".join(random.choices(CHARACTERS, k=3)) for _ in range(utterances // 4)]
    texts = {f"u{n}": random.choices(vocabulary, k=WORDS_IN_TEXT) for n in range(utterances)}
    symbols = ["<blk>", "<unk>", *CHARACTERS]
    files = {
        "tokens.txt": (f"{symbol} {number}" for number, symbol in enumerate(symbols)),
        "text": (" ".join([key, *words]) for key, words in texts.items()),
        "words": (" ".join(words) for words in texts.values()),
        "words.mlf": ["#!MLF!#", *("\n".join([f'"*/{k}.lab"', *w, "."]) for k, w in texts.items())],
        "train.scp": (f"{key}.mfc=frames.mfc[0,{FRAMES - 1}]" for key in texts),
    }
    folder.mkdir()
    for name, lines in files.items():
        (folder / name).write_text("\n".join(lines), encoding="utf-8")
    manifest = "\n".join(json.dumps({"id": k, "text": " ".join(w)}) for k, w in texts.items())
    (folder / "supervisions.jsonl.gz").write_bytes(gzip.compress(manifest.encode(), 1))
    htk_header = struct.pack(">iihh", FRAMES, 100_000, 4 * DIM, 9)
    (folder / "frames.mfc").write_bytes(htk_header + bytes(4 * DIM * FRAMES))


def command_timer(command: list[str], folder: Path) -> Timer:
    quiet = subprocess.DEVNULL
    return timer(
        lambda: subprocess.run(command, cwd=folder, stdout=quiet, stderr=quiet, check=True)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("executable")
    parser.add_argument("--utterances", type=int, default=120_000)
    parser.add_argument("--turns", type=int, default=3)
    arguments = parser.parse_args()
    random.seed(0)
    sizes = [arguments.utterances, 10 * arguments.utterances]
    with tempfile.TemporaryDirectory() as name:
        folders = [Path(name, str(size)) for size in sizes]
        for folder, size in zip(folders, sizes):
            write_corpus(folder, size)
        header("Command", *(f"{size:,} utterances" for size in sizes), "Ratio")
        for title, words in COMMANDS.items():
            command = [arguments.executable, *words.split()]
            timers = [command_timer(command, folder) for folder in folders]
            usual, large = median_seconds(timers, arguments.turns)
            row(title, duration(usual), duration(large), f"**{large / usual:.1f}**")


if __name__ == "__main__":
    main()
