"""From a text to an ARPA file, beside KenLM's lmplz: the same models, the time and the memory."""

from __future__ import annotations

import argparse
import re
import statistics
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from harness import duration, header, row, versus

SHARED = Path(__file__).parents[2] / "shared/data"
TOKENS = Path(__file__).parents[1] / "fixtures/speech/tokens.txt"
TURNS = 3
# The share of a copy's words that are replaced, so that the n-grams keep growing as a real text's do.
NEW_WORDS = 0.15


def bible() -> list[str]:
    lines = subprocess.check_output(["bible", "-f", "gen1:1-rev22:21"], text=True).splitlines()
    return [line.split(" ", 1)[1] for line in lines]


def plain(text: str) -> str:
    return " ".join(re.sub("[^A-Z' ]", " ", text.upper()).split())


def write_copies(path: Path, verses: list[str], copies: int) -> None:
    """The Bible, and then copies with some words drawn afresh from a vocabulary of Zipf's law."""
    known, text = np.unique(" \n ".join([*verses, ""]).split(" ")[:-1], return_inverse=True)
    words = np.array([*known, *(f"W{n}" for n in range(500_000))], dtype=object)
    rng = np.random.default_rng(0)
    with path.open("w") as out:
        for copy in range(copies):
            is_new = (rng.random(len(text)) < NEW_WORDS * (copy > 0)) & (text > 0)
            drawn = len(known) + rng.zipf(1.2, len(text)) % 500_000
            drawn = np.where(
                rng.random(len(text)) < 0.9, rng.choice(text[text > 0], len(text)), drawn
            )
            out.write(" ".join(words[np.where(is_new, drawn, text)]).replace(" \n ", "\n"))


def measure(*command: object) -> tuple[float, float]:
    """The seconds, and the peak resident megabytes."""
    timed = ["/usr/bin/time", "-f", "%e %M", *map(str, command)]
    seconds, kilobytes = subprocess.run(timed, capture_output=True, check=True).stderr.split()[-2:]
    return float(seconds), int(kilobytes) / 1024


def ngrams(path: Path) -> dict[str, tuple[float, float]]:
    rows = (line.rstrip("\n").split("\t") for line in path.open() if "\t" in line)
    return {words: (float(score), float(*backoff)) for score, words, *backoff in rows}


class Programs:
    def __init__(self, ctcgraph: str, lmplz: str, folder: Path) -> None:
        self.ctcgraph, self.lmplz, self.folder = ctcgraph, lmplz, folder
        self.text, self.ours, self.theirs = folder / "text", folder / "ours", folder / "theirs"

    def run_ours(self, order: int, *options: object) -> tuple[float, float]:
        return measure(self.ctcgraph, "lm", self.text, "--order", order, "-o", self.ours, *options)

    def run_theirs(self, order: int, *options: object) -> tuple[float, float]:
        files = "--text", self.text, "--arpa", self.theirs, "-T", self.folder
        return measure(
            self.lmplz, "-o", order, "-S", "500M", "--discount_fallback", *files, *options
        )


def compare_models(programs: Programs) -> None:
    import kaldilm
    import kenlm

    header("Order", "Pruning", "N-grams", "Largest difference")
    for order in range(2, 6):
        for pruning in ([], ["--prune", *[0, 1, 1, 2, 2][:order]]):
            programs.run_ours(order, *pruning)
            programs.run_theirs(order, *pruning)
            ours, theirs = ngrams(programs.ours), ngrams(programs.theirs)
            assert ours.keys() == theirs.keys()
            worst = max(abs(a - b) for key in ours for a, b in zip(ours[key], theirs[key]))
            assert worst < 1e-4 and kenlm.Model(str(programs.ours)).order == order
            row(str(order), " ".join(map(str, pruning[1:])), str(len(ours)), f"{worst:.1e}")
    assert kaldilm.arpa2fst(str(programs.ours), max_order=-1)


def compare_speed(programs: Programs, words: int) -> None:
    for order in (3, 5):
        runs = [(*programs.run_theirs(order), *programs.run_ours(order)) for _ in range(TURNS)]
        peer, peer_memory, ours, memory = map(statistics.median, zip(*runs))
        name = f"{words / 1e6:.1f} million words, order {order}"
        row(
            name,
            f"{duration(peer)}, {peer_memory:.0f} MB",
            f"{versus(peer, ours)}, {memory:.0f} MB",
        )


def compare_accuracy(programs: Programs, verses: list[str]) -> None:
    """Our model is of the raw text, less the verses that the other left out."""
    programs.text.write_text("".join(f"{v}\n" for n, v in enumerate(verses) if n % 200 != 100))
    spoken = {line.split(" ", 1)[1].strip() for line in (SHARED / "verses/text").open()}
    assert spoken <= set(map(plain, verses[100::200]))
    programs.run_ours(3, "--tokens", TOKENS)
    header("Model", "Errors")
    for name, model in (("kjv.arpa.gz", SHARED / "lm/kjv.arpa.gz"), ("Ours", programs.ours)):
        data = "--emissions", SHARED / "verses/scores.npz", "--reference", SHARED / "verses/text"
        decode = programs.ctcgraph, "decode", "--tokens", TOKENS, "--lm", model, *data
        ran = subprocess.run(decode, capture_output=True, text=True, check=True)
        row(name, ran.stderr.splitlines()[-1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ctcgraph")
    parser.add_argument("lmplz")
    parts = ["models", "accuracy", "speed", "large"]
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    args, raw = parser.parse_args(), bible()
    verses = list(map(plain, raw))
    words = sum(verse.count(" ") + 1 for verse in verses)
    with tempfile.TemporaryDirectory() as folder:
        programs = Programs(args.ctcgraph, args.lmplz, Path(folder))
        if "accuracy" in args.only:
            compare_accuracy(programs, raw)
        if "models" in args.only:
            write_copies(programs.text, verses, 1)
            compare_models(programs)
        header("Text", "lmplz", "ctcgraph")
        for copies in (1, 10) if "speed" in args.only else ():
            write_copies(programs.text, verses, copies)
            compare_speed(programs, words * copies)
        if "large" in args.only:
            write_copies(programs.text, verses, 127)
            seconds, memory = programs.run_ours(3, "--memory", "1G")
            row("100 million words, order 3", "", f"{duration(seconds)}, {memory:.0f} MB")


if __name__ == "__main__":
    main()
