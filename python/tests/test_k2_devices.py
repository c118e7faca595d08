"""Graphs and ragged tensors on a GPU give what they give on the CPU, and edits there count."""

import copy
import math
import pickle

import pytest
import torch

from ctcgraph import k2

TEXT = "0 1 1 3 -0.5\n0 1 0 0 -1\n0 2 2 4 -0.25\n1 1 0 0 -2\n1 2 3 0 -1\n2 3 -1 -1 -0.125\n3"
SEGMENTS = torch.tensor([[1, 0, 5], [0, 1, 3]], dtype=torch.int32)


def transducer(device):
    fsa = k2.Fsa.from_str(TEXT, acceptor=False)
    fsa.lm_scores, fsa.name = fsa.scores / 2, "it"
    fsa.words = k2.RaggedTensor([[5], [], [6, 7], [], [8], []])
    return fsa.to(device)


def plain(value, device):
    """As lists, after a check of its device."""
    if isinstance(value, (tuple, list)):
        return [plain(each, device) for each in value]
    if isinstance(value, k2.Fsa):
        assert value.device == value.arcs.row_splits(1).device == device
        named = dict(value.named_tensor_attr())
        arcs = plain([value.arcs.values()[:, :3], *named.values()], device)
        return [value.shape, arcs, list(named), dict(value.named_non_tensor_attr())]
    if isinstance(value, (torch.Tensor, k2.RaggedTensor)):
        assert value.device == device
        is_rounded = isinstance(value, torch.Tensor) and value.is_floating_point()
        return (value.detach().cpu().double().round(decimals=4) if is_rounded else value).tolist()
    return value


def batch(fsa):
    return k2.create_fsa_vec([fsa, fsa])


def indexes(fsa, *values):
    return torch.tensor(values, dtype=torch.int32, device=fsa.device)


def dense(fsa):
    scores = torch.randn(2, 5, 4, generator=torch.Generator().manual_seed(0))
    return k2.DenseFsaVec(scores.to(fsa.device), SEGMENTS)


def lattice(fsa):
    return k2.intersect_dense_pruned(fsa, dense(fsa), 20, 8, 1, 99, "among", "frame")


def fast_beam_search(fsa):
    streams = k2.RnntDecodingStreams(
        [k2.RnntDecodingStream(fsa)], k2.RnntDecodingConfig(4, 1, 9, 9, 9)
    )
    for _ in range(3):
        shape, contexts = streams.get_contexts()
        streams.advance(-torch.arange(4.0, device=fsa.device).expand(len(contexts), 4))
    return streams.format_output([3], True), shape.row_ids(1), contexts


CALLS = {
    "unary": lambda f: [
        op(f) for op in (k2.connect, k2.top_sort, k2.invert, k2.closure, k2.remove_epsilon)
    ],
    "arc maps": lambda f: [
        k2.arc_sort(f, True),
        k2.add_epsilon_self_loops(fsa=f, ret_arc_map=True),
    ],
    "determinize": lambda f: k2.determinize(k2.remove_epsilon_self_loops(f)),
    "expand": lambda f: k2.expand_ragged_attributes(f),
    "compose": lambda f: k2.compose(k2.ctc_topo(3, device=f.device), f, False, "inner"),
    "intersect": lambda f: k2.intersect_device(
        batch(f), k2.linear_fsa([[2], [1, 3]], f.device), indexes(f, 1, 0), ret_arc_maps=True
    ),
    "batches": lambda f: [
        k2.cat([batch(f), k2.create_fsa_vec([f])]),
        batch(f)[1],
        k2.union(batch(f)),
    ],
    "index": lambda f: [
        k2.index_fsa(each, indexes(f, 0, -1, 0)) for each in (batch(f), k2.create_fsa_vec([f]))
    ],
    "copies": lambda f: [
        f.clone(),
        f.detach(),
        copy.deepcopy(f),
        k2.Fsa.from_dict(f.as_dict()),
        f.to("cpu").to(f.device),
    ],
    "text": lambda f: [str(f), k2.to_str(f, openfst=True), f.num_arcs, hasattr(f, "other")],
    "sums": lambda f: [
        k2.remove_epsilon(batch(f)).get_arc_post(True, True),
        batch(f).get_tot_scores(False, False),
    ],
    "totals": lambda f: [lattice(f).get_tot_scores(True, log) for log in (True, False)],
    "empty graph": lambda f: k2.intersect_dense(
        k2.index_fsa(k2.create_fsa_vec([f]), indexes(f, -1, 0)), dense(f), 8
    ).get_tot_scores(True, True),
    "lattice": lambda f: [lattice(f), k2.shortest_path(lattice(f), True), k2.connect(lattice(f))],
    "greedy": lambda f: k2.shortest_path(lattice(k2.ctc_topo(3, device=f.device)), True),
    "paths": lambda f: [
        k2.random_paths(lattice(f), True, 2),
        k2.get_aux_labels(k2.one_best_decoding(lattice(f))),
    ],
    "levenshtein": lambda f: k2.levenshtein_alignment(
        *(k2.levenshtein_graph(x, device=f.device) for x in ([[1, 2]], [[2]])), indexes(f, 0)
    ),
    "fast beam search": fast_beam_search,
    "ragged": lambda f: [
        f.words.remove_values_leq(5),
        f.words[1:4],
        f.words[indexes(f, 2, 0)],
        f.words.sum(),
        f.words.max(),
        f.words.argmax(),
        f.words.unique(True, True),
        f.words.pad("replicate", 0),
        k2.ragged.index_and_sum(f.scores, k2.RaggedTensor([[0, 1], [-1]])),
    ],
}


