"""k2's graph: arcs, and any attributes that go with them."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, SupportsIndex, cast

import torch
from numpy.typing import NDArray

import ctcgraph

from . import _drawing, _forward_backward, _text, ragged
from ._arcs import FINAL, NO_FRAME, Arcs
from ._attributes import Attributes, along_paths, cat, filler_of, is_per_arc, map_per_arc, select
from ._placement import on_cpu
from ._sources import Compiled, Source
from ._store import Store
from ._tensors import Device, splits_of, take, to_numpy, to_torch, torch_device
from .ragged import RaggedShape, RaggedTensor

_Arrays = Sequence[NDArray[Any]]
_OTHER_SIDE = {"labels_sym": "aux_labels_sym", "aux_labels_sym": "labels_sym"}


class Fsa(Store):
    """One graph or a batch of them.

    A tensor or a `RaggedTensor` that is assigned to any name has a row for each arc, and follows
    the arcs through every operation, as do the gradients of `scores` and of other floats. A compiled
    graph makes no tensors until they are asked for.
    """

    def __init__(
        self, arcs: torch.Tensor | Arcs, aux_labels: torch.Tensor | RaggedTensor | None = None
    ) -> None:
        """Takes int32 rows of source, destination, label and the bits of a float32 score."""
        arcs = arcs if isinstance(arcs, Arcs) else Arcs.of_tensor(arcs)
        self._reset(None, arcs, {}, arcs.rows.device)
        if aux_labels is not None:
            self.aux_labels = aux_labels

    @staticmethod
    def _of(arcs: Arcs, attributes: Mapping[str, Any]) -> Fsa:
        fsa = Fsa(arcs)
        for name, value in attributes.items():
            setattr(fsa, name, value)
        return fsa

    @staticmethod
    def _lazy(source: Source, device: Device) -> Fsa:
        fsa: Fsa = Fsa._new(source, None, {})
        return fsa._shown_on(torch_device(device))

    @staticmethod
    def _of_graph(graph: ctcgraph.Fsa, acceptor: bool = False) -> Fsa:
        return Fsa._lazy(Compiled(ctcgraph.FsaVec([graph]), single=True, acceptor=acceptor), "cpu")

    @staticmethod
    def from_str(
        s: str,
        acceptor: bool | None = None,
        num_aux_labels: int | None = None,
        aux_label_names: Sequence[str] | None = None,
        *,
        openfst: bool = False,
    ) -> Fsa:
        """Reads lines of `source destination label [aux_label ...] [score]`, then the last state.

        The graph is an acceptor unless an argument says otherwise.
        """
        names = _text.aux_names(acceptor, num_aux_labels, aux_label_names)
        if not openfst:
            return Fsa._of(*_text.parse(s, names))
        if names not in ([], ["aux_labels"]):
            raise NotImplementedError("OpenFst's text can have one output label, `aux_labels`")
        return Fsa._of_graph(
            ctcgraph.Fsa.parse(s, labels="ids", acceptor=not names), acceptor=not names
        )

    @staticmethod
    def from_openfst(
        s: str,
        acceptor: bool | None = None,
        num_aux_labels: int | None = None,
        aux_label_names: Sequence[str] | None = None,
    ) -> Fsa:
        """Reads OpenFst's text, whose weights are costs."""
        return Fsa.from_str(s, acceptor, num_aux_labels, aux_label_names, openfst=True)

    @staticmethod
    def from_dict(dict_in: Mapping[str, Any]) -> Fsa:
        """The reverse of `as_dict`, ours or k2's."""
        attributes = {k: v for k, v in dict_in.items() if k not in ("arcs", "labels_version")}
        return Fsa._of(Arcs.of_tensor(dict_in["arcs"]), attributes)

    def as_dict(self) -> dict[str, Any]:
        """The arcs and the attributes, for `torch.save`. k2 loads the result."""
        if (self.labels == NO_FRAME).any():
            raise ValueError("k2's form has no arcs that take no frame: keep this graph as a .fst")
        return {"arcs": self.arcs.to_tensor(), **self._attributes}

    @staticmethod
    @on_cpu
    def from_fsas(fsas: Sequence[Fsa]) -> Fsa:
        """Puts single graphs in a batch, with their attributes."""
        if not all(fsa.arcs.single for fsa in fsas):
            raise ValueError("create_fsa_vec takes single graphs, not batches")
        if len(fsas) == 1 and not fsas[0].requires_grad:
            return fsas[0]._copies(torch.zeros(1, dtype=torch.int32, device="cpu"))
        return Fsa._joined(fsas, [fsa._attributes for fsa in fsas])

    @staticmethod
    def _joined(fsas: Sequence[Fsa], attributes: Sequence[Attributes]) -> Fsa:
        joined = Fsa._of(Arcs.cat([fsa.arcs for fsa in fsas]), cat(attributes))
        if any(fsa.requires_grad for fsa in fsas):
            joined.scores = torch.cat([fsa.scores for fsa in fsas])
        return joined

    def arcs_as_tensor(self) -> torch.Tensor:
        return self.arcs.to_tensor()

    @on_cpu
    def to_str(self, openfst: bool = False) -> str:
        """The text of each graph, after a heading."""
        if len(self.shape) == 2:
            return f"k2.Fsa: {to_str(self, openfst)}"
        texts = (to_str(self[graph], openfst) for graph in range(self.arcs.batch.dim0))
        return "k2.FsaVec: \n" + "".join(f"FsaVec[{i}]: {text}" for i, text in enumerate(texts))

    def draw(
        self, filename: str | os.PathLike[str] | None, title: str | None = None
    ) -> _drawing.Picture:
        """Gives a picture of one graph, and saves it if there is a `filename`: a .svg or a .dot."""
        return _drawing.draw(self, filename, title)

    @property
    def shape(self) -> tuple[int | None, ...]:
        """`(states, None)` for one graph, and `(graphs, None, None)` for a batch."""
        graph = self._stand_in() or self
        if graph._source is not None:
            return cast(Source, graph._source).shape
        shape = (graph._arcs or graph.arcs).shape()
        return shape.dim0, *[None] * (shape.num_axes - 1)

    def is_cpu(self) -> bool:
        return self._device.type == "cpu"

    def is_cuda(self) -> bool:
        return self._device.type == "cuda"

    @property
    def grad(self) -> torch.Tensor | None:
        """The gradient of `scores`."""
        return self.scores.grad

    def requires_grad_(self, requires_grad: bool) -> Fsa:
        self.requires_grad = requires_grad
        return self

    def named_tensor_attr(self, include_scores: bool = True) -> Iterator[tuple[str, Any]]:
        """The attributes that have a row for each arc, other than `labels`."""
        scores = {"scores": self.scores}
        attributes = {**(scores if include_scores else {}), **self._attributes}
        return ((name, value) for name, value in attributes.items() if is_per_arc(value))

    def named_non_tensor_attr(self) -> Iterator[tuple[str, Any]]:
        return ((name, value) for name, value in self._attributes.items() if not is_per_arc(value))

    def get_filler(self, attribute_name: str) -> Any:
        """What an attribute has on an arc that an operation adds."""
        return filler_of(self._attributes, attribute_name)

    def rename_tensor_attribute_(self, src_name: str, dest_name: str) -> Fsa:
        """Renames an attribute, with its symbols and its filler. `labels` and `scores` are copied."""
        if src_name in ("labels", "scores"):
            setattr(self, dest_name, getattr(self, src_name).clone())
        else:
            setattr(self, dest_name, getattr(self, src_name))
            delattr(self, src_name)
        for suffix in ("_sym", "_filler"):
            self._attributes.pop(dest_name + suffix, None)
            if src_name + suffix in self._attributes:
                self._attributes[dest_name + suffix] = self._attributes.pop(src_name + suffix)
        return self

    def convert_attr_to_ragged_(self, name: str, remove_eps: bool = True) -> Fsa:
        """Makes an attribute a list on each arc, which is empty for 0 if `remove_eps`."""
        lists = RaggedTensor(getattr(self, name)[:, None])
        setattr(self, name, lists.remove_values_eq(0) if remove_eps else lists)
        return self

    def set_scores_stochastic_(self, scores: torch.Tensor) -> None:
        """Assigns `scores`, normalized so that the probabilities that leave each state sum to 1."""
        self.scores = RaggedTensor(self.arcs.batch, scores).normalize(use_log=True).values

    def to(self, device: Device) -> Fsa:
        """This graph on `device`, which is itself if it is there already."""
        device = torch_device(device)
        if device == self._device:
            return self
        host = self._on_host()
        attributes = map_per_arc(host._attributes, lambda value: value.clone())
        copy: Fsa = Fsa._new(host._unedited_source(), host._arcs and host.arcs.clone(), attributes)
        if host.requires_grad:
            copy.scores = host.scores.clone()
        return copy._shown_on(device)

    @on_cpu
    def clone(self) -> Fsa:
        """A copy, through which gradients flow back."""
        copy = Fsa._of(self.arcs.clone(), map_per_arc(self._attributes, lambda v: v.clone()))
        if self.requires_grad:
            copy.scores = self.scores.clone()
        return copy

    def detach(self) -> Fsa:
        """This graph without gradients. It shares the arcs, unless their scores have a gradient."""
        arcs = self.arcs.clone() if self.requires_grad else self.arcs
        attributes = self._attributes.items()
        return Fsa._of(arcs, {k: v.detach() if torch.is_tensor(v) else v for k, v in attributes})

    @on_cpu
    def invert(self) -> Fsa:
        """Swaps `labels` and `aux_labels`. An arc with several of those becomes a chain."""
        return self._inverted()[0]

    def invert_(self) -> Fsa:
        """`invert`, in place."""
        inverted = self.invert()
        if self.requires_grad and not isinstance(self.aux_labels, RaggedTensor):
            inverted.scores = self.scores  # `grad` belongs to this tensor, and not to its clone.
        vars(self).update(vars(inverted), _replacements=self._replacements + 1)
        return self

    @on_cpu
    def get_tot_scores(self, use_double_scores: bool, log_semiring: bool) -> torch.Tensor:
        """For each graph, the log of the sum over all paths, or the best path's score."""
        forward_scores = self.get_forward_scores(use_double_scores, log_semiring)
        return _forward_backward.totals(self, forward_scores)

    @on_cpu
    def get_forward_scores(self, use_double_scores: bool, log_semiring: bool) -> torch.Tensor:
        """For each state, the same over the paths from the start to it."""
        scores = _forward_backward.distances(self, log_semiring)
        return scores if use_double_scores else scores.float()

    @on_cpu
    def get_backward_scores(self, use_double_scores: bool, log_semiring: bool) -> torch.Tensor:
        """For each state, the same over the paths from it to the end."""
        scores = _forward_backward.distances(self, log_semiring, backward=True)
        return scores if use_double_scores else scores.float()

    @on_cpu
    def get_arc_post(self, use_double_scores: bool, log_semiring: bool) -> torch.Tensor:
        """The log posterior of each arc, by the forward-backward algorithm."""
        posteriors = _forward_backward.arc_posteriors(self, log_semiring)
        return posteriors if use_double_scores else posteriors.float()

    def _with_arcs(self, arcs: Arcs, arc_map: torch.Tensor) -> Fsa:
        """The graph of `arcs`, with the attributes and the gradients of those here in `arc_map`."""
        result = Fsa._of(arcs, select(self._attributes, arc_map))
        if self.requires_grad:
            result.scores = take(self.scores, arc_map)
        return result

    def _mapped(self, arrays: _Arrays, arc_map: NDArray[Any]) -> tuple[Fsa, torch.Tensor]:
        """The result of a native operation, and its arc map."""
        positions = to_torch(arc_map)
        arcs = Arcs.of_arrays(arrays, self.arcs.single)
        return self._with_arcs(arcs, positions), positions

    def _along_paths(
        self, arrays: _Arrays, lists: _Arrays, remove_filler: bool = True, is_pushed: bool = False
    ) -> Fsa:
        """The trimmed result of a native operation whose arcs each stand for a list of arcs here."""
        splits, positions = map(to_torch, lists)
        paths = RaggedTensor(RaggedShape(splits), positions)
        arcs = Arcs.of_arrays(arrays, self.arcs.single)
        result = Fsa._of(arcs, along_paths(self._attributes, paths, self.labels, remove_filler))
        if self.requires_grad:
            sums = ragged.index_and_sum(self.scores, paths)
            # What pushing has moved between arcs cancels out along any path.
            result.scores = sums + (arcs.scores - sums.detach()) if is_pushed else sums
        arcs.mark_trimmed()
        return result

    def _expanded(self, names: Sequence[str]) -> tuple[Fsa, torch.Tensor]:
        """Turns arcs into chains, so that these ragged attributes have one value on each arc."""
        ends = self.labels == FINAL
        lists = {name: getattr(self, name).remove_values_eq(FINAL) for name in names}
        lengths = torch.ones_like(self.labels)
        for each in lists.values():
            lengths = lengths.maximum(each.shape.row_splits(1).diff() + ends)
        chains = RaggedShape(splits_of(lengths))
        arrays, links = self.arcs.native().expand(chains._native(1))
        origins, steps = (
            take(each, to_torch(links)) for each in (chains.row_ids(1), chains._places(1))
        )
        result, arc_map = self._mapped(arrays, to_numpy(origins.masked_fill(steps > 0, -1)))
        for name, value in self._attributes.items():
            if torch.is_tensor(value) and value.dtype == torch.int32 and value.ndim == 1:
                # Like the label, an attribute's -1 goes from the start of a last chain to its end.
                is_moved = take(ends & (value == FINAL), origins)
                moved = getattr(result, name).masked_fill(is_moved, self.get_filler(name))
                setattr(result, name, moved.masked_fill(is_moved & (result.labels == FINAL), FINAL))
        for name, each in lists.items():
            splits = each.shape.row_splits(1)
            positions = take(splits, origins) + steps
            values = take(
                each.values, positions.masked_fill(positions >= take(splits, origins + 1), -1)
            )
            setattr(result, name, values.masked_fill(result.labels == FINAL, FINAL))
        return result, arc_map

    def _inverted(self) -> tuple[Fsa, torch.Tensor]:
        if not hasattr(self, "aux_labels"):
            raise ValueError("an acceptor cannot be inverted: it has no aux_labels")
        if (self.labels == NO_FRAME).any():
            raise NotImplementedError("a graph with arcs that take no frame cannot be inverted")
        if isinstance(self.aux_labels, RaggedTensor):
            result, arc_map = self._expanded(["aux_labels"])
        else:
            result = self.clone()
            arc_map = torch.arange(self.num_arcs, dtype=torch.int32, device="cpu")
        labels = result.labels.clone()
        result.labels.copy_(result.aux_labels.masked_fill(labels == FINAL, FINAL))
        attributes = {_OTHER_SIDE.get(name, name): v for name, v in result._attributes.items()}
        vars(result).update(_attributes={**attributes, "aux_labels": labels})
        return result, arc_map

    @on_cpu
    def __getitem__(self, index: SupportsIndex) -> Fsa:
        if len(self.shape) != 3:
            raise TypeError("only a batch of graphs can be indexed")
        arcs, start = self.arcs.index(0, index.__index__())
        return self._with_arcs(arcs, torch.arange(start, start + len(arcs.rows), device="cpu"))

    def __repr__(self) -> str:
        return f"<k2.Fsa of shape {self.shape} on {self._device}>"

    def __str__(self) -> str:
        return self.to_str()


Store._plain = Fsa


@on_cpu
def to_str(fsa: Fsa, openfst: bool = False) -> str:
    """The text of one graph with its integer attributes, in k2's form or in OpenFst's."""
    if len(fsa.shape) != 2:
        raise ValueError("to_str takes one graph: index the batch")
    return _text.write(fsa.arcs, fsa._attributes, openfst)
