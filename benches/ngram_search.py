"""Decoding with an n-gram model, beside pyctcdecode and ctc-beam-decoder."""

from __future__ import annotations

import argparse
import gzip
import logging
import sys
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import ctc_beam_decoder
import numpy as np
import pyctcdecode
from numpy.typing import NDArray

import ctcgraph
import ctcgraph.pyctcdecode
from harness import duration, header, median_seconds, row, timer, versus

ROOT = Path(__file__).parents[1]
TOKENS = ROOT / "fixtures/speech/tokens.txt"
Matrix = NDArray[np.float32]
Decode = Callable[[Matrix], str]


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=ROOT.parent / "shared/data")
    parser.add_argument("--turns", type=int, default=3)
    args, _ = parser.parse_known_args()
    if not (args.data / "lm").is_dir():
        sys.exit(f"{args.data / 'lm'} is not there: name the folder that holds it with --data")
    return args


def read_set(folder: Path) -> tuple[list[str], list[Matrix]]:
    texts, scores = (
        ctcgraph.corpus.read_transcripts(folder / "text"),
        np.load(folder / "scores.npz"),
    )
    return list(texts.values()), [scores[key].astype(np.float32) for key in texts]


def decode_each(decode: Decode, matrices: Sequence[Matrix]) -> list[str]:
    return list(map(decode, matrices))


def best_of_list(decoder: Any, matrix: Matrix) -> str:
    return str(decoder.decode_beams(matrix)[0][0])


def compare(name: str, decoders: dict[str, Decode], data: Path, turns: int) -> None:
    """The ratios are to the first two decoders."""
    references, matrices = read_set(data)
    works = [partial(decode_each, decode, matrices) for decode in decoders.values()]
    times = median_seconds(list(map(timer, works)), turns)
    header(name, "WER", "Time", *(f"Times as fast as {peer}" for peer in list(decoders)[:2]))
    for label, work, seconds in zip(decoders, works, times):
        rate = ctcgraph.word_errors(references, work()).rate
        ratios = (f"**{peer / seconds:.1f}x**" for peer in times[:2])
        row(label, f"{100 * rate:.2f}", duration(seconds), *ratios)


def main() -> None:
    args = arguments()
    logging.disable(logging.WARNING)
    labels = [line.split()[0] for line in TOKENS.read_text().splitlines()]
    with tempfile.TemporaryDirectory() as folder:
        arpa = Path(folder) / "kjv.arpa"
        arpa.write_bytes(gzip.decompress((args.data / "lm/kjv.arpa.gz").read_bytes()))
        unigrams = ctcgraph.NgramLm(arpa).words
        theirs, in_rust, adapter = (
            module.build_ctcdecoder(labels, str(arpa), unigrams)
            for module in (pyctcdecode, ctc_beam_decoder, ctcgraph.pyctcdecode)
        )
        ours = ctcgraph.LmDecoder(TOKENS, arpa)

    threads = ctcgraph.get_num_threads()
    ctcgraph.set_num_threads(1)
    decoders: dict[str, Decode] = {
        "pyctcdecode": theirs.decode,
        "ctc-beam-decoder": in_rust.decode,
        "`LmDecoder`": lambda matrix: ctcgraph.decode(ours, matrix)[0].text,
        "`ctcgraph.pyctcdecode`": adapter.decode,
    }
    listers: dict[str, Decode] = {
        "pyctcdecode": partial(best_of_list, theirs),
        "ctc-beam-decoder": partial(best_of_list, in_rust),
        "`ctcgraph.pyctcdecode`": partial(best_of_list, adapter),
    }
    for method, of_method in (("decode", decoders), ("decode_beams", listers)):
        for name in ("verses", "prompts"):
            compare(f"`{method}`, {name}", of_method, args.data / name, args.turns)

    _, matrices = read_set(args.data / "verses")

    def decode_batch(threads: int) -> None:
        ctcgraph.set_num_threads(threads)
        ctcgraph.decode(ours, matrices)

    one, every = median_seconds([timer(partial(decode_batch, n)) for n in (1, threads)])
    header("One batch", "One thread", f"{threads} threads")
    row("verses", duration(one), versus(one, every))


if __name__ == "__main__":
    main()
