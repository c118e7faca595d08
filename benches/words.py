"""Word graphs and LF-MMI graphs, beside the same compositions in k2."""

from __future__ import annotations

import math
import random
import subprocess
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

WORDS = 20_000
# Units, the most in a word, the share of words with a second pronunciation, and the silence.
LEXICONS = {"phones": (70, 10, 0.2, "SIL"), "pieces": (500, 4, 0.0, "none")}
# Utterances, and words in each.
BATCHES = [(32, 35), (128, 10)]
# The totals of so many graphs are compared.
CHECKED = 4


class Peer:
    """The operations of icefall's word and MMI compilers, on the lang directory that we wrote."""

    def __init__(self, lang: Path) -> None:
        tokens = k2.SymbolTable.from_file(str(lang / "tokens.txt"))
        self.words = k2.SymbolTable.from_file(str(lang / "words.txt"))
        self.classes: int = tokens["#0"]
        self.inverse = k2.arc_sort(read_fst(lang / "L.fst.txt").invert())
        self.topology = k2.ctc_topo(self.classes - 1)

    def spell(self, texts: list[str]) -> Any:
        ids = [[self.words[word] for word in text.split()] for text in texts]
        chains = k2.add_epsilon_self_loops(k2.linear_fsa(ids))
        spelled = k2.intersect(self.inverse, chains, treat_epsilons_specially=False)
        return k2.arc_sort(spelled.invert_())

    def word_graphs(self, texts: list[str]) -> Any:
        return compose(self.topology, self.spell(texts))

    def denominator(self, bigram: Any) -> Any:
        model = bigram.clone()
        del model.aux_labels
        model.labels = torch.where(model.labels < self.classes, model.labels, 0).int()
        model = k2.add_epsilon_self_loops(k2.arc_sort(k2.remove_epsilon(model)))
        inverse = k2.arc_sort(self.topology.invert())
        return k2.arc_sort(k2.intersect(inverse, model, treat_epsilons_specially=False).invert())

    def numerators(self, denominator: Any, texts: list[str]) -> Any:
        spelled = self.spell(texts)
        del spelled.aux_labels
        return k2.arc_sort(k2.connect(compose(denominator, spelled)))


def read_fst(path: Path) -> Any:
    return k2.Fsa.from_openfst(path.read_text(), acceptor=False)


def compose(frames: Any, tokens: Any) -> Any:
    tokens = k2.arc_sort(k2.remove_epsilon_and_add_self_loops(tokens))
    return k2.compose(frames, tokens, treat_epsilons_specially=False)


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


def write_lexicon(path: Path, units: int, longest: int, variants: float) -> None:
    names = [f"u{unit}" for unit in range(units)]
    lines = ["<UNK> u0"]
    for word in range(WORDS):
        for _ in range(2 if random.random() < variants else 1):
            lines.append(
                " ".join([f"W{word}", *random.choices(names, k=random.randint(1, longest))])
            )
    path.write_text("\n".join(lines))


def write_bigram(path: Path, classes: int) -> None:
    """State 0 follows the start, state t the token t, and the last is the empty history."""
    empty, lines = classes, []
    for state in range(classes + 1):
        listed = [t for t in range(1, classes) if state == empty or random.random() < 0.3]
        lines += [f"{state} {t} {t} {t} {random.uniform(2, 7):.4f}" for t in listed]
        if state != empty:
            lines.append(f"{state} {empty} {classes} 0 {random.uniform(0, 2):.4f}")
        if state == empty or random.random() < 0.3:
            lines.append(f"{state} {random.uniform(2, 7):.4f}")
    path.write_text("\n".join(lines))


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
    units, longest, variants, silence = LEXICONS[name]
    lexicon, bigram = lang / "dictionary.txt", lang / "P.fst.txt"
    write_lexicon(lexicon, units, longest, variants)
    command = "lang", "phone", "--lexicon", lexicon, "--silence", silence, "-o", lang
    subprocess.run(
        [sys.executable, "-m", "ctcgraph", *map(str, command)], check=True, capture_output=True
    )
    peer, compiler = Peer(lang), ctcgraph.GraphCompiler(ctcgraph.Vocabulary.read(lang))
    write_bigram(bigram, peer.classes)
    log_probs = torch.randn(35 * longest, peer.classes).double().log_softmax(1)
    check = partial(check_and_compare, log_probs=log_probs)

    for count, length in BATCHES:
        words = [random.choices(range(WORDS), k=length) for _ in range(count)]
        texts = [" ".join(f"W{word}" for word in text) for text in words]
        batch = f"{name}, {count} texts of {length} words"
        check(batch, partial(peer.word_graphs, texts), partial(compiler.compile, texts))

    model, own_model = read_fst(bigram), ctcgraph.Fsa.read(bigram)
    numerators = partial(peer.numerators, peer.denominator(model), texts)
    mmi = ctcgraph.MmiCompiler(compiler, own_model)
    check(f"{batch}, MMI numerators", numerators, partial(mmi.numerators, texts))
    check(
        f"{name}, MMI denominator",
        partial(peer.denominator, model),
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
