"""The k2 layer's operations: their gradients, and the cases that k2 has no answer for."""

import copy
import math
import pickle
from xml.etree import ElementTree

import pytest
import torch

import ctcgraph
from ctcgraph import k2
from k2_calls import content, noise, random_graph, segments

PUSHING = k2.DeterminizeWeightPushingType


def batch_of(fsa):
    return k2.create_fsa_vec([fsa, fsa])


def acceptor(fsa):
    copy = fsa.clone()
    del copy.aux_labels
    return copy


def best_path_of_closure(fsa):
    once_or_twice = k2.compose(k2.closure(fsa), k2.Fsa.from_str("0 1 2\n1 2 1\n1 3 -1\n2 3 -1\n3"))
    return k2.shortest_path(once_or_twice, True)


OPERATIONS = {
    "arc_sort": k2.arc_sort,
    "connect": k2.connect,
    "top_sort": k2.top_sort,
    "invert": k2.invert,
    "clone": k2.Fsa.clone,
    "compose": lambda fsa: k2.compose(fsa, k2.invert(fsa)),
    "intersect": lambda fsa: k2.intersect(fsa, acceptor(fsa)),
    "intersect_device": lambda fsa: k2.intersect_device(
        batch_of(fsa), batch_of(acceptor(fsa)), segments(1, 0)
    ),
    "self_loops": lambda fsa: k2.remove_epsilon_self_loops(k2.add_epsilon_self_loops(fsa)),
    "remove_epsilon": k2.remove_epsilon,
    "invert_lists": lambda fsa: k2.invert(k2.remove_epsilon(fsa)),
    "determinize": k2.determinize,
    "determinize_and_push": lambda fsa: k2.determinize(fsa, PUSHING.kLogWeightPushing),
    "union": lambda fsa: k2.union(batch_of(fsa)),
    "closure": best_path_of_closure,
    "batches": lambda fsa: k2.index_fsa(k2.cat([batch_of(fsa)] * 2), segments(3, 0))[1],
}


def with_scores(scores, lm_scores=None):
    fsa = random_graph(k2, 4)
    fsa.scores, fsa.lm_scores = scores, scores if lm_scores is None else lm_scores
    return fsa


def leaf(seed):
    return noise(seed, random_graph(k2, 4).num_arcs).double().requires_grad_()


@pytest.mark.parametrize("name", OPERATIONS)
def test_gradcheck_passes_through_an_operation(name):
    def results(scores, lm_scores):
        result = OPERATIONS[name](with_scores(scores, lm_scores))
        totals = [result.get_tot_scores(True, log_semiring) for log_semiring in (True, False)]
        assert all(total.isfinite().all() for total in totals)
        return *totals, result.lm_scores

    # Pushed scores are rounded to float32.
    steps = {"eps": 1e-3, "atol": 1e-3} if "push" in name else {}
    assert torch.autograd.gradcheck(results, (leaf(0), leaf(1)), **steps)


@pytest.mark.parametrize("log_semiring", [True, False])
@pytest.mark.parametrize("method", ["get_forward_scores", "get_backward_scores", "get_arc_post"])
def test_gradcheck_passes_through_distances(method, log_semiring):
    def finite_values(scores):
        values = getattr(batch_of(with_scores(scores)), method)(True, log_semiring)
        return values[values.isfinite()]

    assert torch.autograd.gradcheck(finite_values, leaf(0))


@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize("rows", [[[1, 0, 3], [0, 0, 2]], [[1, 1, 2], [1, 0, 3]]])
def test_gradcheck_passes_through_an_intersection_to_the_graph(rows, shared):
    def totals(scores, log_probs):
        first, second = with_scores(scores), with_scores(scores.flip(0))
        graphs = first if shared else k2.create_fsa_vec([first, second])
        dense = k2.DenseFsaVec(log_probs, segments(*rows))
        lattice = k2.intersect_dense(graphs, dense, 8)
        path = k2.shortest_path(lattice, True)
        sums = lattice.get_tot_scores(True, True), lattice.get_tot_scores(True, False)
        assert sums[0].isfinite().all()
        return (
            *sums,
            path.scores,
            path.lm_scores,
            k2.ctc_loss(graphs, dense, delay_penalty=0.1).double(),
        )

    # The loss reads the graph's scores as float32.
    inputs = leaf(0), noise(2, 2, 3, 3).double().requires_grad_()
    assert torch.autograd.gradcheck(totals, inputs, eps=2e-3, atol=2e-3)


