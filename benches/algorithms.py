"""Composition of a lexicon and a grammar, beside OpenFst. It leaves both for icefall_scripts.py."""

from __future__ import annotations

import argparse
import gzip
import subprocess
import sys
from functools import partial
from pathlib import Path

import kaldifst

import ctcgraph
from harness import duration, header, median_seconds, row, timer, versus

ORDERS = {"bigram": 2, "trigram": 3}
TURNS = 5


def run(*command: object) -> bytes:
    return subprocess.run(list(map(str, command)), check=True, capture_output=True).stdout


def prepare(data: Path, folder: Path) -> None:
    """Writes `data/lang` and `data/lm`, as an icefall recipe has them."""
    lang, models, arpa = folder / "data/lang", folder / "data/lm", folder / "kjv.arpa"
    lexicon = "--lexicon", data / "lm/lexicon.letters.txt", "--silence", "none"
    run(sys.executable, "-m", "ctcgraph", "lang", "phone", *lexicon, "-o", lang)
    arpa.write_bytes(gzip.decompress((data / "lm/kjv.arpa.gz").read_bytes()))
    models.mkdir()
    for name, order in ORDERS.items():
        options = f"--read-symbol-table={lang / 'words.txt'}", "--disambig-symbol=#0"
        text = run(sys.executable, "-m", "kaldilm", *options, f"--max-order={order}", arpa)
        (models / f"{name}.fst.txt").write_bytes(text)


def compile_sorted(text: Path, side: str) -> Path:
    """The peers need sorted arcs, which is not timed."""
    binary = text.with_suffix("")
    run("fstcompile", text, binary)
    run("fstarcsort", f"--sort_type={side}", binary, binary)
    return binary


def compose_files(left: Path, right: Path, output: Path) -> None:
    ctcgraph.Fsa.read(left, "fst").compose(ctcgraph.Fsa.read(right, "fst")).write(output, "fst")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--data", type=Path, default=Path(__file__).parents[2] / "shared/data")
    args, _ = parser.parse_known_args()
    if not (args.data / "lm").is_dir():
        sys.exit(f"{args.data / 'lm'} is not there: name the folder that holds it with --data")
    prepare(args.data, args.folder)
    ctcgraph.set_num_threads(1)
    lexicon = compile_sorted(args.folder / "data/lang/L_disambig.fst.txt", "olabel")
    outputs = args.folder / "theirs.fst", args.folder / "ours.fst"

    header("L ∘ G", "Arcs", "kaldifst's `compose`", "`compose`", "`fstcompose`", "With the files")
    for name in ORDERS:
        files = lexicon, compile_sorted(args.folder / f"data/lm/{name}.fst.txt", "ilabel")
        theirs = [kaldifst.StdVectorFst.read(str(path)) for path in files]
        ours = [ctcgraph.Fsa.read(path, "fst") for path in files]
        works = [
            partial(kaldifst.compose, *theirs),
            partial(ours[0].compose, ours[1]),
            partial(run, "fstcompose", *files, outputs[0]),
            partial(compose_files, *files, outputs[1]),
        ]
        for work in works[2:]:
            work()
        run("fstisomorphic", *outputs)
        in_memory, seconds, command, with_files = median_seconds(list(map(timer, works)), TURNS)
        arcs = f"{ctcgraph.Fsa.read(outputs[1], 'fst').num_arcs:,}"
        cells = duration(in_memory), versus(in_memory, seconds), duration(command)
        row(name, arcs, *cells, versus(command, with_files))


if __name__ == "__main__":
    main()
