"""When the k2 layer builds a lattice, and what that changes."""

import pickle

import pytest
import torch

import ctcgraph
from ctcgraph import k2
from k2_calls import noise, segments


def intersect(beam=1.0, log_probs=None, **options):
    log_probs = noise(0, 1, 12, 4) if log_probs is None else log_probs
    dense = k2.DenseFsaVec(log_probs, segments([0, 0, 12]))
    return k2.intersect_dense(k2.ctc_graph([[1, 2, 3]]), dense, beam, **options)


def total(fsa):
    return fsa.get_tot_scores(True, True)


def test_totals_stay_exact_until_the_scores_change():
    log_probs = noise(0, 1, 12, 4).requires_grad_()
    exact = -torch.nn.functional.ctc_loss(
        log_probs[0], segments(1, 2, 3), [12], [3], reduction="sum"
    )
    lattice = intersect(log_probs=log_probs)
    assert not hasattr(lattice, "lm_scores")
    unread = total(lattice)
    assert lattice._arcs is None
    lattice.lm_scores = torch.zeros(lattice.num_arcs)
    assert total(lattice).item() == unread.item() == pytest.approx(exact.item())
    gradients = (torch.autograd.grad(each, log_probs)[0] for each in (unread, total(lattice)))
    assert torch.equal(*gradients)

    pruned = total(lattice.clone()).item()
    assert pruned < exact.item() - 0.01
    assert total(k2.connect(lattice)).item() == pruned
    lattice.scores = lattice.scores
    assert total(lattice).item() == pruned
    edited = intersect()
    edited.scores[edited.labels == -1] += 1
    assert total(edited).item() == pytest.approx(pruned + 1)


def test_gradients_follow_the_mode_of_the_intersection():
    log_probs = noise(0, 1, 12, 4).requires_grad_()
    tracked = intersect(log_probs=log_probs)
    with torch.no_grad():
        untracked, scores = intersect(log_probs=log_probs), tracked.scores
    assert scores.requires_grad and not untracked.scores.requires_grad


@pytest.mark.parametrize("is_read", [False, True])
def test_a_lattice_pickles(is_read):
    lattice = intersect(frame_idx_name="frame")
    if is_read:
        lattice.scores *= 2
    copy = pickle.loads(pickle.dumps(lattice))
    assert str(copy) == str(lattice) and torch.equal(copy.frame, lattice.frame)


def test_partial_paths_end_in_arcs_of_their_own():
    graph, log_probs = k2.ctc_graph([[1, 2, 3, 1]]), noise(0, 1, 2, 4)
    dense = k2.DenseFsaVec(log_probs, segments([0, 0, 2]))
    assert k2.intersect_dense_pruned(graph, dense, 50, 50, 0, 99).num_arcs == 0
    lattice = k2.intersect_dense_pruned(graph, dense, 50, 50, 0, 99, allow_partial=True)
    unread = k2.shortest_path(lattice, True)
    starts = (0, 0), (0, 1), (1, 0), (1, 1), (1, 2)
    scores = torch.stack([log_probs[0, 0, a] + log_probs[0, 1, b] for a, b in starts])
    assert total(lattice.clone()).item() == pytest.approx(scores.logsumexp(0).item())
    assert str(k2.shortest_path(lattice, True)) == str(unread)


def test_the_total_of_partial_paths_is_their_lattices():
    dense = k2.DenseFsaVec(noise(0, 1, 3, 4), segments([0, 0, 3]))
    graph = k2.ctc_graph([[1, 2, 3, 1]])
    lattice = k2.intersect_dense_pruned(graph, dense, 20, 20, 30, 1000, allow_partial=True)
    assert total(lattice) == total(lattice.clone()) > lattice.get_tot_scores(True, False)


@pytest.mark.parametrize("operand", ["scores", "graph"])
def test_a_built_lattice_outlives_a_change_to_its_operands(operand):
    log_probs, graph = noise(0, 1, 12, 4), k2.ctc_graph([[1, 2, 3]])
    lattice = k2.intersect_dense(graph, k2.DenseFsaVec(log_probs, segments([0, 0, 12])), 1.0)
    expected = total(lattice.clone())
    (log_probs if operand == "scores" else graph.scores).add_(1)
    assert total(lattice) == expected


