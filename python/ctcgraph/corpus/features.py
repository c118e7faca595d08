"""Matrices of features or scores, with a row for each frame."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from numpy.typing import ArrayLike, NDArray

from .. import _native
from .._types import Device, StrPath
from ..errors import _warn
from ._base import Context, Reader, splice_options


class Header(NamedTuple):
    """What is known of a matrix without reading it."""

    frames: int
    dim: int
    kind: str | None
    """HTK's name for it, such as `MFCC_D_A_0`."""
    period: int | None
    """The time from one frame to the next, in units of 100 ns."""


class Features(Reader[_native.Features], Mapping[str, NDArray[Any]]):
    """The matrices of a corpus by key. Each is read when it is asked for.

    `path` is an HTK, CNTK, TNet or Kaldi script, a Kaldi archive, one HTK or `.npy` file, or a
    folder of `KEY.npy`. `config` is an HTK configuration for conversions such as deltas and CMVN.
    `context`, `rearrange` and `trim` are as in `splice`. Values are float32, or float64 with
    `double`.
    """

    def __init__(
        self,
        path: StrPath,
        *,
        config: StrPath | None = None,
        context: Context = 0,
        rearrange: bool = False,
        trim: int = 0,
        double: bool = False,
        **read_options: Any,
    ) -> None:
        splicing = splice_options(context, rearrange, trim)
        super().__init__(_native.Features, path, config, splicing, read_options)
        self._double = double
        _warn(*self._native.warnings())

    def header(self, key: str) -> Header:
        """The shape that the matrix will have."""
        return Header(*self._native.header(key))

    def __getitem__(self, key: str) -> NDArray[Any]:
        return self._native.read(key, self._double)

    def __contains__(self, key: object) -> bool:
        return isinstance(key, str) and key in self._native

    def __iter__(self) -> Iterator[str]:
        return iter(self._native.keys())

    def __len__(self) -> int:
        return len(self._native)


def splice(
    matrix: ArrayLike,
    context: Context,
    *,
    rearrange: bool = False,
    trim: int = 0,
    device: Device | None = None,
) -> NDArray[Any]:
    """Frame splicing: stacks each frame with `context` frames on each side, or `(before, after)`.

    The first and last frames are repeated at the edges. `rearrange` groups a row by feature
    dimension instead of by frame. `trim` drops that many rows from each end.
    """
    return _native.splice(matrix, splice_options(context, rearrange, trim), device)


def write_htk(
    path: StrPath,
    matrix: ArrayLike,
    *,
    kind: str = "USER",
    period: int = 100_000,
    little_endian: bool = False,
) -> None:
    """Writes an HTK file. `_C` in `kind` compresses it, and `_K` adds a checksum."""
    _native.write_htk(path, matrix, kind, period, little_endian)


def write_kaldi(
    path: StrPath,
    matrices: Mapping[str, ArrayLike] | Iterable[tuple[str, ArrayLike]],
    *,
    text: bool = False,
) -> None:
    """Writes a Kaldi archive, one matrix at a time."""
    _native.write_kaldi(path, matrices.items() if isinstance(matrices, Mapping) else matrices, text)
