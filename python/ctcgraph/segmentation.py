"""CTC segmentation: finding the sentences of an imperfect text in a long recording."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Literal

from numpy.typing import ArrayLike

from . import _native
from ._native import GraphCompiler, Tokenizer
from ._types import StrPath
from .results import Segment
from .scoring import _scores

SegmentFormat = Literal["json", "srt", "vtt", "textgrid", "ctm", "kaldi", "lhotse"]


def segment(
    tokenizer: Tokenizer | GraphCompiler,
    sentences: Iterable[str],
    log_probs: ArrayLike,
    *,
    frame_shift: float | None = None,
    logits: bool | None = None,
    min_confidence: float | None = None,
    padding: int = 0,
) -> list[Segment]:
    """Finds each sentence in the scores of one recording, [T, V].

    Any sentence may be unspoken, and any speech may lie between sentences. The text is raw: its case is
    changed to the model's, its punctuation is dropped, and digits, `*` and whatever else the model
    cannot spell stand for any speech. A text that does not match the audio gives a warning.

    `frame_shift` is the seconds from one frame to the next, by default that of the model's folder. `min_confidence` leaves out the sentences
    that were not spoken or score lower. `padding` widens each by up to so many frames at each end, but
    at most halfway to other speech.
    """
    options = logits, padding, min_confidence, frame_shift
    return _scores(log_probs, None).segment(tokenizer, sentences, *options)


def write_segments(
    path: StrPath,
    segments: Iterable[Segment] | Mapping[str, Iterable[Segment]],
    *,
    frame_shift: float | None = None,
    format: SegmentFormat | None = None,
    overwrite: bool = False,
) -> None:
    """Writes the segments of one recording, whose key is the file's stem, or a dict of them by key.

    The default `format` is the one that the extension names, or else JSON. All but JSON need
    `frame_shift`, here or in `segment`. `path` is a directory for "kaldi", and for the subtitles or TextGrids of a dict.
    Only with `overwrite` does it replace files there that it did not write.
    """
    by_key = (
        segments
        if isinstance(segments, Mapping)
        else {Path(Path(path).name.removesuffix(".gz")).stem: segments}
    )
    recordings = [(key, list(own)) for key, own in by_key.items()]
    timed = (s.end_seconds / s.end for _, own in recordings for s in own if s.end and s.end_seconds)
    frame_shift = next(timed, None) if frame_shift is None else frame_shift
    _native.write_segments(path, recordings, format, frame_shift, by_key is segments, overwrite)
