"""`BeamSearchDecoderCTC`, which converts its arguments and calls an `LmDecoder`."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable, MutableMapping
from importlib import import_module
from pathlib import Path
from typing import Any, ClassVar, Union
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._arrays import as_array
from .._native import LmDecoder, write_directories
from .._types import StrPath
from ..scoring import _scores
from . import kenlm
from ._files import parse_file, visible_names
from .alphabet import Alphabet
from .constants import (
    DEFAULT_ALPHA,
    DEFAULT_BEAM_WIDTH,
    DEFAULT_BETA,
    DEFAULT_HOTWORD_WEIGHT,
    DEFAULT_MIN_TOKEN_LOGP,
    DEFAULT_PRUNE_BEAMS,
    DEFAULT_PRUNE_LOGP,
    DEFAULT_SCORE_LM_BOUNDARY,
    DEFAULT_UNK_LOGP_OFFSET,
    MIN_TOKEN_CLIP_P,
)
from .language_model import SAVE_JOB, LanguageModel, MultiLanguageModel

WordFrames = tuple[str, tuple[int, int]]
# A `kenlm.State`, a list of them for a `MultiLanguageModel`, or None.
LMState = Any
Model = Union[LanguageModel, MultiLanguageModel]
OutputBeam = tuple[str, LMState, list[WordFrames], float, float]
OutputBeamMPSafe = tuple[str, list[WordFrames], float, float]

# pyctcdecode allows a beam of 0, which keeps the best hypothesis alone.
_NARROWEST_BEAM = 1e-6


class BeamSearchDecoderCTC:
    """Decodes matrices [T, V] of logits, log-probabilities or probabilities.

    The batch methods use every core without a `pool`, and ignore that argument.
    """

    model_container: ClassVar[MutableMapping[bytes, Model]] = WeakValueDictionary()
    """Each living decoder's language model, by its `_model_key`. Transformers looks here."""
    _ALPHABET_SERIALIZED_FILENAME = "alphabet.json"
    _LANGUAGE_MODEL_SERIALIZED_DIRECTORY = "language_model"

    def __init__(self, alphabet: Alphabet, language_model: Model | None = None) -> None:
        if not (
            language_model is None
            or isinstance(language_model, (LanguageModel, MultiLanguageModel))
        ):
            raise TypeError(
                f"only a LanguageModel or a MultiLanguageModel can be searched, not {language_model!r}"
            )
        self._alphabet, self._language_model = alphabet, language_model
        self._idx2vocab = dict(enumerate(alphabet.labels))
        self._is_bpe = alphabet.is_bpe
        self._tokenizer = tokenizer = alphabet._tokenizer()
        self._has_spaces = tokenizer.delimiter is not None or tokenizer.word_mark != "none"
        self._model_key = os.urandom(16)
        if language_model is not None:
            self.model_container[self._model_key] = language_model
        self._prepared: tuple[object, LmDecoder] | None = None
        self._decoder()

    def _decoder(self) -> LmDecoder:
        """It is made again if several models have been given other shares."""
        model = self._language_model
        shares = model._shares() if isinstance(model, MultiLanguageModel) else None
        if self._prepared is None or self._prepared[0] != shares:
            lm, words = (None, None) if model is None else model._for_search()
            self._prepared = shares, LmDecoder(self._tokenizer, lm, words=words, logits=True)
        return self._prepared[1]

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._alphabet, self._language_model)

    def __deepcopy__(self, memo: object) -> BeamSearchDecoderCTC:
        """Copies share the model, as pyctcdecode's do. Transformers makes one to print a processor."""
        return self

    def reset_params(
        self,
        alpha: float | None = None,
        beta: float | None = None,
        unk_score_offset: float | None = None,
        lm_score_boundary: bool | None = None,
    ) -> None:
        if self._language_model is not None:
            weights = {"alpha": alpha, "beta": beta, "unk_score_offset": unk_score_offset}
            self._language_model.reset_params(**weights, score_boundary=lm_score_boundary)

    @classmethod
    def clear_class_models(cls) -> None:
        """It is never needed: a model is freed with its last decoder."""
        cls.model_container.clear()

    def cleanup(self) -> None:
        """It is never needed: a model is freed with its last decoder."""
        self.model_container.pop(self._model_key, None)

    def decode(
        self,
        logits: ArrayLike,
        beam_width: int = DEFAULT_BEAM_WIDTH,
        beam_prune_logp: float = DEFAULT_PRUNE_LOGP,
        token_min_logp: float = DEFAULT_MIN_TOKEN_LOGP,
        hotwords: Iterable[str] | None = None,
        hotword_weight: float = DEFAULT_HOTWORD_WEIGHT,
        lm_start_state: LMState = None,
    ) -> str:
        """The best text."""
        pruning = beam_width, beam_prune_logp, token_min_logp
        [[best]] = self._search([logits], *pruning, hotwords, hotword_weight, start=lm_start_state)
        return best[0]

    def decode_batch(
        self,
        pool: object,
        logits_list: Iterable[ArrayLike],
        beam_width: int = DEFAULT_BEAM_WIDTH,
        beam_prune_logp: float = DEFAULT_PRUNE_LOGP,
        token_min_logp: float = DEFAULT_MIN_TOKEN_LOGP,
        hotwords: Iterable[str] | None = None,
        hotword_weight: float = DEFAULT_HOTWORD_WEIGHT,
    ) -> list[str]:
        pruning = beam_width, beam_prune_logp, token_min_logp
        return [best[0] for [best] in self._search(logits_list, *pruning, hotwords, hotword_weight)]

    def decode_beams(
        self,
        logits: ArrayLike,
        beam_width: int = DEFAULT_BEAM_WIDTH,
        beam_prune_logp: float = DEFAULT_PRUNE_LOGP,
        token_min_logp: float = DEFAULT_MIN_TOKEN_LOGP,
        prune_history: bool = DEFAULT_PRUNE_BEAMS,
        hotwords: Iterable[str] | None = None,
        hotword_weight: float = DEFAULT_HOTWORD_WEIGHT,
        lm_start_state: LMState = None,
    ) -> list[OutputBeam]:
        """The n-best list: text, LM state, words with their frames, acoustic score, total score."""
        options = beam_width, beam_prune_logp, token_min_logp, hotwords, hotword_weight
        [beams] = self._search([logits], *options, nbest=beam_width, start=lm_start_state)
        states = self._states_after([beam[0] for beam in beams], lm_start_state)
        return [(beam[0], state, *beam[1:]) for beam, state in zip(beams, states)]

    def decode_beams_batch(
        self,
        pool: object,
        logits_list: Iterable[ArrayLike],
        beam_width: int = DEFAULT_BEAM_WIDTH,
        beam_prune_logp: float = DEFAULT_PRUNE_LOGP,
        token_min_logp: float = DEFAULT_MIN_TOKEN_LOGP,
        prune_history: bool = DEFAULT_PRUNE_BEAMS,
        hotwords: Iterable[str] | None = None,
        hotword_weight: float = DEFAULT_HOTWORD_WEIGHT,
    ) -> list[list[OutputBeamMPSafe]]:
        """As `decode_beams` for each matrix, without the LM states."""
        options = beam_width, beam_prune_logp, token_min_logp, hotwords, hotword_weight
        return self._search(logits_list, *options, nbest=beam_width)

    def _search(
        self,
        matrices: Iterable[ArrayLike],
        beam_width: int,
        beam_prune_logp: float,
        token_min_logp: float,
        hotwords: Iterable[str] | None,
        hotword_weight: float,
        nbest: int | None = None,
        start: LMState = None,
    ) -> list[list[OutputBeamMPSafe]]:
        if isinstance(hotwords, str):
            raise TypeError("hotwords is a list of strings, not one string")
        if not (batch := list(map(self._as_logits, matrices))):
            return []
        beam = max(-beam_prune_logp, _NARROWEST_BEAM)
        options = dict(
            {} if self._language_model is None else self._language_model._options(start),
            beam=beam,
            max_active=beam_width,
            min_token_score=token_min_logp,
            # In pyctcdecode, each word of a phrase is a hotword of its own.
            hotwords=[word for phrase in hotwords or () for word in phrase.split() or [""]],
            hotword_weight=hotword_weight,
            nbest=nbest,
        )
        lists = _scores(batch, None).decode_beams(self._decoder(), options)
        lists = [[one for one in nbest if one[-1] >= nbest[0][-1] - beam] for nbest in lists]
        return lists if self._has_spaces else [list(map(_as_one_word, nbest)) for nbest in lists]

    def _as_logits(self, matrix: ArrayLike) -> NDArray[Any]:
        array, classes = as_array(matrix), len(self._idx2vocab)
        if array.ndim != 2 or array.shape[1] != classes:
            raise ValueError(
                f"the logits have the shape {array.shape}, but must be (time, vocabulary), "
                f"and the vocabulary has {classes} labels with the blank"
            )
        if len(array) and _are_probabilities(array[:1]) and _are_probabilities(array):
            return np.asarray(np.log(np.maximum(array, MIN_TOKEN_CLIP_P, dtype=np.float64)))
        return array if array.dtype.kind == "f" else array.astype(np.float32)

    def _states_after(self, texts: list[str], start: LMState) -> list[LMState]:
        """Most texts end alike, and share their state."""
        if (model := self._language_model) is None:
            return [None] * len(texts)
        order = model.order
        endings = [tuple(text.rsplit(None, order)[-order:]) for text in texts]
        states = {ending: model._state_after(ending, start) for ending in set(endings)}
        return [states[ending] for ending in endings]

    def save_to_dir(self, filepath: StrPath, *, overwrite: bool = False) -> None:
        """Writes `alphabet.json`, and the folder `language_model` if there is a model.

        Only with `overwrite` does it replace files that it did not write.
        """
        models = Path(filepath, self._LANGUAGE_MODEL_SERIALIZED_DIRECTORY)
        alphabet = self._alphabet.dumps().encode()
        directories: list[Any] = [(filepath, {self._ALPHABET_SERIALIZED_FILENAME: alphabet})]
        if isinstance(self._language_model, MultiLanguageModel):
            raise NotImplementedError("as in pyctcdecode, a MultiLanguageModel cannot be saved")
        if self._language_model is not None:
            directories.append((models, self._language_model._files(models, None)))
        elif models.exists():
            raise FileExistsError(f"this decoder has no language model, but would load {models}")
        write_directories(SAVE_JOB, directories, overwrite)

    @classmethod
    def parse_directory_contents(cls, filepath: StrPath) -> dict[str, Any]:
        """The paths of the alphabet, and of the language model's folder or None."""
        found = visible_names(filepath)
        alphabet, model = (
            cls._ALPHABET_SERIALIZED_FILENAME,
            cls._LANGUAGE_MODEL_SERIALIZED_DIRECTORY,
        )
        # Beside other files, a missing model is more likely lost than never meant.
        for name in (alphabet, model)[: max(len(found), 1)]:
            if name not in found:
                raise ValueError(f"{filepath} has no {name}; it has {found}")
        model_path = os.path.join(filepath, model) if model in found else None
        return {"alphabet": os.path.join(filepath, alphabet), "language_model": model_path}

    @classmethod
    def load_from_dir(
        cls, filepath: StrPath, unigram_encoding: str | None = None
    ) -> BeamSearchDecoderCTC:
        paths = cls.parse_directory_contents(filepath)
        alphabet, folder = parse_file(paths["alphabet"], Alphabet.loads), paths["language_model"]
        return cls(alphabet, folder and LanguageModel.load_from_dir(folder, unigram_encoding))

    @classmethod
    def load_from_hf_hub(
        cls, model_id: str, cache_dir: str | None = None, **kwargs: Any
    ) -> BeamSearchDecoderCTC:
        """Downloads a repository with `huggingface_hub.snapshot_download`, which takes `kwargs`."""
        # Where pyctcdecode keeps its downloads, so that they are not fetched again.
        cache_dir = cache_dir or str(Path.home() / ".cache" / "pyctcdecode")
        download = import_module("huggingface_hub").snapshot_download
        return cls.load_from_dir(download(model_id, cache_dir=cache_dir, **kwargs))


