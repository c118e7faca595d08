"""The values that go with a graph: tensors with a row for each arc, and anything else."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch

from ctcgraph.torch._tensors import upload

from . import ragged
from ._arcs import FINAL
from ._tensors import take
from .ragged import RaggedTensor

Attributes = dict[str, Any]


def is_per_arc(value: object) -> bool:
    return isinstance(value, (torch.Tensor, RaggedTensor))


def is_score(value: object) -> bool:
    """Whether `value` is summed along a path, as `lm_scores` is."""
    return isinstance(value, torch.Tensor) and value.is_floating_point()


def map_per_arc(attributes: Attributes, change: Callable[[Any], Any]) -> Attributes:
    return {name: change(v) if is_per_arc(v) else v for name, v in attributes.items()}


def moved(attributes: Attributes, device: torch.device) -> Attributes:
    return map_per_arc(
        attributes, lambda v: upload(v, device) if torch.is_tensor(v) else v.to(device)
    )


def filler_of(attributes: Attributes, name: str) -> Any:
    """What an attribute has on an arc that an operation adds. As in k2, `NAME_filler` sets it."""
    return attributes.get(f"{name}_filler", 0)


def select(attributes: Attributes, arcs: torch.Tensor) -> Attributes:
    """The rows of `arcs`. Where that is -1, the row is the filler or empty."""
    selected = dict(attributes)
    for name, value in attributes.items():
        if isinstance(value, RaggedTensor):
            selected[name] = value._take(arcs)
        elif isinstance(value, torch.Tensor):
            selected[name] = take(value, arcs, filler_of(attributes, name))
    return selected


def along_paths(
    attributes: Attributes, paths: RaggedTensor, labels: torch.Tensor, remove_filler: bool = True
) -> Attributes:
    """For arcs that each stand for a list of arcs: scores are summed, and labels become lists.

    `labels` are those of the input. With `remove_filler`, a list has neither the filler nor the -1
    of an arc that ends the graph.
    """
    joined = dict(attributes)
    for name, value in attributes.items():
        if isinstance(value, RaggedTensor):
            joined[name] = value.index(paths).remove_axis(1)
        elif is_score(value):
            joined[name] = ragged.index_and_sum(value, paths)
        elif isinstance(value, torch.Tensor) and remove_filler:
            filler = filler_of(attributes, name)
            value = value.masked_fill((labels == FINAL) & (value == FINAL), filler)
            joined[name] = ragged.index(value, paths).remove_values_eq(filler)
        elif isinstance(value, torch.Tensor):
            joined[name] = ragged.index(value, paths)
    return joined


def cat(parts: Sequence[Attributes]) -> Attributes:
    """The attributes of graphs that are put in one batch."""
    joined: Attributes = {}
    for name in dict.fromkeys(name for part in parts for name in part):
        values = [part[name] for part in parts if name in part]
        if not is_per_arc(values[0]):
            joined[name] = values[0]
        elif len(values) < len(parts):
            raise ValueError(f"only some of these graphs have the attribute {name}")
        elif isinstance(values[0], RaggedTensor):
            joined[name] = ragged.cat(values, axis=0)
        else:
            joined[name] = torch.cat(values)
    return joined


def merge(left: Attributes, right: Attributes) -> Attributes:
    """The attributes of a composition's arcs, from those of each side."""
    merged = {**right, **left}
    for name in left.keys() & right.keys():
        if is_score(left[name]) and is_score(right[name]):
            merged[name] = left[name] + right[name]
        elif is_per_arc(left[name]) or is_per_arc(right[name]):
            raise ValueError(f"both graphs have the attribute {name}, and only scores can be added")
    return merged