def test_an_optimizer_trains_the_scores_in_place():
    fsa = k2.Fsa.from_str("0 1 1 0\n0 1 2 0\n1 2 -1 0\n2").requires_grad_(True)
    dense = k2.DenseFsaVec(torch.zeros(1, 1, 3), segments([0, 0, 1]))
    optimizer = torch.optim.SGD([fsa.scores], lr=1)
    k2.ctc_loss(fsa, dense).backward()
    assert fsa.grad.tolist() == [-0.5, -0.5, -1]
    optimizer.step()
    assert k2.ctc_loss(fsa, dense).item() == pytest.approx(-1.5 - math.log(2))
    for duplicate in (copy.deepcopy(fsa), pickle.loads(pickle.dumps(fsa))):
        assert duplicate.requires_grad and duplicate.scores.tolist() == [0.5, 0.5, 1]
    assert not fsa.requires_grad_(False).scores.requires_grad
    assert k2.to_str(fsa).startswith("0 1 1 0.5\n")


def test_a_graph_with_no_path_has_no_gradient_and_spoils_no_other():
    dead = k2.Fsa.from_str("0 1 1 0\n2 3 -1 0\n3")
    batch = k2.create_fsa_vec([dead, k2.connect(dead), k2.linear_fsa([1])]).requires_grad_(True)
    totals, posteriors = batch.get_tot_scores(False, True), batch.get_arc_post(False, True)
    assert (totals.tolist(), totals.dtype) == ([-math.inf, -math.inf, 0], torch.float32)
    assert posteriors.exp().tolist() == [0, 0, 1, 1]
    (totals.sum() + posteriors.exp().sum()).backward()
    assert batch.grad.tolist() == [0, 0, 1, 1]
    assert [path.num_arcs for path in k2.shortest_path(batch, True)] == [0, 0, 2]


def test_states_need_be_in_no_order_and_a_cycle_has_no_gradient():
    unsorted = k2.Fsa.from_str("0 2 1 1\n1 3 -1 2\n2 1 2 4\n3")
    assert unsorted.get_forward_scores(True, True).tolist() == [0, 5, 1, 7]
    looped = k2.Fsa.from_str(f"0 0 1 {math.log(0.5)}\n0 1 -1 0\n1").requires_grad_(True)
    total = looped.get_tot_scores(True, True)
    assert total.item() == pytest.approx(math.log(2))
    with pytest.raises(ctcgraph.GraphError, match="state 0 lies on a cycle"):
        total.backward()


def test_a_closure_does_not_end_inside_a_loop_at_the_start():
    star = k2.closure(k2.Fsa.from_str("0 0 1\n0 1 2\n1 2 -1\n2"))
    strings = k2.linear_fsa([[], [1, 2, 2], [1], [2, 1]])
    assert k2.intersect(star, strings).get_tot_scores(True, False).exp().tolist() == [1, 1, 0, 0]


def test_determinization_is_repeatable_and_stops_at_its_limit():
    fsa = k2.union(k2.create_fsa_vec([random_graph(k2, seed) for seed in range(20)]))
    assert content(k2.determinize(fsa)) == content(k2.determinize(fsa))
    loops = k2.Fsa.from_str("0 1 1\n0 2 1\n1 1 2 -1\n1 3 3\n2 2 2 -2\n2 3 4\n3 4 -1\n4")
    with pytest.raises(ctcgraph.GraphError, match=r"size limit of 30000700.*disambiguation"):
        k2.determinize(loops)


@pytest.mark.parametrize("name", OPERATIONS)
def test_an_operation_takes_an_empty_graph_and_leaves_its_input_alone(name):
    nothing = k2.compose(random_graph(k2, 4), k2.linear_fst([9], [9]))
    assert (OPERATIONS[name](nothing).get_tot_scores(True, True) == -math.inf).all()
    fsa = k2.connect(with_scores(leaf(0).detach().float()))
    before, result = content(fsa), OPERATIONS[name](fsa)
    result.scores += 1
    result.lm_scores += 1
    assert content(fsa) == before


