"""k2's symbol table, which unlike `ctcgraph.SymbolTable` can grow."""

from __future__ import annotations

import operator
import os
from collections.abc import Mapping
from typing import NoReturn, SupportsIndex, overload

import ctcgraph

from ._tensors import Partial, not_offered


class SymbolTable(metaclass=Partial):
    """Symbols and their ids, both ways. `eps` has the id 0, unless `symbols` gives it to another."""

    # The fields have k2's names, so that a table which it pickled with a graph loads.
    def __init__(self, symbols: Mapping[str, int] | None = None, eps: str = "<eps>") -> None:
        self._sym2id: dict[str, int] = {}
        self._id2sym: dict[int, str] = {}
        self._next_available_id = 1
        for symbol, index in (symbols or {}).items():
            self.add(symbol, index)
        self.eps = self._id2sym.get(0, eps)
        self.add(self.eps, 0)

    @staticmethod
    def from_file(filename: str | os.PathLike[str]) -> SymbolTable:
        """Reads `symbol id` lines, as `ctcgraph.SymbolTable.read` does."""
        return SymbolTable(ctcgraph.SymbolTable.read(filename).to_dict())

    @staticmethod
    def from_str(s: str) -> SymbolTable:
        """Reads `symbol id` lines."""
        symbols: dict[str, int] = {}
        for number, line in enumerate(s.removeprefix("\ufeff").splitlines(), 1):
            if fields := line.split():
                if len(fields) != 2 or not fields[1].isdecimal():
                    raise ValueError(f"line {number}: expected `symbol id`, found {line!r}")
                if fields[0] in symbols:
                    raise ValueError(f"line {number}: {fields[0]!r} is listed twice")
                symbols[fields[0]] = int(fields[1])
        return SymbolTable(symbols)

    def to_str(self) -> str:
        return "".join(f"{self._id2sym[index]} {index}\n" for index in self.ids)

    def to_file(self, filename: str | os.PathLike[str]) -> None:
        ctcgraph.SymbolTable(self._sym2id).write(filename)

    def add(self, symbol: str, index: int | None = None) -> int:
        """Gives a new symbol `index`, or else the next id, and returns the symbol's id."""
        if symbol in self._sym2id:
            return self._sym2id[symbol]
        if index is None:
            index = self._next_available_id
        if index in self._id2sym:
            raise ValueError(f"{symbol!r} cannot have the id {index}: {self[index]!r} has it")
        self._sym2id[symbol], self._id2sym[index] = index, symbol
        self._next_available_id = max(self._next_available_id, index + 1)
        return index

    @overload
    def get(self, k: str) -> int: ...
    @overload
    def get(self, k: SupportsIndex) -> str: ...
    def get(self, k: str | SupportsIndex) -> int | str:
        """The id of a symbol, or the symbol of an id. `KeyError` if there is none."""
        try:
            return self._sym2id[k] if isinstance(k, str) else self._id2sym[operator.index(k)]
        except KeyError:
            raise KeyError(f"{k!r} is not in this table of {len(self)} symbols") from None

    __getitem__ = get

    @property
    def ids(self) -> list[int]:
        return sorted(self._id2sym)

    @property
    def symbols(self) -> list[str]:
        """The symbols, sorted as strings."""
        return sorted(self._sym2id)

    def __contains__(self, item: object) -> bool:
        return item in self._sym2id or item in self._id2sym

    def __len__(self) -> int:
        return len(self._sym2id)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, SymbolTable) and self._sym2id == other._sym2id

    def __getattr__(self, name: str) -> NoReturn:
        not_offered(f"SymbolTable.{name}")
