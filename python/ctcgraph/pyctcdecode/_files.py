"""Reading the text files of a saved decoder."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

_T = TypeVar("_T")


def parse_file(path: str, parse: Callable[[str], _T], encoding: str | None = None) -> _T:
    """An error names the file."""
    try:
        return parse(Path(path).read_text(encoding or "utf-8").removeprefix("\ufeff"))
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error
