"""CTC segmentation: finding the sentences of an imperfect text in a long recording."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from itertools import repeat
from pathlib import Path
from typing import Literal, Union

from numpy.typing import ArrayLike

from . import _native
from ._native import Alignment, GraphCompiler, Tokenizer, Vocabulary
from ._types import Readings, Split, StrPath
from .results import Hypothesis, Segment
from .scoring import _scores

SegmentFormat = Literal["json", "srt", "vtt", "textgrid", "ctm", "kaldi", "lhotse"]
_Timed = Union[Iterable[Segment], Hypothesis]


def segment(
    tokenizer: Tokenizer | GraphCompiler,
    sentences: str | os.PathLike[str] | Iterable[str],
    log_probs: ArrayLike,
    *,
    frame_shift: float | None = None,
    logits: bool | None = None,
    min_confidence: float | None = None,
    padding: int = 0,
    split: Split | None = None,
    readings: Readings | None = None,
) -> list[Segment]:
    """Finds each sentence in the scores of one recording, [T, V].

    `sentences` is a list, or a whole text or its `Path`, which is cut into sentences as `split` says. Any
    may be unspoken, and any speech may lie between them. A text that does not match the audio gives a warning.

    The text is raw: its case is changed to the model's, and its punctuation and markup are dropped. The audio
    chooses how English numbers and abbreviations are read, and the words of `readings`, such as
    `{"1865": "mille huit cent soixante-cinq"}`. `*` and whatever else the model cannot spell stand for any speech.

    `frame_shift` is the seconds from one frame to the next, by default that of the model's folder. `min_confidence` leaves out the sentences
    that were not spoken or score lower. `padding` widens each by up to so many frames at each end, but
    at most halfway to other speech.
    """
    options = logits, padding, min_confidence, frame_shift, split, readings
    return _scores(log_probs, None).segment(tokenizer, sentences, *options)


def align_text(
    tokenizer: Tokenizer | Vocabulary | GraphCompiler,
    text: str,
    log_probs: ArrayLike,
    *,
    frame_shift: float | None = None,
    open_ends: bool = False,
    readings: Readings | None = None,
) -> Alignment:
    """Forced alignment of one utterance, [T, V], with a raw text that is all spoken.

    Numbers, abbreviations and `readings` are as for `segment`, and the other keywords as for `align`.
    """
    return _scores(log_probs, None).align_text(tokenizer, text, readings, open_ends, frame_shift)


def write_segments(
    path: StrPath,
    segments: _Timed | Mapping[str, _Timed],
    *,
    frame_shift: float | None = None,
    format: SegmentFormat | None = None,
    overwrite: bool = False,
    max_line_chars: int | None = None,
    max_lines: int | None = None,
    max_cue_seconds: float | None = None,
) -> None:
    """Writes the segments of one recording, whose key is the file's stem, or a dict of them by key.

    A `Hypothesis` may stand for segments. The default `format` is the one that the extension names, or else
    JSON. All but JSON need `frame_shift`, here or in `segment`. `path` is a directory for "kaldi", and for the
    subtitles or TextGrids of a dict. Only with `overwrite` does it replace files there that it did not write.
    A cue of subtitles has at most `max_lines` (2) of `max_line_chars` (42), and `max_cue_seconds` (7).
    """
    by_key = (
        segments
        if isinstance(segments, Mapping)
        else {Path(Path(path).name.removesuffix(".gz")).stem: segments}
    )
    recordings = [(key, _listed(own, frame_shift)) for key, own in by_key.items()]
    timed = (s.end_seconds / s.end for _, own in recordings for s in own if s.end and s.end_seconds)
    frame_shift = next(timed, None) if frame_shift is None else frame_shift
    limits = max_line_chars, max_lines, max_cue_seconds
    _native.write_segments(
        path, recordings, format, frame_shift, by_key is segments, overwrite, limits
    )


def _listed(found: _Timed, frame_shift: float | None) -> list[Segment]:
    if not isinstance(found, Hypothesis):
        return list(found)
    if frame_shift is None or found.words is None:
        raise ValueError(
            "a Hypothesis needs frame_shift, and words from a decoder that has their table"
        )
    words = zip(found.words, found.spans, found.confidences or repeat(None))
    return _native.hypothesis_segments(list(words), frame_shift)
