"""The results of forced alignment, segmentation and decoding. A span of frames excludes its end."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray


@dataclass(unsafe_hash=True)
class TokenSpan:
    """The frames of a token. `len()` gives their number. As torchaudio's, it can be changed."""

    token: int
    start: int
    end: int
    score: float
    """The mean score of its frames. In an `Alignment`, that is their mean probability."""

    def __len__(self) -> int:
        return self.end - self.start


@dataclass(frozen=True)
class WordSpan:
    """The timestamps of a word, from its first token to its last."""

    word: str
    """As the transcript spells it, or `*` for speech on an open end. On a graph of your own, the name of an
    output label, or else its number."""
    start: int
    end: int
    score: float
    """The mean probability over the frames of its tokens, or NaN if it has none."""
    wildcard: bool
    """Whether the wildcard stands for any of it."""
    variant: int | None
    """With a vocabulary, which of the word's pronunciations was spoken, from 0."""
    start_seconds: float | None
    """None unless `frame_shift` was given."""
    end_seconds: float | None


@dataclass(frozen=True)
class Segment:
    """A sentence of a long text, and where it was spoken."""

    index: int
    """Its position among the sentences, from 0."""
    text: str
    """As it was given."""
    start: int | None
    """Its first frame, or None if it was not spoken."""
    end: int | None
    confidence: float
    """From 0 to 1, as for `Alignment.confidence`. It is 0 if the sentence was not spoken."""
    words: list[WordSpan] = field(repr=False)
    start_seconds: float | None
    """None unless it was spoken and `frame_shift` was given."""
    end_seconds: float | None
    _cue: tuple[int, int, bool, str] | None = field(default=None, repr=False)


@dataclass(frozen=True)
class Hypothesis:
    """What a search found for one utterance.

    From an `LmDecoder`, `ids` are the tokens, and `frames`, `spans` and `confidences` go with `words`.
    """

    ids: list[int]
    """The output labels."""
    words: list[str] | None
    """Their names, if the decoder has a table."""
    frames: list[int]
    """For each label, the number of frames that were consumed before its arc."""
    spans: list[tuple[int, int] | None]
    """For each label its frames, if the graph is one that `hlg` built, or there is no graph."""
    score: float
    """The sum of the frames' scores and `graph_score`."""
    graph_score: float
    partial: bool
    """Whether the path stops short of a final state, as when the audio ends inside a word."""
    arcs: NDArray[np.int32] = field(repr=False, compare=False)
    """The path, as positions among the graph's arcs. Each takes a frame, unless it reads ε."""
    confidences: list[float] | None = None
    """From a lattice or an `LmDecoder`, a number from 0 to 1 for each word, low for doubtful ones."""
    nbest: list[Hypothesis] | None = field(default=None, repr=False)
    """If it was asked for, a list of distinct texts with the best first."""

    @property
    def lm_score(self) -> float:
        """`graph_score`: all of the score that is not acoustic, with its weights and bonuses."""
        return self.graph_score

    @property
    def am_score(self) -> float:
        """The acoustic model's part of the score."""
        return self.score - self.graph_score

    @property
    def text(self) -> str:
        """The words, or else the ids, joined by spaces."""
        return " ".join(map(str, self.ids if self.words is None else self.words))


@dataclass(frozen=True)
class WordErrors:
    """The edit distance from references to hypotheses. It prints as Kaldi's `%WER` line."""

    words: int
    """The number of words in the references."""
    insertions: int
    deletions: int
    substitutions: int
    rate: float
    """The number of errors divided by `words`."""
    _line: str = field(repr=False)

    def __str__(self) -> str:
        return self._line