def _as_one_word(beam: OutputBeamMPSafe) -> OutputBeamMPSafe:
    _, words, acoustic, total = beam
    text = "".join(word for word, _ in words)
    return text, [(text, (words[0][1][0], words[-1][1][1]))] if words else [], acoustic, total


def _are_probabilities(matrix: NDArray[Any]) -> bool:
    return bool(matrix.min() >= 0 and abs(matrix.sum(axis=1, dtype=float) - 1).max() < 0.01)


def build_ctcdecoder(
    labels: Iterable[str],
    kenlm_model_path: StrPath | None = None,
    unigrams: Collection[str] | None = None,
    alpha: float = DEFAULT_ALPHA,
    beta: float = DEFAULT_BETA,
    unk_score_offset: float = DEFAULT_UNK_LOGP_OFFSET,
    lm_score_boundary: bool = DEFAULT_SCORE_LM_BOUNDARY,
) -> BeamSearchDecoderCTC:
    """A decoder for `labels`, with the ARPA file or KenLM binary at `kenlm_model_path` if given."""
    alphabet = Alphabet.build_alphabet(labels)
    if kenlm_model_path is None:
        return BeamSearchDecoderCTC(alphabet)
    weights = alpha, beta, unk_score_offset, lm_score_boundary
    return BeamSearchDecoderCTC(
        alphabet, LanguageModel(kenlm.Model(kenlm_model_path), unigrams, *weights)
    )
