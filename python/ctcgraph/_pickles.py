"""The version of pickles that hold more than the arguments of a constructor.

`fixtures/formats/objects.v1.pickle` has samples, which every later release must open.
"""

from __future__ import annotations

from typing import Any

VERSION = 1

State = tuple[int, Any]


class Versioned:
    """Tags the pickled fields of an object with their version."""

    def __getstate__(self) -> State:
        return VERSION, self._pickled_fields()

    def __setstate__(self, state: State) -> None:
        version, fields = state
        if version != VERSION:
            raise ValueError(f"the pickle has version {version}, so it needs a later ctcgraph")
        self._unpickle_fields(fields)

    def _pickled_fields(self) -> dict[str, Any]:
        return vars(self)

    def _unpickle_fields(self, fields: dict[str, Any]) -> None:
        vars(self).update(fields)
