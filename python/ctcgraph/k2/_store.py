"""What a k2 graph holds: its arcs, made when they are first read, its scores and its attributes."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any, TypeVar, cast

import torch

import ctcgraph
from ctcgraph._pickles import Versioned

from ._arcs import FINAL, Arcs, same_rows
from ._attributes import Attributes, is_per_arc
from ._ragged_tensor import RaggedTensor, adopt
from ._sources import CtcTopology, Source
from ._tensors import Partial, native_device, not_offered

T = TypeVar("T")


class Store(Versioned, metaclass=Partial):
    """The state of an `Fsa`, and the rules for reading and assigning it."""

    # The output labels of a transducer: a tensor, or a `RaggedTensor` with any number on each arc.
    aux_labels: Any

    _source: Source | None
    _arcs: Arcs | None
    _attributes: Attributes
    _device: torch.device
    # The scores, if they have a gradient. The arcs then hold a copy.
    _tracked_scores: torch.Tensor | None
    # Otherwise a view of the arcs' scores. It is kept, since a change in place may give it a gradient.
    _scores_view: torch.Tensor | None
    _derived: dict[Hashable, Any]
    # The arcs that the source and the derived values stand for. A tensor's version would miss edits
    # through `.data` and `.numpy()`.
    _original_rows: torch.Tensor | None
    # How often the arcs or an attribute were replaced as a whole, which a tensor does not count.
    _replacements: int = 0

    def _reset(
        self, source: Source | None, arcs: Arcs | None, attributes: Attributes, device: torch.device
    ) -> None:
        vars(self).update(_arcs=arcs, _attributes=attributes, _device=device)
        vars(self).update(_tracked_scores=None, _scores_view=None)
        self._set_source(source)

    def _set_source(self, source: Source | None) -> None:
        original = None if source is None or self._arcs is None else self._arcs.rows.clone()
        vars(self).update(_source=source, _derived={}, _original_rows=original)

    @property
    def arcs(self) -> Arcs:
        if self._arcs is None:
            compiled = cast(Source, self._source).expanded()
            arcs, aux_labels = Arcs.of_graphs(compiled.graphs, compiled.single)
            if not compiled.acceptor:
                self._attributes["aux_labels"] = aux_labels.to(self._device)
            self._reset(self._source, arcs.to(self._device), self._attributes, self._device)
        arcs = cast(Arcs, self._arcs)
        if self._tracked_scores is not None:  # An optimizer changes them in place.
            bits = self._tracked_scores.detach().float().contiguous().view(torch.int32)
            if not bits.equal(arcs.rows[:, 3]):
                arcs.rows[:, 3] = bits
        return arcs

    @property
    def labels(self) -> torch.Tensor:
        """The label that each arc reads. Changing it in place changes the graph."""
        return self.arcs.labels

    @labels.setter
    def labels(self, labels: torch.Tensor) -> None:
        if ((labels == FINAL) != (self.labels == FINAL)).any():
            raise ValueError("the arcs that end a graph, and no others, have the label -1")
        self.labels.copy_(labels)

    @property
    def scores(self) -> torch.Tensor:
        """The score of each arc. Changing it in place changes the graph."""
        _ = self._arcs or self.arcs  # Building a lattice may give it scores with a gradient.
        if self._tracked_scores is not None:
            return self._tracked_scores
        if self._scores_view is None:
            view = self.arcs.scores
            vars(self).update(_scores_view=view)
        return cast(torch.Tensor, self._scores_view)

    @scores.setter
    def scores(self, scores: torch.Tensor) -> None:
        vars(self).update(_tracked_scores=None, _scores_view=None)
        self.arcs.scores.copy_(scores.detach())
        vars(self).update(_tracked_scores=scores.to(self._device) if scores.requires_grad else None)

    @property
    def num_arcs(self) -> int:
        return len(self.arcs.rows)

    @property
    def requires_grad(self) -> bool:
        return self._has_gradient()

    @requires_grad.setter
    def requires_grad(self, requires_grad: bool) -> None:
        if requires_grad != self.requires_grad:
            self.scores = self.scores.detach().clone().requires_grad_(requires_grad)

    def _has_gradient(self) -> bool:
        view = self._scores_view
        return self._tracked_scores is not None or (view is not None and view.requires_grad)

    def _notice_edits(self) -> None:
        if self._original_rows is not None and not same_rows(self._original_rows, self.arcs.rows):
            self._set_source(None)

    def _unedited_source(self) -> Source | None:
        if self._source is not None:
            self._notice_edits()
        return self._source

    def _rule(self) -> CtcTopology | None:
        """The topology that this graph is, if nobody has read its arcs."""
        unread = isinstance(self._source, CtcTopology) and self._arcs is None
        return cast(CtcTopology, self._source) if unread else None

    def _derive(self, key: Hashable, make: Callable[[], T]) -> T:
        """The result of `make`, which is kept until a label or a score changes."""
        self._notice_edits()
        if key not in self._derived:
            if self._original_rows is None and self._arcs is not None:
                vars(self).update(_original_rows=self.arcs.rows.clone())
            made = make()
            self._derived[key] = made
        return cast(T, self._derived[key])

    def _graphs(self, device: torch.device) -> ctcgraph.FsaVec:
        """The package's graphs for a loss: one for each of these, or one for all."""

        def make() -> ctcgraph.FsaVec:
            graphs = self._source.graphs if self._source else self.arcs.native().to_graphs()
            return graphs.to(native_device(device))

        return self._derive(device, make)

    def __getattr__(self, name: str) -> Any:
        if name == "aux_labels":
            _ = self.arcs
        attributes = vars(self).get("_attributes", {})
        if name not in attributes:
            not_offered(f"this graph has no such attribute, and Fsa.{name}")
        return attributes[name]

    def __setattr__(self, name: str, value: Any) -> None:
        value = adopt(value)
        if name in ("labels", "scores", "aux_labels") or is_per_arc(value):
            self._check_per_arc(name, value)
        if name in ("labels", "scores", "requires_grad"):
            super().__setattr__(name, value)
        elif name in vars(self) or hasattr(type(self), name):
            raise AttributeError(f"Fsa.{name} cannot be assigned")
        else:
            vars(self).update(_replacements=self._replacements + (name in self._attributes))
            self._attributes[name] = value

    def _check_per_arc(self, name: str, value: Any) -> None:
        if not is_per_arc(value):
            raise TypeError(f"{name} must be a tensor, not {type(value).__name__}")
        rows = (value.dim0,) if isinstance(value, RaggedTensor) else value.shape[:1]
        if tuple(rows) != (self.num_arcs,):
            raise ValueError(f"{name} must have a row for each of {self.num_arcs} arcs")

    def __delattr__(self, name: str) -> None:
        getattr(self, name)
        del self._attributes[name]
        vars(self).update(_replacements=self._replacements + 1)

    def _pickled_fields(self) -> dict[str, Any]:
        graph = {"source": self._unedited_source(), "arcs": self._arcs and self.arcs}
        gradient = {"requires_grad": True} if self.requires_grad else {}
        return {**graph, "attributes": dict(self._attributes), "device": self._device, **gradient}

    def _unpickle_fields(self, fields: dict[str, Any]) -> None:
        arcs = fields["arcs"]
        arcs = arcs and Arcs(arcs.batch, arcs.rows, arcs.single)
        attributes = {name: adopt(value) for name, value in fields["attributes"].items()}
        self._reset(fields["source"], arcs, attributes, fields["device"])
        self.requires_grad = fields.get("requires_grad", False)
