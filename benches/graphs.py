"""Text and ids to CTC graphs, beside icefall and k2."""

from __future__ import annotations

import argparse
import random
import runpy
import sys
import tempfile
import types
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import k2
import numpy
import torch

import ctcgraph
from harness import compare, duration, header, median_seconds, timer

# Utterances, tokens in each, and classes.
BATCHES = {"chars": (128, 15, 4336), "bpe": (64, 80, 500), "letters": (16, 200, 32)}
CHARACTERS = [chr(0x4E00 + i) for i in range(4333)]
# The rest of their Unicode block. So many that those of a batch nearly all differ, the worst case.
UNKNOWN_CHARACTERS = [chr(code) for code in range(0x4E00 + len(CHARACTERS), 0xA000)]

Compile = Callable[[list[str]], Any]


def from_icefall(checkout: Path, tokens: Path) -> Compile:
    """icefall's own class, without the rest of the package and its many dependencies."""
    lexicon = types.ModuleType("icefall.lexicon")
    lexicon.__dict__["Lexicon"] = object
    sys.modules.update({"icefall": types.ModuleType("icefall"), lexicon.__name__: lexicon})
    module = runpy.run_path(str(checkout / "icefall" / "char_graph_compiler.py"))
    tables = types.SimpleNamespace(token_table=k2.SymbolTable.from_file(str(tokens)))
    compiler = module["CharCtcTrainingGraphCompiler"](tables, torch.device("cpu"))
    return lambda texts: compiler.compile(compiler.texts_to_ids(texts))


def random_texts(count: int, unknown: float = 0.0) -> list[str]:
    """Five words of three characters each. The table lacks the share `unknown` of those."""
    characters = random.choices(CHARACTERS, k=15 * count)
    for position in random.sample(range(len(characters)), round(unknown * len(characters))):
        characters[position] = random.choice(UNKNOWN_CHARACTERS)
    words = ["".join(characters[start : start + 3]) for start in range(0, len(characters), 3)]
    return [" ".join(words[start : start + 5]) for start in range(0, len(words), 5)]


def text_batches() -> Iterator[tuple[str, list[str]]]:
    yield "128 texts", random_texts(128)
    yield "200 texts, 4% of characters unknown", random_texts(200, unknown=0.04)
    yield "50,000 texts", random_texts(50_000)
    yield "120,000 texts", random_texts(120_000)


def compare_graphs(name: str, peer: Callable[[], Any], ours: Callable[[], ctcgraph.FsaVec]) -> None:
    # k2 has arcs labelled -1 in place of final scores, and 0 in place of ε.
    theirs, arrays = peer(), ours().to_arrays()
    expected = numpy.column_stack([theirs.arcs.values()[:, :3], theirs.aux_labels])
    columns = [arrays[field] for field in ("sources", "destinations", "inputs")]
    arcs = numpy.column_stack([*columns, arrays["outputs"].clip(min=0)])
    if not numpy.array_equal(arcs, expected[expected[:, 2] != -1]):
        sys.exit(f"{name}: our graphs differ from k2's")
    compare(name, peer, ours)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("icefall", type=Path, help="its checkout")
    icefall = parser.parse_known_args()[0].icefall
    random.seed(0)
    header("Lists of ids to graphs", "`k2.ctc_graph`", "`ctc_graphs`")
    for name, (count, length, classes) in BATCHES.items():
        for suffix, shortest in (("", length), (", lengths from half to full", length // 2)):
            lengths = [random.randint(shortest, length) for _ in range(count)]
            lists = [random.choices(range(1, classes), k=length) for length in lengths]
            compare_graphs(
                name + suffix, partial(k2.ctc_graph, lists), partial(ctcgraph.ctc_graphs, lists)
            )

    with tempfile.TemporaryDirectory() as folder:
        tokens = Path(folder) / "tokens.txt"
        ctcgraph.SymbolTable(["<blk>", "<sos/eos>", "<unk>", *CHARACTERS]).write(tokens)
        peer = from_icefall(icefall, tokens)
        tokenizer = ctcgraph.Tokenizer(tokens)

    def ours(texts: list[str]) -> ctcgraph.FsaVec:
        return ctcgraph.ctc_graphs(tokenizer.encode(texts))

    header("Strings to graphs", "icefall with k2", "`encode` and `ctc_graphs`")
    for name, texts in text_batches():
        compare_graphs(name, partial(peer, texts), partial(ours, texts))

    timers = [timer(partial(ours, random_texts(count))) for count in (120_000, 1_200_000)]
    before, after = median_seconds(timers, 5)
    print(f"\n1,200,000 texts take {duration(after)}, {after / before:.1f} times 120,000.")


if __name__ == "__main__":
    main()