@pytest.mark.parametrize("was_read", [False, True])
@pytest.mark.parametrize("name", CALLS)
def test_each_call_gives_the_cpus_result_on_the_graphs_device(gpu, name, was_read):
    fsa, cpu = transducer(gpu), torch.device("cpu")
    if was_read:
        assert fsa.labels.device == gpu
    assert plain(CALLS[name](fsa), gpu) == plain(CALLS[name](transducer(cpu)), cpu)


EDITS = {
    "in place": lambda fsa, held: held.mul_(2),
    "through data": lambda fsa, held: fsa.scores.data.mul_(2),
    "assigned": lambda fsa, held: setattr(fsa, "scores", held * 2),
    "through the data of a held tensor": lambda fsa, held: held.data.mul_(2),
    "attribute": lambda fsa, held: fsa.lm_scores.data.zero_(),
    "deleted": lambda fsa, held: delattr(fsa, "words"),
    "renamed": lambda fsa, held: setattr(fsa, "name", "other"),
    "inverted": lambda fsa, held: fsa.invert_(),
}


@pytest.mark.parametrize("edit", EDITS)
def test_an_edit_on_the_device_reaches_the_next_operation_and_no_earlier_copy(gpu, edit):
    results = []
    for device in torch.device("cpu"), gpu:
        fsa = transducer(device)
        held, copies = fsa.scores, k2.create_fsa_vec([fsa])
        before = plain(k2.connect(fsa), device)
        EDITS[edit](fsa, held)
        after = plain(k2.connect(fsa), device)
        assert before != after and plain(k2.connect(copies[0]), device) == before
        results.append(after)
    assert results[0] == results[1]


HOLDS = {
    "data": lambda fsa: (fsa.scores.data, lambda held: held),
    "attribute": lambda fsa: (fsa.lm_scores, lambda held: held.data),
    "ragged": lambda fsa: (fsa.words, lambda held: held.values.data),
    "arcs": lambda fsa: (fsa.arcs, lambda held: held.scores.data),
}


@pytest.mark.parametrize("hold", HOLDS)
def test_an_edit_through_anything_that_was_kept_is_seen(gpu, hold):
    results = []
    for device in torch.device("cpu"), gpu:
        fsa = transducer(device)
        held, reach = HOLDS[hold](fsa)
        before = plain(k2.connect(fsa), device)
        reach(held).mul_(2)
        results.append(plain(k2.connect(fsa), device))
        assert results[-1] != before
    assert results[0] == results[1]


@pytest.mark.parametrize("name", CALLS)
def test_each_call_works_when_the_gpu_is_the_default_device(gpu, name):
    fsa, expected = transducer(gpu), plain(CALLS[name](transducer(gpu)), gpu)
    with gpu:
        found = CALLS[name](fsa)
    assert plain(found, gpu) == expected


def test_a_moved_graph_is_a_copy_and_pickles(gpu):
    original = transducer("cpu")
    moved, expected = original.to(gpu), plain(original, original.device)
    original.scores += 1
    original.lm_scores.zero_()
    assert plain(pickle.loads(pickle.dumps(moved)), gpu) == plain(moved, gpu) == expected


def test_gradients_reach_scores_on_the_device(gpu):
    gradients = []
    for device in "cpu", gpu:
        fsa = transducer(device).requires_grad_(True)
        for _ in range(2):
            sorted_graph = k2.arc_sort(batch(fsa))
            with torch.no_grad():
                assert sorted_graph.scores.requires_grad
            totals = k2.intersect_dense(sorted_graph, dense(fsa), 8).get_tot_scores(True, True)
            (totals.sum() + k2.shortest_path(sorted_graph, True).scores.sum()).backward()
            fsa.scores.data -= fsa.grad
        gradients.append(fsa.grad.cpu())
    torch.testing.assert_close(*gradients)
    assert gradients[0].any()


def test_a_bad_index_is_an_error(stand_in, gpu):
    fsa = transducer(gpu)
    graphs = k2.index_fsa(k2.create_fsa_vec([fsa]), indexes(fsa, 0, 1))
    with pytest.raises(IndexError, match="from 0 to 1"):
        _ = graphs.labels
    # A real GPU would report this one later, and end the process.
    with pytest.raises(RuntimeError, match="out of bounds"):
        k2.intersect_dense(graphs, dense(fsa), 8).get_tot_scores(True, True)
    with pytest.raises(IndexError, match="beyond the 6 values"):
        k2.index_select(fsa.scores, torch.tensor([6, -1]), -math.inf)
