"""Pictures of a graph, which need neither Graphviz nor its Python package."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ctcgraph._native import k2_picture, write_bytes

from ._arcs import FINAL
from ._ragged_tensor import RaggedTensor
from ._tensors import flat_ints
from .symbol_table import SymbolTable

if TYPE_CHECKING:
    from ._fsa import Fsa


@dataclass(frozen=True, repr=False)
class Picture:
    """What k2 gives as a `graphviz.Digraph`. A notebook shows it."""

    source: str
    """In Graphviz's DOT language."""
    svg: str

    def _repr_svg_(self) -> str:
        return self.svg

    def __str__(self) -> str:
        return self.source


def to_dot(fsa: Fsa, title: str | None = None) -> Picture:
    """A picture of one graph, with the names in its `labels_sym` and `aux_labels_sym`."""
    if len(fsa.shape) != 2:
        raise ValueError("a picture shows one graph: index the batch")
    captions = [_names([label], getattr(fsa, "labels_sym", None)) for label in fsa.labels.tolist()]
    if (outputs := getattr(fsa, "aux_labels", None)) is not None:
        lists = outputs.tolist() if isinstance(outputs, RaggedTensor) else outputs[:, None].tolist()
        symbols = getattr(fsa, "aux_labels_sym", None)
        captions = [f"{read}:{_names(own, symbols)}" for read, own in zip(captions, lists)]
    return Picture(
        *k2_picture(flat_ints(fsa.arcs.rows.cpu()), fsa.arcs.batch.tot_size(1), captions, title)
    )


def draw(fsa: Fsa, filename: str | os.PathLike[str] | None, title: str | None) -> Picture:
    picture = to_dot(fsa, title)
    if filename:
        texts = {".svg": picture.svg, ".dot": picture.source, ".gv": picture.source}
        if (text := texts.get(os.path.splitext(filename)[1].lower())) is None:
            raise ValueError(f"{filename}: the name must end in .svg, or in .dot for Graphviz")
        write_bytes(filename, text.encode())
    return picture


def _names(labels: list[int], symbols: SymbolTable | None) -> str:
    names = (str(n) if symbols is None or n == FINAL else symbols[n] for n in labels)
    return " ".join("ε" if name == "<eps>" else name for name in names) or "ε"
