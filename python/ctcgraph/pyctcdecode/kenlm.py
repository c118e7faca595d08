"""The interface of kenlm's Python module, over `ctcgraph.NgramLm`. Its scores are log10."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum

from .._native import NgramLm
from .._types import StrPath
from .constants import LOG_BASE_CHANGE_FACTOR


@dataclass(order=True, unsafe_hash=True)
class State:
    """The words that the next one is conditioned on."""

    words: tuple[str, ...] = ()


@dataclass(frozen=True)
class FullScoreReturn:
    log_prob: float
    ngram_length: int
    oov: bool


class LoadMethod(IntEnum):
    LAZY = 0
    POPULATE_OR_LAZY = 1
    POPULATE_OR_READ = 2
    READ = 3
    PARALLEL_READ = 4


class ARPALoadComplain(IntEnum):
    ALL = 0
    EXPENSIVE = 1
    NONE = 2


@dataclass
class Config:
    """How KenLM loads a file, which changes no score. Here a binary is always mapped lazily."""

    load_method: int = LoadMethod.POPULATE_OR_READ
    show_progress: bool = True
    arpa_complain: int = ARPALoadComplain.ALL


class Model:
    """An ARPA file or a KenLM binary."""

    def __init__(self, path: StrPath | bytes, config: Config | None = None) -> None:
        self._lm = NgramLm(os.fsdecode(path))

    @property
    def path(self) -> bytes:
        return os.fsencode(self._lm.path)

    @property
    def order(self) -> int:
        return self._lm.order

    def __repr__(self) -> str:
        return f"<Model from {os.path.basename(self.path)!r}>"

    def __contains__(self, word: str | bytes) -> bool:
        return _text(word) in self._lm

    def full_scores(
        self, sentence: str | bytes, bos: bool = True, eos: bool = True
    ) -> Iterator[tuple[float, int, bool]]:
        """For each word: its score, the length of the n-gram that matched, and whether it is OOV."""
        # KenLM splits on ASCII white space alone, as `bytes.split` does.
        words = map(_text, _text(sentence).encode().split())
        scores = self._lm.word_scores(["<s>"] * bos + list(words) + ["</s>"] * eos)
        return ((score / LOG_BASE_CHANGE_FACTOR, n, oov) for score, n, oov in scores[bos:])

    def score(self, sentence: str | bytes, bos: bool = True, eos: bool = True) -> float:
        return sum(score for score, _, _ in self.full_scores(sentence, bos, eos))

    def perplexity(self, sentence: str | bytes) -> float:
        scores = [score for score, _, _ in self.full_scores(sentence)]
        return float(10 ** (-sum(scores) / len(scores)))

    def BeginSentenceWrite(self, state: State) -> None:
        state.words = ("<s>",)

    def NullContextWrite(self, state: State) -> None:
        state.words = ()

    def BaseFullScore(self, in_state: State, word: str, out_state: State) -> FullScoreReturn:
        score, length, is_oov, history = self._lm._advance([*in_state.words, word])
        out_state.words = tuple(history)
        return FullScoreReturn(score / LOG_BASE_CHANGE_FACTOR, length, is_oov)

    def BaseScore(self, in_state: State, word: str, out_state: State) -> float:
        return self.BaseFullScore(in_state, word, out_state).log_prob


LanguageModel = Model


def _text(text: str | bytes) -> str:
    return text.decode() if isinstance(text, bytes) else text
