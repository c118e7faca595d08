"""Word graphs and LF-MMI graphs, beside the same compositions in k2."""

from __future__ import annotations

import math
import random
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import k2
import torch

import ctcgraph
from harness import compare, header
from lang_graphs import LEXICONS, Recipe, random_texts, write_lang

# Utterances, and words in each.
BATCHES = [(32, 35), (128, 10)]
# The totals of so many graphs are compared.
CHECKED = 4


def total(graph: Any, log_probs: Any) -> float:
    """The log of the sum over all paths, in f64 and with no beam."""
    arcs = graph.arcs.values().long()
    source, target, label = arcs[:, 0], arcs[:, 1], arcs[:, 2]
    # A last frame, on which only the label -1 is possible, leads into k2's final state.
    frames = torch.block_diag(log_probs.exp(), torch.ones(1, 1, dtype=torch.float64))
    weights, log_scale = graph.scores.double().exp(), 0.0
    mass = torch.zeros(graph.shape[0], dtype=torch.float64)
    mass[0] = 1
    for frame in frames:
        mass = torch.zeros_like(mass).index_add_(0, target, mass[source] * weights * frame[label])
        log_scale += math.log(mass.sum())
        mass /= mass.sum()
    return log_scale


def check_and_compare(
    name: str, peer: Callable[[], Any], ours: Callable[[], ctcgraph.FsaVec], log_probs: Any
) -> None:
    theirs, graphs = peer(), ours()
    for index in range(min(len(graphs), CHECKED)):
        expected = total(theirs[index] if len(theirs.shape) == 3 else theirs, log_probs)
        found = -ctcgraph.loss(graphs[index], log_probs.numpy(), gradient=False)[0][0]
        if abs(found - expected) > 1e-3:
            sys.exit(f"{name}: our total is {found}, and k2's {expected}")
    compare(name, peer, ours, 5)


def time_lexicon(name: str, lang: Path) -> None:
    write_lang(name, lang)
    peer, compiler = Recipe(k2, lang), ctcgraph.GraphCompiler(ctcgraph.Vocabulary.read(lang))
    log_probs = torch.randn(35 * LEXICONS[name][1], peer.classes).double().log_softmax(1)
    check = partial(check_and_compare, log_probs=log_probs)

    for count, length in BATCHES:
        texts = random_texts(count, length)
        batch = f"{name}, {count} texts of {length} words"
        check(batch, partial(peer.word_graphs, texts), partial(compiler.compile, texts))

    own_model = ctcgraph.Fsa.read(lang / "P.fst.txt")
    numerators = partial(peer.numerators, peer.denominator(), texts)
    mmi = ctcgraph.MmiCompiler(compiler, own_model)
    check(f"{batch}, MMI numerators", numerators, partial(mmi.numerators, texts))
    check(
        f"{name}, MMI denominator",
        peer.denominator,
        lambda: ctcgraph.MmiCompiler(compiler, own_model).denominator(),
    )


def main() -> None:
    random.seed(0)
    torch.manual_seed(0)
    header("Text to graphs", "k2", "ctcgraph")
    for name in LEXICONS:
        with tempfile.TemporaryDirectory() as lang:
            time_lexicon(name, Path(lang))


if __name__ == "__main__":
    main()
