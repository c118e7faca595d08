"""Reading the text files of a saved decoder."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from .._types import StrPath

_T = TypeVar("_T")


def visible_names(folder: StrPath) -> list[str]:
    return sorted(name for name in os.listdir(folder) if not name.startswith((".", "__")))


def parse_file(path: str, parse: Callable[[str], _T], encoding: str | None = None) -> _T:
    """An error names the file."""
    try:
        return parse(Path(path).read_text(encoding or "utf-8").removeprefix("\ufeff"))
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error
