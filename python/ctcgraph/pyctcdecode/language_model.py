"""An n-gram model with its weights, and its folder."""

from __future__ import annotations

import json
import os
import shutil
from collections.abc import Collection
from pathlib import Path
from typing import Any

from .._native import NgramLm
from .._types import StrPath
from . import constants, kenlm
from ._files import parse_file, visible_names

_MARKERS = frozenset(["<s>", "</s>", "<unk>"])
# The `unknown_score` that pyctcdecode's default offset stands for.
_UNKNOWN_SCORE = -6.0


def load_unigram_set_from_arpa(arpa_path: StrPath) -> set[str]:
    return set(NgramLm(arpa_path).words) - {"<unk>"}


class LanguageModel:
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
        self._unigram_set = {word for word in unigrams or () if word in self._kenlm_model._lm}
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

    def save_to_dir(self, filepath: StrPath, unigram_encoding: str | None = None) -> None:
        """Writes the weights and the words into an existing folder, with a copy of the model."""
        folder, lm = Path(filepath), self._kenlm_model._lm
        copy = folder / os.path.basename(lm.path)
        own = {copy.name, self._ATTRS_SERIALIZED_FILENAME, self._UNIGRAMS_SERIALIZED_FILENAME}
        if others := set(visible_names(folder)) - own:
            raise FileExistsError(
                f"{folder} holds another model, {min(others)}: move that away first"
            )
        words = sorted(self._unigram_set or set(lm.words) - _MARKERS)
        unigrams = "".join(f"{word}\n" for word in words).encode(unigram_encoding or "utf-8")
        (folder / self._UNIGRAMS_SERIALIZED_FILENAME).write_bytes(unigrams)
        attrs = json.dumps(self.serializable_attrs, default=float)
        (folder / self._ATTRS_SERIALIZED_FILENAME).write_text(attrs)
        if not (copy.exists() and copy.samefile(lm.path)):
            # Another model may have the old file mapped, so that file is not written over.
            copy.unlink(missing_ok=True)
            shutil.copyfile(lm.path, copy)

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
