"""The operations of `Fsa` and `FsaVec`. The library's own tests check what they compute."""

import math

import numpy as np
import pytest

import ctcgraph
from ctcgraph import EPSILON, Fsa, FsaVec

NO = -math.inf
# It reads `1 2` in two ways, of which one has an ε arc. State 4 is a dead end.
GRAPH = Fsa(
    [NO, NO, NO, 0.0, NO],
    sources=[0, 0, 0, 1, 2],
    destinations=[4, 2, 1, 2, 3],
    inputs=[3, 1, 1, EPSILON, 2],
    scores=[0, -1, -2, -0.5, -0.25],
)
OTHER = Fsa.linear([1, 2])
BATCH = FsaVec([OTHER, GRAPH])
SINGLE = [
    lambda x, **k: x.connect(**k),
    lambda x, **k: x.arc_sort("output", **k),
    lambda x, **k: x.top_sort(**k),
    lambda x, **k: x.invert(**k),
    lambda x, **k: x.project("output", **k),
    lambda x, **k: x.closure(**k),
    lambda x, **k: x.add_epsilon_self_loops(**k),
    lambda x, **k: x.remove_epsilon_self_loops(**k),
    lambda x, **k: x.shortest_path(**k),
    lambda x, **k: x.prune(1.0, **k),
]


def scores_of(batch, positions=slice(None)):
    """With a 0 at the position -1."""
    return np.append(batch.to_arrays()["scores"], 0)[positions]


@pytest.mark.parametrize("operation", SINGLE)
def test_a_batch_gives_each_graphs_result_and_a_map_through_the_batch(operation):
    result, arc_map = operation(BATCH, arc_map=True)
    assert list(result) == [operation(OTHER), operation(GRAPH)]
    np.testing.assert_equal(scores_of(BATCH, arc_map), scores_of(result)[:-1])


def test_epsilon_removal_and_determinization_give_lists():
    result, ((starts, positions), _) = BATCH.remove_epsilon(arc_map=True)
    np.testing.assert_equal(
        np.add.reduceat(scores_of(BATCH, positions), starts[:-1]), scores_of(result)[:-1]
    )
    best, (starts, positions) = result[1].determinize(arc_map=True)
    assert (best.inputs.tolist(), best.total_score()) == ([1, 2], -1.25)
    assert positions[: starts[1]].tolist() == [0, 1]
    summed = GRAPH.remove_epsilon("log").determinize("log")
    assert summed.total_score() == pytest.approx(np.logaddexp(-1.25, -2.75))
    with pytest.raises(ctcgraph.GraphError, match="size limit of 2"):
        GRAPH.determinize(size_limit=2)


def test_products_pair_up_batches():
    assert isinstance(GRAPH.compose(OTHER), Fsa)
    assert GRAPH.compose(BATCH) == FsaVec([GRAPH.compose(OTHER), GRAPH.compose(GRAPH)])
    result, (left, right) = BATCH.intersect(BATCH, indices=[1, 0], arc_map=True)
    assert result == FsaVec([OTHER.intersect(GRAPH), GRAPH.intersect(OTHER)])
    np.testing.assert_equal(
        scores_of(BATCH, left) + scores_of(BATCH, right), scores_of(result)[:-1]
    )
    assert (result.num_arcs, BATCH.compose(OTHER, epsilon_filter=False).num_arcs) == (8, 4)
    with pytest.raises(ValueError, match=r"batch of 2 .* one of 3"):
        BATCH.compose(FsaVec([OTHER] * 3))
    with pytest.raises(ValueError, match="1 indices for 2 graphs"):
        BATCH.compose(BATCH, indices=[0])
    with pytest.raises(TypeError, match="list is not an Fsa"):
        GRAPH.compose([OTHER])


def test_union_and_concatenation_give_one_graph():
    assert BATCH.union() == OTHER.union(GRAPH)
    joined, arc_map = OTHER.concatenate(GRAPH, arc_map=True)
    assert (joined, arc_map.tolist()) == (BATCH.concatenate(), [0, 1, -1, 2, 3, 4, 5, 6])
    assert joined.shortest_path().inputs.tolist() == [1, 2, EPSILON, 1, 2]


def test_sums_over_paths():
    total = np.logaddexp(-1.25, -2.75)
    np.testing.assert_allclose(BATCH.total_score("log"), [0, total])
    assert GRAPH.shortest_distance().tolist() == [0, -2, -1, -1.25, 0]
    assert BATCH.shortest_distance(backward=True).tolist() == [0, 0, 0, -1.25, -0.75, -0.25, 0, NO]
    direct = math.exp(-1.25 - total)
    np.testing.assert_allclose(
        np.exp(GRAPH.arc_posteriors()), [0, direct, 1 - direct, 1 - direct, 1]
    )
    with pytest.raises(ValueError, match="not one of tropical, log"):
        GRAPH.total_score("real")


def test_a_map_of_paths_covers_the_final_scores():
    graph = ctcgraph.Fsa([-np.inf, 0], [0], [1], [ctcgraph.EPSILON], scores=[-2])
    _, (of_arcs, of_states) = graph.remove_epsilon(arc_map=True)
    assert [part.tolist() for part in (*of_arcs, *of_states)] == [[0], [], [0, 1], [0]]

    graph = ctcgraph.Fsa([-np.inf, 0, 0], [0, 0], [1, 2], [1, 1], scores=[-2, -1])
    for pushing, score in [(None, 0), ("tropical", -1)]:
        found, (_, (_, delayed)) = graph.determinize_best_paths(pushing, arc_map=True)
        assert (found.total_score(), delayed.tolist()) == (-1, [1])
        assert found.shortest_distance().tolist() == [0, score]


def test_a_cycle_of_rounded_scores_is_not_positive():
    cycle = ctcgraph.Fsa([0, 0, 0], [0, 1, 2], [1, 2, 0], [1] * 3, scores=[-0.1, -0.2, 0.3])
    assert cycle.total_score() == 0
    with pytest.raises(ctcgraph.GraphError, match="converge"):
        ctcgraph.ctc_topo(500).arc_posteriors()