def test_connect_notices_an_edit_to_a_trimmed_graph():
    fsa = k2.intersect(k2.linear_fsa([1, 2]), k2.linear_fsa([1, 2]))
    assert k2.connect(fsa).num_arcs == 3
    fsa.arcs.values()[0, 1] = 2
    assert k2.connect(fsa).labels.tolist() == [1, -1]


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        (1, 9, "enters no state"),
        (1, -1, "enters no state"),
        (2, -1, "does not end"),
        (2, -3, "out of range"),
    ],
)
def test_arcs_that_were_damaged_in_place_are_refused(column, value, message):
    fsa = k2.linear_fsa([1, 2])
    fsa.arcs.values()[1, column] = value
    with pytest.raises(ValueError, match=f"arc 1, .*{message}"):
        k2.arc_sort(fsa)


def test_bad_indexes_are_refused():
    batch, lists = k2.linear_fsa([[1], [2]]), k2.RaggedTensor([[1], [2, 3]])
    for index in (2, -2):
        with pytest.raises(IndexError, match="2 rows"):
            k2.index_fsa(batch, segments(index))
        with pytest.raises(IndexError):
            k2.index_select(torch.zeros(2), segments(index))
    with pytest.raises(ValueError, match="no graph 2 in a batch of 2"):
        k2.intersect_device(batch, batch, segments(0, 2))
    with pytest.raises(ValueError, match="1 entries for 2 graphs"):
        k2.intersect_device(batch, batch, segments(0))
    with pytest.raises(ValueError, match="order of their rows"):
        lists.index(segments(2, 0), axis=1)
    with pytest.raises(ValueError, match="must rise from 0"):
        k2.ragged.create_ragged_shape2(segments(0, 2, 1))
    with pytest.raises(ValueError, match="same lengths"):
        k2.linear_fst([1], [1, 2])


def test_padding_on_the_left():
    lists = k2.RaggedTensor([[1, 2], [], [3]])
    assert lists.pad("constant", 0, pad_left=True).tolist() == [[1, 2], [0, 0], [0, 3]]
    assert lists.pad("replicate", 0, pad_left=True).tolist() == [[1, 2], [0, 0], [3, 3]]


def test_scores_print_as_c_does():
    scores = torch.tensor([1e-5, 1e-4, 123456.7, 999999.9, -0.0, 0.1, -math.inf, 1234.5678, 1e38])
    fsa = k2.linear_fsa([1] * 8)
    fsa.scores = scores
    printed = [line.split()[-1] for line in k2.to_str(fsa).splitlines()[:-1]]
    assert printed == [f"{score:g}" for score in scores.tolist()]


def five_arcs():
    text = "0 1 1 10 0.1\n0 1 0 11 0.2\n0 2 1 0 0.3\n1 2 2 12 0.4\n2 3 -1 -1 0.5\n3"
    return k2.Fsa.from_str(text, acceptor=False)


def log_total(fsa):
    return k2.create_fsa_vec([fsa]).get_tot_scores(True, log_semiring=True)


def test_scores_that_change_in_place_keep_their_gradient():
    graph, bonus = five_arcs(), torch.zeros(1, requires_grad=True)
    graph.scores[graph.labels == -1] += bonus
    log_total(graph).backward()
    assert bonus.grad.tolist() == pytest.approx([1])

    graph = five_arcs()
    graph.scores.requires_grad_(True)
    log_total(graph.invert_()).backward()
    assert graph.grad[-1].item() == pytest.approx(1)

    detached = graph.detach()
    detached.scores = torch.zeros(5)
    assert graph.scores[0].item() == pytest.approx(0.1) and graph.num_arcs == 5
    assert log_total(detached).exp().item() == pytest.approx(3)

    graphs, bonus = k2.ctc_graph([[1]]), torch.zeros(1, requires_grad=True)
    graphs.scores[graphs.labels >= 0] += bonus
    segments = torch.tensor([[0, 0, 4]], dtype=torch.int32)
    k2.ctc_loss(graphs, k2.DenseFsaVec(torch.zeros(1, 4, 2), segments)).backward()
    assert bonus.grad.tolist() == pytest.approx([-4])


