"""Graph operations run on the CPU, whatever device their graphs are on."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

import torch

from ctcgraph.torch._tensors import upload

from ._ragged_tensor import RaggedTensor
from ._store import Store

Operation = TypeVar("Operation", bound=Callable[..., Any])


def on_cpu(operation: Operation) -> Operation:
    """Gives `operation` the host's copies of its graphs, and puts its results on their device."""

    @wraps(operation)
    def run(*arguments: Any, **keywords: Any) -> Any:
        given = [each for value in (*arguments, *keywords.values()) for each in _items(value)]
        graphs = [each for each in given if isinstance(each, Store) and each.device.type != "cpu"]
        if not graphs:
            return operation(*arguments, **keywords)
        copies = {id(graph): graph._on_host() for graph in graphs}

        def to_host(value: Any) -> Any:
            if isinstance(value, (list, tuple)):
                return [copies.get(id(each), each) for each in value]
            return value.cpu() if isinstance(value, torch.Tensor) else copies.get(id(value), value)

        def to_device(value: Any) -> Any:
            if isinstance(value, Store):
                unchanged = [graph for graph in graphs if copies[id(graph)] is value]
                return unchanged[0] if unchanged else value._shown_on(graphs[0].device)
            if isinstance(value, torch.Tensor):
                return upload(value, graphs[0].device)
            if isinstance(value, RaggedTensor):
                return value.to(graphs[0].device)
            return tuple(map(to_device, value)) if isinstance(value, tuple) else value

        named = {name: to_host(value) for name, value in keywords.items()}
        return to_device(operation(*map(to_host, arguments), **named))

    return cast(Operation, run)


def _items(value: Any) -> Any:
    return value if isinstance(value, (list, tuple)) else (value,)
