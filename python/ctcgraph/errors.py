"""Exceptions and warnings. A wrong argument is a plain TypeError, ValueError or IndexError."""

from __future__ import annotations

import inspect
import os
import warnings
from errno import EEXIST, ENOENT

_PACKAGE = os.path.dirname(__file__) + os.sep


class Error(Exception):
    """The base of all errors that ctcgraph finds in its input."""

    path: str | None = None
    """The file that caused the error, if there is a single one."""
    line: int | None = None
    """Its line, counted from 1."""


class FileError(Error, OSError):
    """A file could not be read or written."""


class MissingFileError(FileError, FileNotFoundError):
    """A file does not exist."""

    errno = ENOENT


class ExistingFileError(FileError, FileExistsError):
    """A write would replace a file that ctcgraph did not write. `overwrite=True` allows that."""

    errno = EEXIST


class CudaError(Error, RuntimeError):
    """The GPU is not usable."""


class DataError(Error, ValueError):
    """The input is invalid."""


class TextError(DataError):
    """A line of text, a symbol table, a lexicon or a target is invalid."""


class GraphError(DataError):
    """A graph or a language model is invalid, or cannot be built as asked."""


class ScoreError(DataError):
    """Graphs and scores are inconsistent with each other."""


class CorpusError(DataError):
    """Transcripts, a script or features are invalid, or inconsistent with each other."""


class FormatError(DataError):
    """A graph or a result cannot be read or written in the format that was named."""


class _UnreadableFeaturesError(CorpusError, FileError):
    """A file that a script names could not be read."""


class _MissingFeaturesError(CorpusError, MissingFileError):
    """A file that a script names does not exist."""


class DataWarning(UserWarning):
    """Part of the input was left out or replaced."""


def _warn(*messages: str) -> None:
    """Issues warnings that are attributed to the first caller outside this package."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    for message in messages:
        warnings.warn(message, DataWarning, stacklevel=level)
