"""What the readers have in common."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, Generic, TypeVar, Union

from .._pickles import Versioned

Context = Union[int, tuple[int, int]]
Native = TypeVar("Native")


class Reader(Versioned, Generic[Native]):
    """Wraps a native reader. A pickle stores only the arguments, and reopens the files."""

    def __init__(self, kind: Callable[..., Native], *arguments: Any) -> None:
        self._kind, self._arguments = kind, arguments
        self._native = kind(*arguments)

    def _pickled_fields(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_native"}

    def _unpickle_fields(self, fields: dict[str, Any]) -> None:
        super()._unpickle_fields(fields)
        self._native = self._kind(*self._arguments)


def splice_options(context: Context, rearrange: bool, trim: int) -> tuple[int, int, bool, int]:
    left, right = context if isinstance(context, Iterable) else (context, context)
    return left, right, rearrange, trim
