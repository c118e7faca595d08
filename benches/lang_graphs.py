"""Made-up lang directories, and the k2 calls with which icefall compiles graphs from them."""

from __future__ import annotations

import random
import subprocess
import sys
from pathlib import Path
from typing import Any

import torch

import ctcgraph

WORDS = 20_000
# Units, the most in a word, the share of words with a second pronunciation, and the silence.
LEXICONS = {"phones": (70, 10, 0.2, "SIL"), "pieces": (500, 4, 0.0, "none")}


class Recipe:
    """The operations of icefall's word and MMI compilers, on k2 or on our layer."""

    def __init__(self, k2: Any, lang: Path, device: torch.device | str = "cpu") -> None:
        self.k2, self.device = k2, device
        self.words = k2.SymbolTable.from_file(str(lang / "words.txt"))
        self.classes: int = k2.SymbolTable.from_file(str(lang / "tokens.txt"))["#0"]
        lexicon, self.bigram = (
            k2.Fsa.from_openfst((lang / f"{name}.fst.txt").read_text(), acceptor=False)
            for name in "LP"
        )
        self.inverse = k2.arc_sort(lexicon.invert()).to(device)
        self.topology = k2.ctc_topo(self.classes - 1, device=device)

    def spell(self, texts: list[str]) -> Any:
        k2, ids = self.k2, [[self.words[word] for word in text.split()] for text in texts]
        chains = k2.add_epsilon_self_loops(k2.linear_fsa(ids, self.device))
        spelled = k2.intersect(self.inverse, chains, treat_epsilons_specially=False)
        return k2.arc_sort(spelled.invert_())

    def compose(self, frames: Any, tokens: Any) -> Any:
        tokens = self.k2.arc_sort(self.k2.remove_epsilon_and_add_self_loops(tokens))
        return self.k2.compose(frames, tokens, treat_epsilons_specially=False)

    def word_graphs(self, texts: list[str]) -> Any:
        return self.compose(self.topology, self.spell(texts))

    def denominator(self) -> Any:
        k2, model = self.k2, self.bigram.clone()
        del model.aux_labels
        model.labels = torch.where(model.labels < self.classes, model.labels, 0).int()
        model = k2.add_epsilon_self_loops(k2.arc_sort(k2.remove_epsilon(model)).to(self.device))
        inverse = k2.arc_sort(self.topology.invert())
        return k2.arc_sort(k2.intersect(inverse, model, treat_epsilons_specially=False).invert())

    def numerators(self, denominator: Any, texts: list[str]) -> Any:
        spelled = self.spell(texts)
        del spelled.aux_labels
        return self.k2.arc_sort(self.k2.connect(self.compose(denominator, spelled)))


def random_texts(count: int, length: int) -> list[str]:
    return [
        " ".join(f"W{word}" for word in random.choices(range(WORDS), k=length))
        for _ in range(count)
    ]


def write_lang(name: str, lang: Path) -> None:
    """With the lexicon of that name, and a bigram of its tokens as P."""
    units, longest, variants, silence = LEXICONS[name]
    write_lexicon(lang / "dictionary.txt", units, longest, variants)
    command = (
        "lang",
        "phone",
        "--lexicon",
        lang / "dictionary.txt",
        "--silence",
        silence,
        "-o",
        lang,
    )
    subprocess.run(
        [sys.executable, "-m", "ctcgraph", *map(str, command)], check=True, capture_output=True
    )
    write_bigram(lang / "P.fst.txt", ctcgraph.SymbolTable(lang / "tokens.txt")["#0"])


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
