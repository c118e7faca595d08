"""An n-gram model with its weights, and its folder. The search does not call the scoring methods."""

from __future__ import annotations

import json
import os
from bisect import bisect_left
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from itertools import takewhile
from pathlib import Path
from statistics import fmean
from typing import Any

from .._native import NgramLm, write_directories
from .._types import StrPath
from . import constants, kenlm
from ._files import parse_file, visible_names

SAVE_JOB = "save_to_dir"
_MARKERS = frozenset(["<s>", "</s>", "<unk>"])
# The `unknown_score` that pyctcdecode's default offset stands for.
_UNKNOWN_SCORE = -6.0


def load_unigram_set_from_arpa(arpa_path: StrPath) -> set[str]:
    return set(NgramLm(arpa_path).words) - {"<unk>"}


class AbstractLanguageModel:
    """The base of the two models that the search can take."""

    def reset_params(self, **params: Any) -> None:
        """Sets those weights that are given and are not None."""

    def save_to_dir(self, filepath: StrPath) -> None:
        raise NotImplementedError(f"a {type(self).__name__} cannot be saved")


class LanguageModel(AbstractLanguageModel):
    """A `kenlm.Model`, with the words that the search takes from it: by default, all."""

    JSON_ATTRS = ("alpha", "beta", "unk_score_offset", "score_boundary")
    _ATTRS_SERIALIZED_FILENAME = "attrs.json"
    _UNIGRAMS_SERIALIZED_FILENAME = "unigrams.txt"

    def __init__(
        self,
        kenlm_model: kenlm.Model,
        unigrams: Collection[str] | None = None,
        alpha: float = constants.DEFAULT_ALPHA,
        beta: float = constants.DEFAULT_BETA,
        unk_score_offset: float = constants.DEFAULT_UNK_LOGP_OFFSET,
        score_boundary: bool = constants.DEFAULT_SCORE_LM_BOUNDARY,
    ) -> None:
        # A model of the real kenlm is opened again.
        is_ours = isinstance(kenlm_model, kenlm.Model)
        self._kenlm_model = kenlm_model if is_ours else kenlm.Model(kenlm_model.path)
        self._unigram_set = set(self._kenlm_model._lm._known(list(unigrams or ())))
        self.alpha, self.beta = alpha, beta
        self.unk_score_offset, self.score_boundary = unk_score_offset, score_boundary

    @property
    def order(self) -> int:
        return self._kenlm_model.order

    @property
    def serializable_attrs(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.JSON_ATTRS}

    def reset_params(self, **params: Any) -> None:
        """Sets those of `JSON_ATTRS` that are given and are not None."""
        vars(self).update({k: params[k] for k in self.JSON_ATTRS if params.get(k) is not None})

    def get_start_state(self) -> kenlm.State:
        return kenlm.State(("<s>",) if self.score_boundary else ())

    def score(
        self, prev_state: kenlm.State, word: str, is_last_word: bool = False
    ) -> tuple[float, kenlm.State]:
        """The weighted score of one word by pyctcdecode's formula, and the state after it."""
        model, state = self._kenlm_model, kenlm.State()
        log10 = model.BaseScore(prev_state, word, state)
        if word not in (self._unigram_set or model):
            log10 += self.unk_score_offset
        if is_last_word and self.score_boundary:
            log10 += model.BaseScore(state, "</s>", kenlm.State())
        return self.alpha * constants.LOG_BASE_CHANGE_FACTOR * log10 + self.beta, state

    def score_partial_token(self, partial_token: str) -> float:
        """pyctcdecode's penalty for the start of a word that no unigram has."""
        if _shortest_completion(self._sorted_unigrams, partial_token, limit=1):
            return 0.0
        return self.unk_score_offset * max(len(partial_token) / constants.AVG_TOKEN_LEN, 1)

    @cached_property
    def _sorted_unigrams(self) -> list[str]:
        return sorted(self._unigram_set)

    def _for_search(self) -> tuple[NgramLm, Collection[str] | None]:
        return self._kenlm_model._lm, self._unigram_set or None

    def _state_after(self, words: Sequence[str], start: kenlm.State | None) -> kenlm.State:
        words = [*(start or self.get_start_state()).words, *words][-self.order :]
        return kenlm.State(tuple(self._kenlm_model._lm._advance(words)[3]) if words else ())

    def _options(self, start: kenlm.State | None) -> dict[str, Any]:
        """The keywords of `ctcgraph.decode`."""
        offset = self.unk_score_offset - constants.DEFAULT_UNK_LOGP_OFFSET
        return {
            "alpha": self.alpha,
            "beta": self.beta,
            "unknown_score": _UNKNOWN_SCORE + offset * constants.LOG_BASE_CHANGE_FACTOR,
            "context": (start or self.get_start_state()).words,
            "ends_sentence": bool(self.score_boundary),
        }

    def save_to_dir(
        self, filepath: StrPath, unigram_encoding: str | None = None, *, overwrite: bool = False
    ) -> None:
        """Writes the weights and the words into a folder, with a copy of the model.

        Only with `overwrite` does it replace files that it did not write.
        """
        files = self._files(filepath, unigram_encoding)
        write_directories(SAVE_JOB, [(filepath, files)], overwrite)

    def _files(self, folder: StrPath, unigram_encoding: str | None) -> dict[str, bytes | Path]:
        lm = self._kenlm_model._lm
        lm._check_path()
        words = sorted(self._unigram_set or set(lm.words) - _MARKERS)
        unigrams = "".join(f"{word}\n" for word in words).encode(unigram_encoding or "utf-8")
        attrs = json.dumps(self.serializable_attrs, default=float).encode()
        files: dict[str, bytes | Path] = {
            os.path.basename(lm.path): Path(lm.path),
            self._ATTRS_SERIALIZED_FILENAME: attrs,
            self._UNIGRAMS_SERIALIZED_FILENAME: unigrams,
        }
        if os.path.isdir(folder) and (others := set(visible_names(folder)) - files.keys()):
            raise FileExistsError(
                f"{folder} holds another model, {min(others)}: move that away first"
            )
        return files

    @classmethod
    def parse_directory_contents(cls, filepath: StrPath) -> dict[str, str]:
        """The paths of a folder's three files. Hidden files are ignored."""
        own = {"json_attrs": cls._ATTRS_SERIALIZED_FILENAME}
        own["unigrams"] = cls._UNIGRAMS_SERIALIZED_FILENAME
        found = set(visible_names(filepath))
        models = found - set(own.values())
        if len(found) != 3 or len(models) != 1:
            expected = ", ".join(own.values())
            raise ValueError(f"{filepath} has {sorted(found)}, not {expected} and one model")
        names = {**own, "kenlm": models.pop()}
        return {role: os.path.join(filepath, name) for role, name in names.items()}

    @classmethod
    def load_from_dir(cls, filepath: StrPath, unigram_encoding: str | None = None) -> LanguageModel:
        paths = cls.parse_directory_contents(filepath)
        attrs = parse_file(paths["json_attrs"], json.loads)
        if not isinstance(attrs, dict) or attrs.keys() != set(cls.JSON_ATTRS):
            raise ValueError(f"{paths['json_attrs']}: expected the keys {cls.JSON_ATTRS}")
        words = parse_file(paths["unigrams"], lambda text: text.split("\n"), unigram_encoding)
        return cls(kenlm.Model(paths["kenlm"]), [word.strip(" \t") for word in words], **attrs)


