"""Lang directories, icefall's and ours."""

from __future__ import annotations

import io
import os
import re
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

import torch

import ctcgraph
from ctcgraph import k2
from ctcgraph._native import write_directories
from ctcgraph._pickles import Versioned

_DISAMBIGUATION = re.compile(r"^#\d+$")
# A table of words that a lexicon of pieces shares with one of phones lists these too.
_UNSPELLED = ("<eps>", "!SIL", "<SPOKEN_NOISE>")


class Lexicon(Versioned):
    """The tables of a lang directory, and its L. Nothing is written there."""

    def __init__(
        self,
        lang_dir: str | os.PathLike[str],
        disambig_pattern: re.Pattern[str] = _DISAMBIGUATION,
    ) -> None:
        self._directory = Path(lang_dir).absolute()
        self.token_table = k2.SymbolTable.from_file(Path(lang_dir, "tokens.txt"))
        self.word_table = k2.SymbolTable.from_file(Path(lang_dir, "words.txt"))
        self.disambig_pattern = disambig_pattern

    @property
    def tokens(self) -> list[int]:
        """The ids of the tokens in order, without 0 and the disambiguation symbols."""
        table = self.token_table
        return [i for i in table.ids if i != 0 and not self.disambig_pattern.match(table[i])]

    @cached_property
    def L_inv(self) -> k2.Fsa:
        """L with words as its labels, from L.pt or L.fst.txt, or else from Linv.pt."""
        readers = {"L.pt": k2.load, "L.fst.txt": _read_text}
        found = [
            k2.arc_sort(read(path).invert())
            for name, read in readers.items()
            if (path := self._directory / name).exists()
        ]
        # `ctcgraph lang` rewrites only the one and icefall's scripts only the other.
        if len(found) == 2 and not _same_graph(*found):
            raise ValueError(
                f"L.pt and L.fst.txt in {self._directory} differ, so one is stale: delete it, or "
                "renew L.pt with ctcgraph.icefall.save_lexicon_graphs(lang_dir, overwrite=True)"
            )
        if found:
            return found[0]
        if (path := self._directory / "Linv.pt").exists():
            return k2.load(path)
        raise FileNotFoundError(f"{self._directory} has none of L.pt, L.fst.txt and Linv.pt")


class UniqLexicon(Lexicon):
    """A lang directory with a further dictionary, which gives each word one pronunciation."""

    def __init__(
        self,
        lang_dir: str | os.PathLike[str],
        uniq_filename: str = "uniq_lexicon.txt",
        disambig_pattern: re.Pattern[str] = _DISAMBIGUATION,
    ) -> None:
        super().__init__(lang_dir, disambig_pattern)
        self._uniq_path = self._directory / uniq_filename

    @cached_property
    def ragged_lexicon(self) -> k2.RaggedTensor:
        """The tokens of each word id below that of `#0`."""
        lexicon = ctcgraph.Lexicon.read(self._uniq_path, format="plain")

        def spell(word: str) -> list[int]:
            if word in _UNSPELLED:
                return []
            if len(found := lexicon.pronunciations(word)) != 1:
                raise ValueError(f"{self._uniq_path} has {len(found)} pronunciations of {word!r}")
            return [self.token_table[token] for token in found[0]]

        return k2.RaggedTensor([spell(self.word_table[i]) for i in range(self.word_table["#0"])])

    def texts_to_token_ids(self, texts: Iterable[str], oov: str = "<UNK>") -> k2.RaggedTensor:
        """The tokens of each text."""
        words = k2.RaggedTensor(word_ids(texts, self.word_table, self.word_table[oov]))
        tokens = self._spell(words.values)
        return k2.RaggedTensor(words.shape.compose(tokens.shape).remove_axis(1), tokens.values)

    def words_to_token_ids(self, words: Iterable[str]) -> k2.RaggedTensor:
        """The tokens of each word."""
        return self._spell(torch.tensor([self.word_table[word] for word in words], device="cpu"))

    def _spell(self, words: torch.Tensor) -> k2.RaggedTensor:
        if len(markers := words[words >= self.ragged_lexicon.dim0]):
            raise ValueError(f"{self.word_table[int(markers[0])]!r} has no pronunciation")
        return self.ragged_lexicon._take(words)


def save_lexicon_graphs(lang_dir: str | os.PathLike[str], *, overwrite: bool = False) -> None:
    """Writes L.pt and L_disambig.pt, for icefall and k2, in a directory made by `ctcgraph lang`.

    Only with `overwrite` does it replace such files that it did not write.
    """

    def saved(name: str) -> bytes:
        torch.save(_read_text(Path(lang_dir, f"{name}.fst.txt")).as_dict(), data := io.BytesIO())
        return data.getvalue()

    files = {f"{name}.pt": saved(name) for name in ("L", "L_disambig")}
    write_directories("save_lexicon_graphs", [(lang_dir, files)], overwrite)


def look_up(symbols: Iterable[str], table: k2.SymbolTable, oov_id: int) -> list[int]:
    # k2's `get` takes no default.
    return [table[symbol] if symbol in table else oov_id for symbol in symbols]  # noqa: SIM401


def word_ids(texts: Iterable[str], table: k2.SymbolTable, oov_id: int) -> list[list[int]]:
    return [look_up(text.split(), table, oov_id) for text in texts]


def native_table(table: k2.SymbolTable) -> ctcgraph.SymbolTable:
    return ctcgraph.SymbolTable({table[index]: index for index in table.ids})


def _same_graph(a: k2.Fsa, b: k2.Fsa) -> bool:
    return (
        torch.equal(a.arcs.values()[:, :3], b.arcs.values()[:, :3])
        and torch.equal(a.aux_labels, b.aux_labels)
        and torch.allclose(a.scores, b.scores)
    )


def _read_text(path: Path) -> k2.Fsa:
    return k2.Fsa._of_graph(ctcgraph.Fsa.read(path, labels="ids"))
