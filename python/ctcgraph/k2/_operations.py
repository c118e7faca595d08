"""Operations on one graph or batch. The native module does each, and gives its arc map."""

from __future__ import annotations

import enum
from collections.abc import Sequence
from typing import Literal, overload

import torch

from ._arcs import FINAL, Arcs
from ._fsa import Fsa
from ._placement import on_cpu
from ._ragged_tensor import RaggedTensor
from ._sources import CtcTopology
from ._tensors import to_torch

WithMap = tuple[Fsa, torch.Tensor]


class DeterminizeWeightPushingType(enum.Enum):
    """The semiring in which `determinize` moves scores towards the start."""

    kTropicalWeightPushing = 0
    kLogWeightPushing = 1
    kNoWeightPushing = 2


_PUSHING_SEMIRINGS: tuple[Literal["tropical", "log"] | None, ...] = ("tropical", "log", None)


@on_cpu
def connect(fsa: Fsa) -> Fsa:
    """Keeps the states that lie on a path from the start to the last state."""
    return fsa.clone() if fsa.arcs.is_trimmed else fsa._mapped(*fsa.arcs.native().connect())[0]


@on_cpu
def top_sort(fsa: Fsa) -> Fsa:
    """Sorts the states topologically. Self-loops may stay, and any other cycle is an error."""
    return fsa._mapped(*fsa.arcs.native().top_sort())[0]


@overload
def arc_sort(fsa: Fsa, ret_arc_map: Literal[False] = False) -> Fsa: ...
@overload
def arc_sort(fsa: Fsa, ret_arc_map: Literal[True]) -> WithMap: ...
@on_cpu
def arc_sort(fsa: Fsa, ret_arc_map: bool = False) -> Fsa | WithMap:
    """Orders each state's arcs by label, with -1 last, and then by destination."""
    if not ret_arc_map and (rule := fsa._rule()) and not rule.modified:
        return fsa
    result, arc_map = fsa._mapped(*fsa.arcs.native().arc_sort())
    # A topology stays one, and is decoded as one, in any order of its arcs.
    if isinstance(source := fsa._unedited_source(), CtcTopology):
        result._set_source(source)
    return (result, arc_map) if ret_arc_map else result


@overload
def invert(fsa: Fsa, ret_arc_map: Literal[False] = False) -> Fsa: ...
@overload
def invert(fsa: Fsa, ret_arc_map: Literal[True]) -> WithMap: ...
@on_cpu
def invert(fsa: Fsa, ret_arc_map: bool = False) -> Fsa | WithMap:
    """Swaps `labels` and `aux_labels`. An arc with several of those becomes a chain."""
    result = fsa._inverted()
    return result if ret_arc_map else result[0]


@on_cpu
def expand_ragged_attributes(
    fsas: Fsa, ret_arc_map: bool = False, ragged_attribute_names: Sequence[str] | None = None
) -> Fsa | WithMap:
    """Makes ragged attributes plain tensors, by turning arcs into chains. The default is all."""
    if ragged_attribute_names is None:
        attributes = fsas.named_tensor_attr()
        ragged_attribute_names = [k for k, v in attributes if isinstance(v, RaggedTensor)]
    result = fsas._expanded(ragged_attribute_names)
    return result if ret_arc_map else result[0]


@overload
def add_epsilon_self_loops(fsa: Fsa, ret_arc_map: Literal[False] = False) -> Fsa: ...
@overload
def add_epsilon_self_loops(fsa: Fsa, ret_arc_map: Literal[True]) -> WithMap: ...
@on_cpu
def add_epsilon_self_loops(fsa: Fsa, ret_arc_map: bool = False) -> Fsa | WithMap:
    """Gives each state but the last a self-loop with the label 0, before its other arcs."""
    result = fsa._mapped(*fsa.arcs.native().add_epsilon_self_loops())
    return result if ret_arc_map else result[0]


@on_cpu
def remove_epsilon_self_loops(fsa: Fsa) -> Fsa:
    """Removes the self-loops with the label 0."""
    return fsa._mapped(*fsa.arcs.native().remove_epsilon_self_loops())[0]


@on_cpu
def remove_epsilon(fsa: Fsa) -> Fsa:
    """Removes the arcs with the label 0, in the tropical semiring, and trims the result.

    Attributes of integers, such as `aux_labels`, become ragged.
    """
    result = fsa._along_paths(*fsa.arcs.native().remove_epsilon())
    if hasattr(result, "aux_labels"):
        result.aux_labels = result.aux_labels.remove_values_eq(0)
    return result


@on_cpu
def remove_epsilon_and_add_self_loops(fsa: Fsa, remove_filler: bool = True) -> Fsa:
    """`remove_epsilon`, if there are any such arcs, and then `add_epsilon_self_loops`."""
    if (fsa.labels == 0).any():
        fsa = fsa._along_paths(*fsa.arcs.native().remove_epsilon(), remove_filler)
    return add_epsilon_self_loops(fsa)


@on_cpu
def determinize(
    fsa: Fsa,
    weight_pushing_type: DeterminizeWeightPushingType = DeterminizeWeightPushingType.kNoWeightPushing,
    *,
    size_limit: int | None = None,
) -> Fsa:
    """Keeps the best path for each string of labels, in which 0 counts as a label.

    Attributes of integers become ragged, unless the graph is sorted and deterministic already. Where
    k2 would never return, this raises a `GraphError` at `size_limit`.
    """
    native = fsa.arcs.native()
    if native.is_sorted_and_deterministic():
        return fsa.clone()
    semiring = _PUSHING_SEMIRINGS[DeterminizeWeightPushingType(weight_pushing_type).value]
    return fsa._along_paths(*native.determinize(semiring, size_limit), is_pushed=bool(semiring))


@on_cpu
def union(fsas: Fsa) -> Fsa:
    """One graph with the paths of all graphs of a batch."""
    arrays, arc_map = fsas.arcs.native().union()
    return fsas._with_arcs(Arcs.of_arrays(arrays, True), to_torch(arc_map))


@on_cpu
def closure(fsa: Fsa) -> Fsa:
    """The Kleene closure, whose paths go through the graph any number of times."""
    return _with_ends_moved(fsa._mapped(*fsa.arcs.native().closure())[0])


@on_cpu
def reverse(fsa: Fsa) -> Fsa:
    """Has each path backwards. The arcs that ended a path start one, with the label 0."""
    return _with_ends_moved(fsa._mapped(*fsa.arcs.native().reverse())[0])


def _with_ends_moved(result: Fsa) -> Fsa:
    """Leaves the output -1 only on the arcs that now end a path."""
    outputs = getattr(result, "aux_labels", None)
    if isinstance(outputs, RaggedTensor):
        result.aux_labels = outputs.remove_values_eq(FINAL)
    elif outputs is not None:
        result.aux_labels = outputs.clamp(min=0).masked_fill(result.labels == FINAL, FINAL)
    return result