class MultiLanguageModel(AbstractLanguageModel):
    """Several models, whose weighted scores are averaged. A state is a list of theirs."""

    def __init__(self, language_models: Sequence[LanguageModel]) -> None:
        if len(language_models) < 2:
            raise ValueError("a MultiLanguageModel needs at least two language models")
        if not all(isinstance(model, LanguageModel) for model in language_models):
            raise TypeError("each of its models must be a LanguageModel")
        self._language_models = list(language_models)

    @property
    def order(self) -> int:
        return max(model.order for model in self._language_models)

    def reset_params(self, **params: Any) -> None:
        for model in self._language_models:
            model.reset_params(**params)

    def get_start_state(self) -> list[kenlm.State]:
        return [model.get_start_state() for model in self._language_models]

    def score(
        self, prev_state: Sequence[kenlm.State], word: str, is_last_word: bool = False
    ) -> tuple[float, list[kenlm.State]]:
        pairs = zip(self._language_models, prev_state)
        scores, states = zip(*(model.score(state, word, is_last_word) for model, state in pairs))
        return fmean(scores), list(states)

    def score_partial_token(self, partial_token: str) -> float:
        return fmean(model.score_partial_token(partial_token) for model in self._language_models)

    def _shares(self) -> list[float]:
        """Each model's part of the mean weight."""
        alphas = [model.alpha for model in self._language_models]
        return [alpha / sum(alphas) if any(alphas) else 1.0 for alpha in alphas]

    def _for_search(self) -> tuple[NgramLm, Collection[str] | None]:
        models, lists = zip(*(model._for_search() for model in self._language_models))
        words = {word for lm, own in zip(models, lists) for word in own or lm.words}
        return NgramLm._ensemble(list(zip(models, self._shares()))), words

    def _state_after(
        self, words: Sequence[str], start: Sequence[kenlm.State] | None
    ) -> list[kenlm.State]:
        pairs = zip(self._language_models, start or self.get_start_state())
        return [model._state_after(words, state) for model, state in pairs]

    def _options(self, start: Sequence[kenlm.State] | None) -> dict[str, Any]:
        pairs = zip(self._language_models, start or self.get_start_state())
        each = [model._options(state) for model, state in pairs]
        means = {
            name: fmean(own[name] for own in each) for name in ("alpha", "beta", "unknown_score")
        }
        context = max((own["context"] for own in each), key=len)
        return {
            **means,
            "context": context,
            "ends_sentence": any(own["ends_sentence"] for own in each),
        }


class HotwordScorer:
    """The bonus that pyctcdecode gives for hotwords."""

    def __init__(
        self, words: Iterable[str], weight: float = constants.DEFAULT_HOTWORD_WEIGHT
    ) -> None:
        self._words, self._weight = sorted(set(words)), weight

    @classmethod
    def build_scorer(
        cls, hotwords: Iterable[str] | None = None, weight: float = constants.DEFAULT_HOTWORD_WEIGHT
    ) -> HotwordScorer:
        return cls((word for phrase in hotwords or () for word in phrase.split()), weight)

    def __contains__(self, item: str) -> bool:
        return bool(_shortest_completion(self._words, item, limit=1))

    def score(self, text: str) -> float:
        return self._weight * sum(map(set(self._words).__contains__, text.split()))

    def score_partial_token(self, token: str) -> float:
        word = _shortest_completion(self._words, token)
        return self._weight * len(token) / len(word) if word else 0.0


def _shortest_completion(words: Sequence[str], prefix: str, limit: int | None = None) -> str:
    """Of the first `limit` sorted `words` that start with `prefix`. It is empty if there are none."""
    following = map(words.__getitem__, range(bisect_left(words, prefix), len(words))[:limit])
    return min(takewhile(lambda word: word.startswith(prefix), following), key=len, default="")
