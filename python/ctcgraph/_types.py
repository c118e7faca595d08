"""The types of arguments."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Literal, Protocol, Union

if TYPE_CHECKING:
    from ._native import SymbolTable


class TorchDevice(Protocol):
    @property
    def type(self) -> str: ...


StrPath = Union[str, "os.PathLike[str]"]
Device = Union[str, TorchDevice]
Topology = Literal["standard", "modified", "compact", "minimal"]

Unit = Literal["char", "grapheme", "token", "longest"]
OnOov = Literal["map", "skip", "error", "wildcard"]
Case = Literal["keep", "upper", "lower"]
NormalForm = Literal["nfc", "nfd", "nfkc"]
ErrorUnit = Literal["word", "char"]
Split = Literal["auto", "lines", "sentences"]
LmUnit = Literal["word", "token", "letter"]
Compare = Literal["model", "exact", "plain"]
Hotwords = Union[Iterable[str], Mapping[str, float], "os.PathLike[str]"]
Punctuation = Literal["keep", "drop"]
Whitespace = Literal["unicode", "space-tab"]
DelimiterAt = Literal["between", "after", "never"]

LexiconFormat = Literal["plain", "prob", "cmudict", "mfa", "htk"]
GraphFormat = Literal["openfst", "k2", "fst"]
Labels = Union[Literal["ids", "epsilon-zero", "shifted"], "SymbolTable"]
Readings = Union[StrPath, Mapping[str, Union[str, Sequence[str]]]]
