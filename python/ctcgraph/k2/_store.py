"""What a k2 graph holds: its arcs, made when they are first read, its scores and its attributes.

Operations and losses take a graph from the host. So one on another device has a *twin* on the CPU, and
its own tensors are made only when they are first read. Until then no call waits for the device.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any, ClassVar, TypeVar, cast

import torch
from typing_extensions import Self

import ctcgraph
from ctcgraph._pickles import Versioned

from ._aliases import is_aliased, is_referenced
from ._arcs import FINAL, Arcs
from ._attributes import Attributes, is_per_arc, map_per_arc, moved
from ._ragged_tensor import RaggedTensor, adopt
from ._sources import GRAPHS, Copies, CtcTopology, Source
from ._tensors import CPU, Partial, not_offered

T = TypeVar("T")
Graph = TypeVar("Graph", bound="Store")


class Store(Versioned, metaclass=Partial):
    """The state of an `Fsa`, and the rules for reading and assigning it."""

    # The class of a graph that is nothing more.
    _plain: ClassVar[Any]
    # The output labels of a transducer: a tensor, or a `RaggedTensor` with any number on each arc.
    aux_labels: Any

    # Only a graph on the CPU has one.
    _source: Source | None
    _arcs: Arcs | None
    # While there are no arcs, this lacks what the source will add, or else is the twin's own.
    _attributes: Attributes
    _device: torch.device
    # The scores, if they have a gradient. The arcs then hold a copy.
    _tracked_scores: torch.Tensor | None
    # Otherwise a view of the arcs' scores. It is kept, since a change in place may give it a gradient.
    _scores_view: torch.Tensor | None
    _derived: dict[Hashable, Any]
    # Of the arcs that the source and the derived values stand for.
    _digest: int | None
    # The changes that the version of a tensor may miss, such as a replaced attribute.
    _replacements: int = 0
    _is_watched: bool = False
    _twin: Any
    # Whether nobody can have changed the tensors since the twin was copied from them.
    _is_twin_current: bool

    def _reset(
        self, source: Source | None, arcs: Arcs | None, attributes: Attributes, device: torch.device
    ) -> None:
        vars(self).update(_arcs=arcs, _attributes=attributes, _device=device)
        vars(self).update(
            _tracked_scores=None, _scores_view=None, _twin=None, _is_twin_current=False
        )
        self._set_source(source)

    def _set_source(self, source: Source | None) -> None:
        digest = None if source is None or self._arcs is None else self._arcs.digest()
        vars(self).update(_source=source, _derived={}, _digest=digest)

    @classmethod
    def _new(
        cls,
        source: Source | None,
        arcs: Arcs | None,
        attributes: Attributes,
        device: torch.device = CPU,
    ) -> Any:
        graph = object.__new__(cls._plain)
        graph._reset(source, arcs, attributes, device)
        return graph

    def _shown_on(self, device: torch.device) -> Self:
        """The graph on `device` whose twin this is. Nothing else may keep this one."""
        if device.type == "cpu":
            return self
        shown: Self = self._new(None, None, self._attributes, device)
        vars(shown).update(_twin=self)
        return shown

    def _stand_in(self) -> Any:
        """The twin, while it is all that there is of this graph."""
        return self._twin if self._arcs is None else None

    def _on_host(self) -> Self:
        """This graph if it is on the CPU, and else its twin. It is for reading only."""
        if self._device.type == "cpu":
            return self
        if self._stand_in() is None:
            if not self._is_twin_current:
                self._copy_to_twin()
            others = {k: v for k, v in self._attributes.items() if not is_per_arc(v)}
            vars(self._twin).update(_attributes={**_per_arc(self._twin._attributes), **others})
        return cast(Self, self._twin)

    def _is_private(self) -> bool:
        """Whether only this graph can reach its tensors."""
        if self.requires_grad or (
            self._scores_view is not None and is_referenced(vars(self), "_scores_view")
        ):
            return False
        vars(self).update(_scores_view=None)
        names = list(_per_arc(self._attributes))
        return not is_aliased(vars(self), "_arcs") and not any(
            is_aliased(self._attributes, name) for name in names
        )

    def _note_replacement(self) -> None:
        vars(self).update(_replacements=self._replacements + 1, _is_twin_current=False)

    def _copy_to_twin(self) -> None:
        old, twin = self._twin, self._new(None, self.arcs.to(CPU), moved(self._attributes, CPU))
        if old is not None and old._arcs is not None and old.arcs.digest() == twin.arcs.digest():
            vars(twin).update(
                {name: vars(old)[name] for name in ("_source", "_derived", "_digest")}
            )
        elif old is not None:
            self._note_replacement()
        if self.requires_grad:
            twin.scores = self.scores.cpu()
        vars(self).update(_twin=twin, _is_twin_current=self._is_private())

    def _build(self) -> None:
        if self._twin is None:
            source = cast(Source, self._source)
            arcs, attributes = source.build()
            self._attributes.update({**attributes, **self._attributes})
            self._reset(None if isinstance(source, Copies) else source, arcs, self._attributes, CPU)
            if self._is_watched:
                self._watch_for_edits()
            return
        # A tensor that is made in a block with no gradients must still have the twin's.
        with torch.inference_mode(False), torch.enable_grad():
            twin, arcs = self._twin, self._twin.arcs.to(self._device)
            vars(self).update(_arcs=arcs, _attributes=moved(twin._attributes, self._device))
            if twin.requires_grad:
                vars(self).update(_tracked_scores=twin.scores.to(self._device))

    @property
    def arcs(self) -> Arcs:
        if self._arcs is None:
            self._build()
        arcs = cast(Arcs, self._arcs)
        vars(self).update(_is_twin_current=False)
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
        if ((labels.to(self._device) == FINAL) != (self.labels == FINAL)).any():
            raise ValueError("the arcs that end a graph, and no others, have the label -1")
        self.labels.copy_(labels)

    @property
    def scores(self) -> torch.Tensor:
        """The score of each arc. Changing it in place changes the graph."""
        _ = self._arcs or self.arcs  # Building a lattice may give it scores with a gradient.
        vars(self).update(_is_twin_current=False)
        if self._tracked_scores is not None:
            return self._tracked_scores
        if self._scores_view is None:
            view = self.arcs.scores
            vars(self).update(_scores_view=view)
        return cast(torch.Tensor, self._scores_view)

    @scores.setter
    def scores(self, scores: torch.Tensor) -> None:
        _ = self._arcs or self.arcs
        vars(self).update(_tracked_scores=None, _scores_view=None)
        self.arcs.scores.copy_(scores.detach())
        vars(self).update(_tracked_scores=scores.to(self._device) if scores.requires_grad else None)

    @property
    def device(self) -> torch.device:
        return self._device

    @property
    def num_arcs(self) -> int:
        return len((self._arcs or (self._stand_in() or self).arcs).rows)

    @property
    def requires_grad(self) -> bool:
        return (self._stand_in() or self)._has_gradient()

    @requires_grad.setter
    def requires_grad(self, requires_grad: bool) -> None:
        if requires_grad != self.requires_grad:
            self.scores = self.scores.detach().clone().requires_grad_(requires_grad)

    def _has_gradient(self) -> bool:
        view = self._scores_view
        return self._tracked_scores is not None or (view is not None and view.requires_grad)

    def _has(self, name: str) -> bool:
        """Whether there is such an attribute, with no tensor made."""
        graph = self._stand_in() or self
        is_pending = graph._arcs is None and graph._source is not None and graph._source.has(name)
        return is_pending or name in graph._attributes

    def _notice_edits(self) -> None:
        if self._digest is not None and self._digest != self.arcs.digest():
            self._set_source(None)
            self._note_replacement()

    def _unedited_source(self) -> Source | None:
        if self._source is not None:
            self._notice_edits()
        return self._source

    def _rule(self) -> CtcTopology | None:
        """The topology that this graph is, if nobody has read its arcs."""
        unread = isinstance(self._source, CtcTopology) and self._arcs is None
        return cast(CtcTopology, self._source) if unread else None

    def _watch_for_edits(self) -> None:
        vars(self).update(_is_watched=True)
        self._notice_edits()
        if self._digest is None and self._arcs is not None:
            vars(self).update(_digest=self.arcs.digest())

    def _derive(self, key: Hashable, make: Callable[[], T]) -> T:
        """The result of `make`, which is kept until a label or a score changes.

        The caller has just called `_watch_for_edits`, which reads all arcs.
        """
        if key not in self._derived:
            made = make()
            self._derived[key] = made
        return cast(T, self._derived[key])

    def _graphs(self) -> ctcgraph.FsaVec:
        """The package's graphs for a loss: one for each of these, or one for all."""
        return self._derive(
            GRAPHS, lambda: self._source.graphs if self._source else self.arcs.native().to_graphs()
        )

    def _copies(self, indexes: torch.Tensor) -> Self:
        """The batch of `Copies` of this one graph, which is on the CPU and has no gradient."""
        source = self._source if self._arcs is None else None
        if not isinstance(source, Copies) or source.indexes.device.type != "cpu":
            own = self.arcs
            self._watch_for_edits()
            arcs = self._derive("copy", lambda: Arcs(own.batch, own.rows.clone(), single=False))
            attributes = map_per_arc(_per_arc(self._attributes), lambda value: value.clone())
            source = Copies(arcs, attributes, self._derived, indexes)
        others = {k: v for k, v in self._attributes.items() if not is_per_arc(v)}
        return cast(Self, self._new(replace(source, indexes=indexes), None, others))

    def __getattr__(self, name: str) -> Any:
        if "_attributes" not in vars(self) or not self._has(name):
            not_offered(f"this graph has no such attribute, and Fsa.{name}")
        if name not in self._attributes or is_per_arc(self._attributes[name]):
            _ = self._arcs or self.arcs
            vars(self).update(_is_twin_current=False)
        return self._attributes[name]

    def __setattr__(self, name: str, value: Any) -> None:
        value = adopt(value)
        if name in ("labels", "scores", "aux_labels") or is_per_arc(value):
            self._check_per_arc(name, value)
        if name in ("labels", "scores", "requires_grad"):
            super().__setattr__(name, value)
        elif name in vars(self) or hasattr(type(self), name):
            raise AttributeError(f"Fsa.{name} cannot be assigned")
        else:
            if name in self._attributes:
                self._note_replacement()
            self._attributes[name] = value

    def _check_per_arc(self, name: str, value: Any) -> None:
        if not is_per_arc(value):
            raise TypeError(f"{name} must be a tensor, not {type(value).__name__}")
        rows = (value.dim0,) if isinstance(value, RaggedTensor) else value.shape[:1]
        if tuple(rows) != (count := len(self.arcs.rows),):
            raise ValueError(f"{name} must have a row for each of {count} arcs")

    def __delattr__(self, name: str) -> None:
        getattr(self._stand_in() or self, name)
        del self._attributes[name]
        self._note_replacement()

    def _pickled_fields(self) -> dict[str, Any]:
        host = self._on_host()
        if isinstance(host._source, Copies):
            _ = host.arcs
        graph = {"source": host._unedited_source(), "arcs": host._arcs and host.arcs}
        gradient = {"requires_grad": True} if self.requires_grad else {}
        return {**graph, "attributes": dict(host._attributes), "device": self._device, **gradient}

    def _unpickle_fields(self, fields: dict[str, Any]) -> None:
        arcs = fields["arcs"]
        arcs = arcs and Arcs(arcs.batch, arcs.rows, arcs.single).to(CPU)
        attributes = moved(
            {name: adopt(value) for name, value in fields["attributes"].items()}, CPU
        )
        vars(self).update(
            vars(self._new(fields["source"], arcs, attributes)._shown_on(fields["device"]))
        )
        self.requires_grad = fields.get("requires_grad", False)


def _per_arc(attributes: Attributes) -> Attributes:
    return {name: value for name, value in attributes.items() if is_per_arc(value)}
