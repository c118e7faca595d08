"""Decoding, and what n-best rescoring does with lattices."""

from __future__ import annotations

import math
from collections.abc import Sequence

import torch

from ctcgraph._native import K2Arcs

from ._arcs import Arcs
from ._compose import intersect_device
from ._dense import DenseFsaVec
from ._fsa import Fsa
from ._lattice import intersect_dense_pruned, shortest_path
from ._operations import remove_epsilon_self_loops
from ._placement import on_cpu
from ._ragged_shape import RaggedShape
from ._ragged_tensor import RaggedTensor, adopt
from ._tensors import Device, flat_ints, to_torch

# k2's name for the part of each arc's score that only breaks ties.
_TIE_BREAKER = "__ins_del_score_offset_internal_attr_"


def get_lattice(
    log_prob: torch.Tensor,
    log_prob_len: torch.Tensor,
    decoding_graph: Fsa,
    search_beam: float = 20,
    output_beam: float = 8,
    min_active_states: int = 30,
    max_active_states: int = 10000,
    subsampling_factor: int = 1,
) -> Fsa:
    """`intersect_dense_pruned` for whole utterances, [N, T, V], of these lengths."""
    if log_prob_len.shape != log_prob.shape[:1]:
        raise ValueError(f"log_prob_len must have a length for each of {len(log_prob)} utterances")
    segments = [[row, 0, int(length)] for row, length in enumerate(log_prob_len.tolist())]
    table = torch.tensor(segments, dtype=torch.int32, device="cpu").view(-1, 3)
    dense = DenseFsaVec(log_prob, table, allow_truncate=subsampling_factor - 1)
    limits = search_beam, output_beam, min_active_states, max_active_states
    return intersect_dense_pruned(decoding_graph, dense, *limits)


def one_best_decoding(lattice: Fsa, use_double_scores: bool = True) -> Fsa:
    """`shortest_path`."""
    return shortest_path(lattice, use_double_scores)


@on_cpu
def get_aux_labels(best_paths: Fsa) -> list[list[int]]:
    """The output labels of each linear graph, without 0 and -1."""
    graphs, outputs = RaggedShape(best_paths.arcs.arc_splits), best_paths.aux_labels
    if isinstance(outputs, RaggedTensor):
        graphs, outputs = graphs.compose(outputs.shape).remove_axis(1), outputs.values
    return RaggedTensor(graphs, outputs).remove_values_leq(0).tolist()


@on_cpu
def random_paths(fsas: Fsa, use_double_scores: bool, num_paths: int) -> RaggedTensor:
    """The arcs of `num_paths` paths of each graph that has any, on the axes graph, path and arc.

    As in k2, they lie at evenly spaced quantiles of the distribution, so no seed is involved.
    """
    if num_paths < 1:
        raise ValueError(f"num_paths is {num_paths}, but it must be at least 1")
    *splits, positions = map(to_torch, fsas.arcs.native().sample_paths(num_paths))
    return RaggedTensor(RaggedShape(*splits), positions)


@on_cpu
def prune_on_arc_post(fsas: Fsa, threshold_prob: float, use_double_scores: bool) -> Fsa:
    """Keeps the arcs whose posterior probability is at least `threshold_prob`, and trims the result."""
    if not 0 < threshold_prob < 1:
        raise ValueError(f"threshold_prob is {threshold_prob}, but it must be between 0 and 1")
    return fsas._mapped(*fsas.arcs.native().prune(-math.log(threshold_prob)))[0]


def levenshtein_graph(
    symbols: RaggedTensor | Sequence[Sequence[int]],
    ins_del_score: float = -0.501,
    device: Device = "cpu",
) -> Fsa:
    """The graph of each list of symbols, for `levenshtein_alignment`.

    An `ins_del_score` just below -0.5 prefers a substitution to an insertion and a deletion.
    """
    if not isinstance(lists := adopt(symbols), RaggedTensor):
        lists = RaggedTensor(lists, torch.int32, device)
    if lists.num_axes != 2 or (lists.values <= 0).any():
        raise ValueError("symbols must be lists of labels above 0")
    splits, values = flat_ints(lists.shape._on_host(1)), flat_ints(lists.values)
    arrays, outputs = K2Arcs.levenshtein(splits, values, ins_del_score)
    fsa = Fsa(Arcs.of_arrays(arrays, False), to_torch(outputs))
    is_loop = fsa.arcs.rows[:, 0] == fsa.arcs.rows[:, 1]
    setattr(fsa, _TIE_BREAKER, is_loop * (ins_del_score + 0.5))
    return fsa._shown_on(lists.device)


@on_cpu
def levenshtein_alignment(
    refs: Fsa, hyps: Fsa, hyp_to_ref_map: torch.Tensor, sorted_match_ref: bool = False
) -> Fsa:
    """The best alignment of each hypothesis with its reference. Its score is minus their edit distance.

    Each arc has `ref_labels` and `hyp_labels`, of which one is 0 for an insertion or a deletion.
    """
    hyps = hyps.clone().rename_tensor_attribute_("aux_labels", "hyp_labels")
    alignments = remove_epsilon_self_loops(intersect_device(refs, hyps, hyp_to_ref_map))
    best = shortest_path(alignments, True).rename_tensor_attribute_("aux_labels", "ref_labels")
    best.scores = best.scores - getattr(best, _TIE_BREAKER)
    return best
