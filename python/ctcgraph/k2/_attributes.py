"""The values that go with a graph: tensors with a row for each arc, and anything else."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch

from ._tensors import take
from .ragged import RaggedShape, RaggedTensor

Attributes = dict[str, Any]


def is_per_arc(value: object) -> bool:
    return isinstance(value, (torch.Tensor, RaggedTensor))


def is_score(value: object) -> bool:
    """Whether `value` is summed along a path, as `lm_scores` is."""
    return isinstance(value, torch.Tensor) and value.is_floating_point()


def _map(attributes: Attributes, change: Callable[[Any], Any]) -> Attributes:
    return {name: change(v) if is_per_arc(v) else v for name, v in attributes.items()}


def move(attributes: Attributes, device: torch.device) -> Attributes:
    return _map(attributes, lambda value: value.to(device))


def select(attributes: Attributes, arcs: torch.Tensor) -> Attributes:
    """The rows of `arcs`. Where that is -1, the row is zero or empty."""
    return _map(
        attributes, lambda v: v._take(arcs) if isinstance(v, RaggedTensor) else take(v, arcs)
    )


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
            shape = RaggedShape._cat([value.shape for value in values])
            joined[name] = RaggedTensor(shape, torch.cat([value.values for value in values]))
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
