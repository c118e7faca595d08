"""The readers of CNTK and TNet, and CNTK's writer of best words."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from itertools import starmap
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _native
from .._types import StrPath
from ..errors import _warn
from ._base import Reader


class CntkSequence(NamedTuple):
    """The frames from `start` up to `end` of an utterance."""

    key: str
    start: int
    end: int
    streams: dict[str, NDArray[Any]]
    """For each frame, a row of features or a class id."""
    boundaries: dict[str, NDArray[np.bool_]]
    """For labels with `phoneBoundaries`, whether each frame is the first of its segment."""


class CntkReader(Reader[_native.CntkReader]):
    """Joins streams of features and labels as a reader block of CNTK says.

    `config` is a `.toml` file, or a CNTK configuration file. In the latter, `block` names the
    reader (by default the first), and `variables` give the values of `$Name$`.
    """

    def __init__(
        self,
        config: StrPath,
        *,
        block: str | None = None,
        variables: Mapping[str, object] | None = None,
        **read_options: Any,
    ) -> None:
        values = [(name, str(value)) for name, value in (variables or {}).items()]
        super().__init__(_native.CntkReader, config, block, values, read_options)
        _warn(*self._native.warnings())

    @property
    def streams(self) -> dict[str, int]:
        """The columns or classes of each stream."""
        return dict(self._native.streams())

    @property
    def utterances(self) -> dict[str, int]:
        """The frames of each utterance that is kept."""
        return dict(self._native.utterances())

    def sweep(self, number: int = 0) -> Iterator[CntkSequence]:
        """One sweep (epoch). Its order depends only on the configuration and `number`."""
        return starmap(CntkSequence, self._native.sweep(number))


class TNetUtterance(NamedTuple):
    """Spliced features, with a class for each row from each stream of labels."""

    key: str
    weight: float
    features: NDArray[np.float32]
    labels: dict[str, NDArray[np.int32]]


class TNetReader(Reader[_native.TNetReader]):
    """The utterances of a script, by position, as TNet and NERV read them.

    `labels` gives each stream's MLF and the file that lists its tags. `config`, `frame_extension`
    and `trim` are NERV's `conf_file`, `frm_ext` and `frm_trim`.
    """

    def __init__(
        self,
        script: StrPath,
        *,
        config: StrPath | None = None,
        labels: Mapping[str, tuple[StrPath, StrPath]] | None = None,
        frame_extension: int = 0,
        rearrange: bool = False,
        trim: int = 0,
        **read_options: Any,
    ) -> None:
        options = list((labels or {}).items()), frame_extension, rearrange, trim, read_options
        super().__init__(_native.TNetReader, script, config, *options)
        _warn(*self._native.warnings())

    def __getitem__(self, index: int) -> TNetUtterance:
        return TNetUtterance(*self._native.read(index))

    def __iter__(self) -> Iterator[TNetUtterance]:
        return (self[index] for index in range(len(self)))

    def __len__(self) -> int:
        return len(self._native)


class ClassVocabulary(Reader[_native.ClassVocabulary]):
    """The words of a language model, from lines of `index count word class`."""

    def __init__(self, path: StrPath, *, encoding: str = "utf-8") -> None:
        super().__init__(_native.ClassVocabulary, path, encoding)

    @property
    def words(self) -> _native.SymbolTable:
        """The words and their ids."""
        return self._native.words()

    def best(self, scores: ArrayLike, n: int = 1) -> list[list[str]]:
        """The `n` best words for each row of `scores`. If `n` > 1, words scoring 0 are omitted."""
        return self._native.best(scores, n)

    def write_best(self, path: StrPath, matrices: Iterable[ArrayLike], n: int = 1) -> None:
        """Writes a line of the `best` words for each matrix, as CNTK's LMSequenceWriter does."""
        self._native.write(path, matrices, n)