def test_a_last_chain_ends_with_the_minus_one_of_every_attribute():
    graph = five_arcs()
    graph.phones = k2.RaggedTensor([[1], [], [2, 3], [], [7, 8]])
    assert k2.expand_ragged_attributes(graph).aux_labels[-4:].tolist() == [12, 0, 0, -1]


def test_ragged_rows_are_views_and_texts_are_k2s():
    lists = k2.RaggedTensor(s="[[1., -inf] [] [2]]")
    lists[0][0], lists[1:].values[0] = 9, 8
    assert lists.tolist() == [[9, -torch.inf], [], [8]]
    assert str(lists.shape) == "[ [ x x ] [ ] [ x ] ]"
    with pytest.raises(TypeError, match="bool"):
        lists[torch.tensor([True, False, True])]
    with pytest.raises(TypeError, match="float"):
        k2.linear_fsa([1.5, 2])


def test_reverse_turns_paths_with_their_attributes_and_gradients():
    fsa = k2.Fsa.from_str("0 1 1 7 0.5\n0 1 4 6 0\n1 2 2 8 0.25\n2 3 -1 -1 1\n3", acceptor=False)
    fsa.requires_grad_(True)
    turned = k2.create_fsa_vec([k2.reverse(fsa)])
    best = k2.shortest_path(turned, True)
    assert (best.labels.tolist(), best.aux_labels.tolist()) == ([0, 2, 1, -1], [0, 8, 7, -1])
    totals = (one.get_tot_scores(True, True) for one in (turned, k2.create_fsa_vec([fsa])))
    assert torch.allclose(*(torch.autograd.grad(one, fsa.scores)[0] for one in totals))


def test_a_graph_is_drawn_with_its_symbols_and_title(tmp_path):
    fsa = k2.linear_fst([1, 2], [0, 1])
    fsa.labels_sym = k2.SymbolTable.from_str("<eps> 0\n<a> 1\nb&c 2")
    fsa.aux_labels_sym = k2.SymbolTable.from_str("<eps> 0\nWORD 1")
    picture = fsa.draw(tmp_path / "a.svg", title="x < y")
    texts = set(ElementTree.parse(tmp_path / "a.svg").getroot().itertext())
    assert {"<a>:ε", "b&c:WORD", "-1:-1", "x < y"} <= texts
    assert 'label="x < y"' in picture.source and fsa.draw(None)._repr_svg_().startswith("<svg")
    with pytest.raises(ValueError, match=r"\.svg"):
        fsa.draw(tmp_path / "a.png")


def test_a_graph_that_threads_share_is_sorted_with_its_ragged_labels():
    random, arcs, states = torch.Generator().manual_seed(0), 150_000, 20_000
    sources, nexts, labels = torch.randint(states, (3, arcs), generator=random)
    rows = torch.stack([sources.sort().values, nexts, labels % 5, torch.arange(arcs)], 1).tolist()
    rows.append([states - 1, states, -1, 0])
    outputs = [[arc] * (arc % 3) for arc in range(len(rows))]
    fsa = k2.arc_sort(k2.Fsa(torch.tensor(rows).int(), k2.RaggedTensor(outputs)))
    key = [(source, label % 2**32, next) for source, next, label, _ in rows]
    order = sorted(range(len(rows)), key=key.__getitem__)
    assert fsa.arcs.values().tolist() == [rows[arc] for arc in order]
    assert fsa.aux_labels.tolist() == [outputs[arc] for arc in order]


def test_an_edit_of_a_lattice_that_serves_as_a_graph_is_noticed():
    dense = k2.DenseFsaVec(torch.zeros(1, 3, 3), torch.tensor([[0, 0, 3]]))
    graph = k2.intersect_dense(k2.ctc_graph([[1]]), dense, 100)
    first = k2.intersect_dense(graph, dense, 100)
    total = first.get_tot_scores(True, True).item()
    assert total == pytest.approx(math.log(6)) and first.num_arcs > 0
    graph.scores -= 1
    second = k2.intersect_dense(graph, dense, 100)
    assert second.get_tot_scores(True, True).item() == pytest.approx(total - 4)
