"""Decoding and forced alignment with a transducer whose networks are PyTorch's."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from torch import Tensor

from .._arrays import as_array
from .._native import (
    Alignment,
    NgramLm,
    TokenIds,
    Tokenizer,
    TransducerSearch,
    TransducerSearchStream,
)
from .._types import LmUnit, Readings, StrPath
from ..results import Hypothesis
from ._networks import Joiner, Networks, Predictor
from ._tensors import Lengths


class TransducerDecoder:
    """Greedy search, beam search and forced alignment for RNN-T or, with `durations`, TDT.

    `predictor(tokens, state)` gets a token for each of B rows, and returns its output and its new state. At
    the start, the tokens are the blank and the state is None. A state is a tensor or a tuple of them, with the
    rows along any axis and the same shape at each step. `joiner(encoded, predicted)` gets B frames and B of those outputs, and returns the
    logits, [B, V], with those of any durations last. Each is called once for a step of the whole batch.

    The search is greedy unless it has an `lm`, `hotwords`, `nbest`, a `beam` or a `max_active`, which is then 8 by
    default. After `max_symbols` tokens at a frame it goes on to the next. The other arguments are as for
    `ctcgraph.LmDecoder`, but `lm` sees no letter case or punctuation, and does not decide where speech pauses.
    """

    def __init__(
        self,
        tokenizer: Tokenizer | StrPath,
        predictor: Predictor,
        joiner: Joiner,
        lm: NgramLm | StrPath | None = None,
        durations: Sequence[int] | None = None,
        *,
        max_symbols: int = 10,
        words: Iterable[str] | StrPath | None = None,
        lm_unit: LmUnit | None = None,
        **options: Any,
    ) -> None:
        self._search = TransducerSearch(
            tokenizer, lm, durations, max_symbols, words, lm_unit, options
        )
        self._networks = predictor, joiner, self._search.blank

    def decode(
        self, encoder_out: Tensor | Sequence[Tensor], lengths: Lengths | None = None, **options: Any
    ) -> list[Hypothesis]:
        """The best hypothesis of each utterance. `encoder_out` is [N, T, H], or a list of [T, H].

        The keywords are those of `ctcgraph.decode`: `hotwords`, `nbest`, `alpha` and so on.
        """
        networks = Networks(*self._networks)
        return self._search.decode(
            networks, networks.read(_unpadded(encoder_out, lengths)), options
        )

    def align(
        self,
        encoder_out: Tensor | Sequence[Tensor],
        lengths: Lengths | None,
        targets: Sequence[str] | Sequence[Sequence[int]] | TokenIds,
        *,
        frame_shift: float | None = None,
        readings: Readings | None = None,
    ) -> list[Alignment]:
        """The times of the tokens and the words of each utterance's known text.

        Ids are aligned as they are, over the whole grid. A string may have any letter case and punctuation, and
        any length: the words that a greedy search hears take its tokens, and limit where the others are sought.
        """
        if isinstance(targets, str):
            raise TypeError("targets must be a list with a text for each utterance, not one string")
        networks = Networks(*self._networks)
        frames = networks.read(_unpadded(encoder_out, lengths))
        return self._search.align(networks, frames, targets, readings, frame_shift)

    def stream(self, **options: Any) -> TransducerStream:
        """Starts to decode one utterance whose frames come in chunks. It takes the keywords of `decode`."""
        return TransducerStream(self._search.stream(options), Networks(*self._networks))


class TransducerStream:
    """One utterance, from `TransducerDecoder.stream`. Any chunking gives the offline result."""

    def __init__(self, search: TransducerSearchStream, networks: Networks) -> None:
        self._search, self._networks = search, networks

    def feed(self, chunk: Tensor) -> None:
        """Consumes the next frames of the encoder's output, [T, H]."""
        self._search.feed(self._networks, *self._networks.read(_unpadded([chunk], None)))

    @property
    def frames(self) -> int:
        """The number of frames that have been consumed."""
        return self._search.frames

    def partial(self) -> Hypothesis:
        """The best hypothesis so far. Later frames may change any of its words."""
        return self._search.partial()

    def finish(self) -> Hypothesis:
        """Ends the utterance, and gives the result."""
        return self._search.finish()


def _unpadded(encoder_out: Tensor | Sequence[Tensor], lengths: Lengths | None) -> list[Tensor]:
    utterances = list(encoder_out)
    for each in utterances:
        if not isinstance(each, Tensor):
            raise TypeError(f"the encoder's output must be a tensor, not {type(each).__name__}")
        if each.dim() != 2:
            wanted = "[T, H] for an utterance, or [N, T, H] for a batch"
            raise ValueError(
                f"the encoder's output must be {wanted}, but an utterance is {list(each.shape)}"
            )
    frames = [len(each) for each in utterances]
    given = frames if lengths is None else as_array(lengths).ravel().tolist()
    fits = all(isinstance(own, int) and 0 <= own <= most for own, most in zip(given, frames))
    if len(given) != len(frames) or not fits:
        raise ValueError(f"utterances of {frames} frames cannot have the lengths {given}")
    return [each.detach()[:length] for each, length in zip(utterances, given)]
