"""The compilers whose targets are strings of tokens."""

from __future__ import annotations

import importlib
import os
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import torch

import ctcgraph
from ctcgraph import k2
from ctcgraph._pickles import Versioned

from ._lexicon import Lexicon, look_up, native_table

# icefall looks up each character as it is, whatever the table has.
_LITERAL: dict[str, Any] = {
    "unit": "char",
    "case": "keep",
    "special_tokens": False,
    "delimiter_at": "never",
    "word_mark": "none",
}


class CharCtcTrainingGraphCompiler(Versioned):
    """Spells texts by their characters."""

    def __init__(
        self,
        lexicon: Lexicon,
        device: str | torch.device,
        sos_token: str = "<sos/eos>",
        eos_token: str = "<sos/eos>",
        oov: str = "<unk>",
    ) -> None:
        self.token_table = table = lexicon.token_table
        self.device = device
        self.oov_id, self.sos_id, self.eos_id = table[oov], table[sos_token], table[eos_token]
        self._tokenizer = ctcgraph.Tokenizer(
            native_table(table), blank=table[0], oov=oov, whitespace="space-tab", **_LITERAL
        )

    def texts_to_ids(self, texts: Iterable[str], sep: str = "") -> list[list[int]]:
        """An id for each character but spaces and tabs or, with `sep="/"`, for each field."""
        if sep == "":
            return self._tokenizer.encode(texts, warn=False).tolist()
        if sep != "/":
            raise ValueError(f"sep is {sep!r}, but must be '' or '/'")
        return [look_up(text.split(sep), self.token_table, self.oov_id) for text in texts]

    def compile(self, token_ids: Sequence[Sequence[int]], modified: bool = False) -> k2.Fsa:
        """The CTC graph of each list of ids."""
        return k2.ctc_graph(token_ids, modified, self.device)


class BpeCtcTrainingGraphCompiler(Versioned):
    """Spells texts with the SentencePiece model `bpe.model` of a lang directory."""

    def __init__(
        self,
        lang_dir: str | os.PathLike[str],
        device: str | torch.device = "cpu",
        sos_token: str = "<sos/eos>",
        eos_token: str = "<sos/eos>",
    ) -> None:
        self._model_path = Path(lang_dir, "bpe.model").absolute()
        self._model = ctcgraph.SentencePiece(self._model_path)
        self.word_table = k2.SymbolTable.from_file(Path(lang_dir, "words.txt"))
        self.device = device
        pieces = self._model.table
        self.sos_id, self.eos_id = pieces[sos_token], pieces[eos_token]

    @cached_property
    def sp(self) -> Any:
        """The model as a `SentencePieceProcessor`. Only this needs the package `sentencepiece`."""
        sentencepiece = importlib.import_module("sentencepiece")
        return sentencepiece.SentencePieceProcessor(model_file=str(self._model_path))

    def texts_to_ids(self, texts: Iterable[str]) -> list[list[int]]:
        """The ids of the pieces of each text."""
        return self._model.encode(texts)

    def compile(self, piece_ids: Sequence[Sequence[int]], modified: bool = False) -> k2.Fsa:
        """The CTC graph of each list of ids."""
        return k2.ctc_graph(piece_ids, modified, self.device)
