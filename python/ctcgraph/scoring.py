"""The loss, forced alignment and decoding of an acoustic model's output.

`log_probs` has the shape [N, T, V]: utterances, frames and classes. It is a NumPy array or any
tensor that has DLPack, and is not copied if it is float32 or float64. It need not be normalised.
One matrix [T, V] is a batch of one, and a list of matrices may have a different T for each.
`lengths` gives each utterance's frames, in any order; the default is T for all.

The searches and `align` also recognize logits, probabilities, and frames of padding, in which all
classes have one score. `logits=True` says that they are logits, and `logits=False` takes the scores as
they are.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._arrays import as_array, as_matrices, as_matrix_list, is_matrix_list
from ._native import (
    Alignment,
    Criterion,
    Decoder,
    Fsa,
    FsaVec,
    GraphCompiler,
    Lattice,
    LmDecoder,
    NgramLm,
    Scores,
    SymbolTable,
    TokenIds,
    Tokenizer,
    Vocabulary,
)
from ._types import Compare, ErrorUnit, Hotwords, NormalForm, StrPath
from .results import Hypothesis, WordErrors

AXES = "utterances, frames, classes"


def as_batch(graphs: FsaVec | Fsa) -> FsaVec:
    return graphs._batch if isinstance(graphs, Fsa) else graphs


def is_time_first(strides: Sequence[int]) -> bool:
    """Whether [N, T, V] is a view of [T, N, V]. The gradient is then laid out alike."""
    return strides[0] < strides[1]


def _arrays(log_probs: ArrayLike) -> NDArray[Any] | list[NDArray[Any]]:
    """A list of matrices, or an array of two axes or three."""
    if is_matrix_list(log_probs):
        return as_matrix_list("log_probs", log_probs)
    array = as_array(log_probs)
    return as_matrices("log_probs", array, "frames, classes" if array.ndim == 2 else AXES)


def _scores(log_probs: ArrayLike, lengths: ArrayLike | None) -> Scores:
    return _scores_of(_arrays(log_probs), lengths)


def _scores_of(arrays: NDArray[Any] | list[NDArray[Any]], lengths: ArrayLike | None) -> Scores:
    if not isinstance(arrays, list) and arrays.ndim == 2:
        return Scores(arrays[None], None if lengths is None else np.atleast_1d(as_array(lengths)))
    return Scores(arrays, lengths)


@overload
def loss(
    graphs: FsaVec | Fsa,
    log_probs: ArrayLike,
    lengths: ArrayLike | None = None,
    *,
    logits: bool = False,
    gradient: Literal[True] = True,
) -> tuple[NDArray[np.float64], Any]: ...
@overload
def loss(
    graphs: FsaVec | Fsa,
    log_probs: ArrayLike,
    lengths: ArrayLike | None = None,
    *,
    logits: bool = False,
    gradient: bool,
) -> tuple[NDArray[np.float64], Any]: ...
def loss(
    graphs: FsaVec | Fsa,
    log_probs: ArrayLike,
    lengths: ArrayLike | None = None,
    *,
    logits: bool = False,
    gradient: bool = True,
) -> tuple[NDArray[np.float64], Any]:
    """The exact loss of each utterance, [N], and the gradient of their sum, shaped as `log_probs`.

    There is a graph for each utterance, or one for all. The loss is computed by forward-backward.
    `logits` applies a fused log-softmax first, which is much cheaper than a separate one. With
    `gradient=False`, the gradient is None. An utterance with no path has the loss +inf and a zero
    gradient, and leaves the others untouched.
    """
    arrays = _arrays(log_probs)
    scores = _scores_of(arrays, lengths)
    result = scores.loss(Criterion(as_batch(graphs), logits, gradient))
    if not gradient:
        return result.values, None
    flat = scores.gradient(result, np.ones(len(result.values)), False)
    if not isinstance(arrays, list):
        return result.values, flat.reshape(arrays.shape)
    frames = list(map(len, arrays))
    padded = flat.reshape(len(arrays), max(frames), arrays[0].shape[1])
    is_ragged = min(frames) < max(frames)
    return result.values, [row[:n] for row, n in zip(padded, frames)] if is_ragged else padded


def rnnt_loss(
    logits: ArrayLike,
    targets: TokenIds | Iterable[Iterable[int]],
    logit_lengths: ArrayLike | None = None,
    target_lengths: ArrayLike | None = None,
    blank: int | None = None,
    clamp: float = -1,
    *,
    fused_log_softmax: bool = True,
    gradient: bool = True,
) -> tuple[NDArray[np.float64], Any]:
    """The exact transducer (RNN-T) loss of each utterance, [N], and the gradient of their sum.

    `logits` are [N, T, U + 1, V]. `targets` are lists of ids, or padded rows with `target_lengths`. The
    `blank` is that of `TokenIds`, or else by default the last class. The rest is as for
    `ctcgraph.torch.rnnt_loss`. With `gradient=False`, the gradient is None.
    """
    scores = as_matrices("logits", logits, "utterances, frames, symbols + 1, classes")
    if not isinstance(targets, TokenIds) or blank is not None or target_lengths is not None:
        rows = targets.tolist() if isinstance(targets, TokenIds) else list(map(as_array, targets))
        blank = getattr(targets, "blank", -1) if blank is None else blank
        if blank < -scores.shape[3]:
            raise ValueError(f"logits of shape {list(scores.shape)} have no blank {blank}")
        targets = TokenIds(_unpadded(rows, target_lengths), blank + scores.shape[3] * (blank < 0))
    frames = [scores.shape[1]] * len(scores) if logit_lengths is None else logit_lengths
    options = fused_log_softmax, clamp, gradient
    losses, flat = _native.rnnt_loss(np.ascontiguousarray(scores), targets, frames, *options)
    return losses, None if flat is None else flat.reshape(scores.shape)


def _unpadded(rows: Sequence[Any], lengths: ArrayLike | None) -> Sequence[Any]:
    if lengths is None:
        return rows
    counts = as_array(lengths).tolist()
    if len(counts) != len(rows):
        raise ValueError(f"there are {len(counts)} target lengths for {len(rows)} targets")
    for utterance, (row, count) in enumerate(zip(rows, counts)):
        if not 0 <= count <= len(row):
            raise ValueError(f"utterance {utterance} has {len(row)} symbols, not {count}")
    return [row[:count] for row, count in zip(rows, counts)]


def align(
    graphs: FsaVec | Fsa,
    log_probs: ArrayLike,
    lengths: ArrayLike | None = None,
    *,
    frame_shift: float | None = None,
    logits: bool | None = None,
    open_ends: bool = False,
    blank: int = 0,
) -> list[Alignment]:
    """Forced alignment: each utterance's exact Viterbi path, with token and word timestamps.

    `frame_shift` is the seconds from one frame to the next, by default that of the model's folder.
    `open_ends` lets the wildcard cover any
    speech before and after the transcript. `blank` is for graphs that were not compiled from
    targets, and so do not record their blank id.
    """
    scores = _scores(log_probs, lengths)
    return scores.align(as_batch(graphs), logits, open_ends, blank, frame_shift)


def decode(
    decoder: Decoder | LmDecoder,
    log_probs: ArrayLike,
    lengths: ArrayLike | None = None,
    *,
    beam: float | None = None,
    min_active: int | None = None,
    max_active: int | None = None,
    prefer_complete: bool | None = None,
    logits: bool | None = None,
    alpha: float | None = None,
    beta: float | None = None,
    hotwords: Hotwords | None = None,
    hotword_weight: float | None = None,
    nbest: int | None = None,
    closed_vocabulary: bool | None = None,
    unknown_score: float | None = None,
    min_token_score: float | None = None,
    context: Iterable[str] | None = None,
    ends_sentence: bool | None = None,
    lattice_beam: float | None = None,
    max_lattice_arcs: int | None = None,
    rescore_lm: NgramLm | StrPath | None = None,
    lm_scale: float | None = None,
) -> list[Hypothesis]:
    """Finds each utterance's best hypothesis, by beam search on the CPU.

    None means the decoder's own value. `nbest` asks for a list of up to that many distinct texts.

    A `Decoder` searches its graph. The `beam` of 20 widens to keep at least `min_active` states
    (30), and narrows to keep at most `max_active` (10,000). With `prefer_complete`, a path that ends
    in a final state wins even from outside the beam, as in k2. With `nbest`, `lattice_beam` or
    `rescore_lm`, the result comes from a lattice, as `lattices` makes it, and has confidences.

    An `LmDecoder` has a `beam` of 8 and a `max_active` of 100, and takes the other keywords:

    - `alpha` (0.6, or 0.2 for pieces) weights the language model, and `beta` (0.5) is a bonus for each word.
    - `hotwords` is a list of phrases, which each earn `hotword_weight` (8), a dict from phrases to
      their weights, or the `Path` of a file of them.
    - `closed_vocabulary` forbids unknown words. Otherwise the log-probability of one is
      `unknown_score` (-4) plus that of its spelling.
    - `min_token_score` is the log-probability below which only a frame's best token is tried.
    - `context` is the words before the utterance, `["<s>"]`. `ends_sentence=False` scores no `</s>`.
    """
    options = {
        "beam": beam,
        "min_active": min_active,
        "max_active": max_active,
        "prefer_complete": prefer_complete,
        "logits": logits,
        "alpha": alpha,
        "beta": beta,
        "hotwords": hotwords,
        "hotword_weight": hotword_weight,
        "nbest": nbest,
        "closed_vocabulary": closed_vocabulary,
        "unknown_score": unknown_score,
        "min_token_score": min_token_score,
        "context": context,
        "ends_sentence": ends_sentence,
        "lattice_beam": lattice_beam,
        "max_lattice_arcs": max_lattice_arcs,
        "rescore_lm": rescore_lm,
        "lm_scale": lm_scale,
    }
    scores = _scores(log_probs, lengths)
    if isinstance(decoder, LmDecoder):
        return scores.decode_with_lm(decoder, options)
    return scores.decode(decoder, options)


def lattices(
    decoder: Decoder,
    log_probs: ArrayLike,
    lengths: ArrayLike | None = None,
    *,
    lattice_beam: float | None = None,
    max_lattice_arcs: int | None = None,
    rescore_lm: NgramLm | StrPath | None = None,
    lm_scale: float | None = None,
    beam: float | None = None,
    min_active: int | None = None,
    max_active: int | None = None,
    prefer_complete: bool | None = None,
    logits: bool | None = None,
) -> list[Lattice]:
    """Searches a graph as `decode` does, and gives each utterance's lattice.

    It has every arc on a path that survives the search and lies within `lattice_beam` (8) of the
    best. Past `max_lattice_arcs` (10 million) that beam is narrowed, with a warning. `rescore_lm`
    and `lm_scale` are given to `Lattice.rescore`.
    """
    options = {
        "lattice_beam": lattice_beam,
        "max_lattice_arcs": max_lattice_arcs,
        "rescore_lm": rescore_lm,
        "lm_scale": lm_scale,
        "beam": beam,
        "min_active": min_active,
        "max_active": max_active,
        "prefer_complete": prefer_complete,
        "logits": logits,
    }
    return _scores(log_probs, lengths).lattices(decoder, options)


def decode_greedy(
    log_probs: ArrayLike, lengths: ArrayLike | None = None, *, blank: int = 0
) -> list[Hypothesis]:
    """Takes each frame's best class, collapses repeats and removes blanks. The ids are tokens."""
    return _scores(log_probs, lengths).decode_greedy(blank)


