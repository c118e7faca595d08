"""Putting graphs into batches, and picking from those."""

from __future__ import annotations

from collections.abc import Sequence

import torch

from ._attributes import is_per_arc
from ._fsa import Fsa
from ._placement import on_cpu
from ._tensors import as_ints, take


def create_fsa_vec(fsas: Sequence[Fsa]) -> Fsa:
    """Puts single graphs in a batch, with their attributes."""
    return Fsa.from_fsas(fsas)


@on_cpu
def cat(srcs: Sequence[Fsa]) -> Fsa:
    """Joins batches. As in k2, only the tensor attributes that all of them have are kept."""
    if any(src.arcs.single for src in srcs):
        raise ValueError("cat takes batches, not single graphs")

    def is_kept(name: str, value: object) -> bool:
        return not is_per_arc(value) or all(name in src._attributes for src in srcs)

    kept = [{k: v for k, v in src._attributes.items() if is_kept(k, v)} for src in srcs]
    return Fsa._joined(srcs, kept)


def index_fsa(src: Fsa, indexes: torch.Tensor) -> Fsa:
    """The graphs of a batch at `indexes`. -1 gives an empty graph."""
    if len(src.shape) != 3:
        raise TypeError("only a batch of graphs can be indexed")
    host, indexes = src._on_host(), as_ints(indexes)
    if (
        src.shape[0] == 1
        and not host.requires_grad
        and (indexes.device.type != "cpu" or not indexes.any())
    ):
        return host._copies(indexes.clone())._shown_on(src.device)
    return host._with_arcs(*host.arcs.take(indexes))._shown_on(src.device)


def index_select(src: torch.Tensor, index: torch.Tensor, default_value: float = 0) -> torch.Tensor:
    """`src[index]`, with `default_value` where the index is -1. It is differentiable."""
    return take(src, index, default_value)
