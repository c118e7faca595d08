"""Composition and intersection."""

from __future__ import annotations

from typing import Literal, overload

import torch

from ._arcs import FINAL, Arcs
from ._attributes import Attributes, merge, select
from ._fsa import Fsa
from ._graphs import ctc_topo
from ._placement import on_cpu
from ._sources import CtcTopology
from ._tensors import flat_ints, take, to_torch

WithMaps = tuple[Fsa, torch.Tensor, torch.Tensor]


@on_cpu
def compose(
    a_fsa: Fsa, b_fsa: Fsa, treat_epsilons_specially: bool = True, inner_labels: str | None = None
) -> Fsa:
    """Feeds `a_fsa.aux_labels` to `b_fsa.labels`, and trims the result. No arcs need be sorted.

    Either may be one graph for all of the other. Unless `treat_epsilons_specially`, 0 is a label
    like any other. `inner_labels` names an attribute for the labels that were matched.
    """
    if rule := a_fsa._rule():
        a_fsa = Fsa._of(*_topology_for(rule, b_fsa.labels, a_fsa))
    outputs = getattr(a_fsa, "aux_labels", None)
    if not isinstance(outputs, torch.Tensor):
        raise TypeError("the left graph of a composition needs aux_labels that are not ragged")
    _ = b_fsa.arcs  # This gives a compiled graph its `aux_labels`.
    of_left = _without(a_fsa._attributes, "aux_labels", "aux_labels_sym")
    of_right = _without(b_fsa._attributes, "labels_sym")
    sides = (a_fsa, of_left), (b_fsa, of_right)
    result, _, right = _product(*sides, outputs, None, treat_epsilons_specially)
    if inner_labels or "aux_labels" not in of_right:
        inner = take(b_fsa.labels, right)
        if inner_labels:
            setattr(result, inner_labels, inner)
        if "aux_labels" not in of_right:
            result.aux_labels = inner.clamp(min=FINAL)
    return result


@overload
def intersect(
    a_fsa: Fsa,
    b_fsa: Fsa,
    treat_epsilons_specially: bool = True,
    ret_arc_maps: Literal[False] = False,
) -> Fsa: ...
@overload
def intersect(
    a_fsa: Fsa, b_fsa: Fsa, treat_epsilons_specially: bool = True, *, ret_arc_maps: Literal[True]
) -> WithMaps: ...
def intersect(
    a_fsa: Fsa, b_fsa: Fsa, treat_epsilons_specially: bool = True, ret_arc_maps: bool = False
) -> Fsa | WithMaps:
    """Matches the `labels` of both graphs, as `compose` matches its two sides.

    The result has the attributes of both. An arc map has -1 where its side waits for an ε arc.
    """
    result = _intersection(a_fsa, b_fsa, None, treat_epsilons_specially)
    return result if ret_arc_maps else result[0]


@overload
def intersect_device(
    a_fsas: Fsa,
    b_fsas: Fsa,
    b_to_a_map: torch.Tensor,
    sorted_match_a: bool = False,
    ret_arc_maps: Literal[False] = False,
) -> Fsa: ...
@overload
def intersect_device(
    a_fsas: Fsa,
    b_fsas: Fsa,
    b_to_a_map: torch.Tensor,
    sorted_match_a: bool = False,
    *,
    ret_arc_maps: Literal[True],
) -> WithMaps: ...
def intersect_device(
    a_fsas: Fsa,
    b_fsas: Fsa,
    b_to_a_map: torch.Tensor,
    sorted_match_a: bool = False,
    ret_arc_maps: bool = False,
) -> Fsa | WithMaps:
    """Intersects each of `b_fsas` with the graph that `b_to_a_map` names. 0 is an ordinary label.

    No arcs need be sorted, so `sorted_match_a` has no effect.
    """
    result = _intersection(a_fsas, b_fsas, b_to_a_map, zero_is_epsilon=False)
    return result if ret_arc_maps else result[0]


@on_cpu
def _intersection(
    a_fsa: Fsa, b_fsa: Fsa, b_to_a_map: torch.Tensor | None, zero_is_epsilon: bool
) -> WithMaps:
    # Reading its arcs gives a compiled graph its `aux_labels`.
    labels, _ = a_fsa.labels, b_fsa.arcs
    sides = (a_fsa, a_fsa._attributes), (b_fsa, b_fsa._attributes)
    return _product(*sides, labels, b_to_a_map, zero_is_epsilon)


def _product(
    left: tuple[Fsa, Attributes],
    right: tuple[Fsa, Attributes],
    matched: torch.Tensor,
    b_to_a_map: torch.Tensor | None,
    zero_is_epsilon: bool,
) -> WithMaps:
    """Each side is a graph, and the attributes that it passes on."""
    (a_fsa, of_a), (b_fsa, of_b) = left, right
    a, b = a_fsa.arcs, b_fsa.arcs
    arrays, maps = a.native().compose(flat_ints(matched), b.native(), b_to_a_map, zero_is_epsilon)
    a_map, b_map = map(to_torch, maps)
    arcs = Arcs.of_arrays(arrays, a.single and b.single)
    result = Fsa._of(arcs, merge(select(of_a, a_map), select(of_b, b_map)))
    if a_fsa.requires_grad or b_fsa.requires_grad:
        result.scores = take(a_fsa.scores, a_map) + take(b_fsa.scores, b_map)
    arcs.mark_trimmed()
    return result, a_map, b_map


def _without(attributes: Attributes, *names: str) -> Attributes:
    return {name: value for name, value in attributes.items() if name not in names}


def _topology_for(rule: CtcTopology, labels: torch.Tensor, topo: Fsa) -> tuple[Arcs, Attributes]:
    """The part of a topology that writes these labels."""
    tokens = torch.unique(labels[(labels > 0) & (labels <= rule.max_token)])
    part = ctc_topo(len(tokens), rule.modified)
    # An index of -1 picks the last entry.
    names = torch.cat([tokens.new_zeros(1), tokens, tokens.new_full([1], FINAL)])
    part.labels = names[part.labels.long()]
    return part.arcs, {**topo._attributes, "aux_labels": names[part.aux_labels.long()]}