def transcribe(
    tokens: Tokenizer | SymbolTable | StrPath,
    log_probs: ArrayLike,
    lengths: ArrayLike | None = None,
    *,
    blank: str | None = None,
    delimiter: str | None = None,
    blank_id: int | None = None,
    language: str | None = None,
) -> list[str]:
    """Decodes greedily to text. `tokens` is a `Tokenizer`, or what one is made from with these options."""
    return _scores(log_probs, lengths).transcribe(tokens, blank, blank_id, language, delimiter)


def word_errors(
    references: Iterable[str],
    hypotheses: Iterable[str],
    *,
    error_unit: ErrorUnit | None = None,
    normalize: NormalForm | None = None,
    tokenizer: Tokenizer | GraphCompiler | Vocabulary | None = None,
    compare: Compare | None = None,
) -> WordErrors:
    """Compares texts pair by pair, and sums the errors. Words are split on white space.

    With the model's `tokenizer`, a letter case or punctuation that the model cannot write is no error.
    `compare="plain"` leaves out all of those, and `"exact"` none. With `error_unit="char"` it counts
    characters other than white space, which is the default for references without spaces, as in Chinese.
    Two dicts are paired by their keys, which must be the same.
    """
    if isinstance(references, Mapping) and isinstance(hypotheses, Mapping):
        if unpaired := references.keys() ^ hypotheses.keys():
            example = min(unpaired)
            raise ValueError(f"{len(unpaired)} keys are on one side only, such as {example!r}")
        references, hypotheses = references.values(), [hypotheses[key] for key in references]
    return _native.word_errors(references, hypotheses, error_unit, normalize, tokenizer, compare)
