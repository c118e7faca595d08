"""Transcripts and HTK's master label files. Times are in units of 100 ns."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _native
from .._types import StrPath
from ..errors import _warn
from ._base import Reader


class MlfLabel(NamedTuple):
    """A word, phone or state."""

    name: str
    start: float | None = None
    end: float | None = None
    score: float | None = None
    level: int = 1
    """1 for the first label on a line. A higher one follows the first label that it covers."""


class MlfEntry(NamedTuple):
    """The labels of the file that `pattern` names, such as `*/key.lab`."""

    pattern: str
    labels: Sequence[MlfLabel]
    alternatives: Sequence[Sequence[MlfLabel]] = ()
    """The rest of an n-best list."""


class Redirection(NamedTuple):
    """An MLF line that redirects matching names to a directory of label files."""

    pattern: str
    directory: str
    keeps_directories: bool
    """Whether it is `=>`, which also tries a name's own directories."""


def read_transcripts(path: StrPath, **read_options: Any) -> dict[str, str]:
    """The text of each key in a Kaldi `text`, an MLF, a JSON manifest or a folder of `.lab`."""
    return dict(_native.read_transcripts(path, read_options))


def read_mlf(path: StrPath, **read_options: Any) -> Iterator[MlfEntry | Redirection]:
    """Streams the entries and redirections of an MLF."""
    return _native.MlfReader(path, read_options)


def write_mlf(
    path: StrPath, entries: Iterable[MlfEntry], *, encoding: str = "utf-8", octal: bool = False
) -> None:
    """Writes an MLF. `octal` escapes the bytes that are not ASCII, as HTK does by default.

    A label may be given as a plain string.
    """
    _native.write_mlf(path, entries, encoding, octal)


class MlfIndex(Reader[_native.MlfIndex], Mapping[str, MlfEntry]):
    """The entries of an MLF by key. It stores their byte offsets, and parses each on demand.

    `period` is the frame shift. `states` is a file that lists the names of the classes.
    """

    def __init__(
        self,
        path: StrPath,
        *,
        states: StrPath | None = None,
        period: int = 100_000,
        **read_options: Any,
    ) -> None:
        super().__init__(_native.MlfIndex, path, states, period, read_options)
        _warn(*self._native.warnings())

    def frames(self, key: str) -> int | None:
        """The frame at which an entry ends, if it has times."""
        return self._native.frames(key)

    def frame_labels(self, key: str) -> NDArray[np.int32]:
        """The class of each frame: the index of its name in `states`, or else the fourth column."""
        return self._native.frame_labels(key)

    def __getitem__(self, key: str) -> MlfEntry:
        return self._native.labels(key)

    def __contains__(self, key: object) -> bool:
        return isinstance(key, str) and key in self._native

    def __iter__(self) -> Iterator[str]:
        return iter(self._native.keys())

    def __len__(self) -> int:
        return len(self._native)