def test_too_many_arcs_narrow_the_beam():
    lattice = intersect(beam=100, max_arcs=30)
    with pytest.warns(ctcgraph.DataWarning, match="utterance 0: .* more than 30 arcs"):
        assert 13 < lattice.num_arcs < 35
    assert lattice.clone().get_tot_scores(True, False) == intersect().get_tot_scores(True, False)


def test_a_held_token_of_a_modified_topology_is_one_token():
    log_probs = torch.eye(3)[[1, 1, 1, 0, 2, 2, 1]][None] * 9
    lattice = k2.get_lattice(log_probs, torch.tensor([7]), k2.ctc_topo(2, modified=True))
    for each in lattice, lattice.clone():
        assert k2.get_aux_labels(k2.one_best_decoding(each)) == [[1, 2, 1]]


def test_arcs_that_take_no_frame_are_joined_to_the_next(phones, tmp_path):
    graph = ctcgraph.hlg(phones.vocabulary)
    graph.write(tmp_path)
    hlg = k2.load(tmp_path / "HLG.fst")
    assert hlg.labels.min() == -2
    hlg.lm_scores = hlg.scores.clone()
    log_probs = torch.tensor(phones.scores[:1, :12])
    lattice = k2.get_lattice(log_probs, torch.tensor([12]), hlg)
    assert lattice.labels.min() == -1
    path = k2.invert(k2.shortest_path(k2.invert(lattice), True))
    (expected,) = ctcgraph.decode(ctcgraph.Decoder(graph), log_probs, prefer_complete=True)
    assert path.scores.sum().item() == pytest.approx(expected.score)
    assert path.lm_scores.sum().item() == pytest.approx(expected.graph_score)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: k2.random_paths(intersect(), True, 0), "num_paths"),
        (lambda: k2.random_paths(k2.ctc_graph([[1]]), True, 1), "cycle"),
        (lambda: k2.prune_on_arc_post(intersect(), 1.5, True), "threshold_prob"),
        (lambda: k2.levenshtein_graph([[1, 0]]), "above 0"),
        (lambda: k2.get_lattice(noise(0, 2, 3, 4), torch.tensor([3]), k2.ctc_topo(3)), "length"),
        (lambda: intersect(beam=-1).arcs, "lattice beam"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize(
    "limits", [(20, 2.5, 0, 99), (1.5, 9, 0, 99), (0.1, 3, 3, 99), (20, 3, 0, 2)]
)
def test_the_lattice_of_a_topology_is_that_of_its_arcs(limits):
    log_probs = noise(1, 2, 9, 6).requires_grad_()
    dense = k2.DenseFsaVec(log_probs, segments([1, 0, 9], [0, 2, 5]))
    rule, explicit = k2.ctc_topo(4), k2.ctc_topo(4).clone()
    ours, theirs = (k2.intersect_dense_pruned(graph, dense, *limits) for graph in (rule, explicit))
    assert torch.allclose(total(ours), total(theirs))
    assert torch.allclose(
        *(torch.autograd.grad(total(one).sum(), log_probs)[0] for one in (ours, theirs)), atol=1e-5
    )
    best = [k2.shortest_path(one.clone(), True) for one in (ours, theirs)]
    assert k2.get_aux_labels(best[0]) == k2.get_aux_labels(best[1])
    if limits[0] == 20 and limits[3] == 99:
        arcs = [
            sorted(zip(one.labels.tolist(), one.aux_labels.tolist(), one.scores.tolist()))
            for one in (ours, theirs)
        ]
        assert arcs[0] == arcs[1] and torch.allclose(total(ours.clone()), total(theirs.clone()))
    assert rule._arcs is None


def test_the_lattice_of_a_topology_keeps_to_its_limit():
    dense = k2.DenseFsaVec(noise(0, 1, 12, 40), segments([0, 0, 12]))
    with pytest.warns(ctcgraph.DataWarning, match="narrowed"):
        assert 13 < k2.intersect_dense(k2.ctc_topo(39), dense, 20, max_arcs=200).num_arcs < 220
