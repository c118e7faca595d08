"""What ctcgraph.k2 does that k2 has no answer for: its limits, its errors and its files."""

import copy
import os
import pickle
import subprocess
import sys
import textwrap
import zipfile

import numpy as np
import pytest
import torch

import ctcgraph
from ctcgraph import k2
from k2_calls import PHONES, TEXT, content, noise, ragged_graph, segments, words_of


def whole(log_probs):
    return k2.DenseFsaVec(
        log_probs, segments(*([n, 0, log_probs.shape[1]] for n in range(len(log_probs))))
    )


def best_path(graph, log_probs, beam=20, min_active=30, max_active=10_000, **options):
    lattice = k2.intersect_dense_pruned(
        graph, whole(log_probs), beam, 8, min_active, max_active, **options
    )
    return k2.shortest_path(lattice, use_double_scores=True)


def python(script, *folders):
    path = os.pathsep.join([*map(str, folders), *sys.path])
    command = [sys.executable, "-c", textwrap.dedent(script)]
    subprocess.run(command, check=True, env={**os.environ, "PYTHONPATH": path})


def test_install_answers_every_import_of_a_recipe_beside_a_broken_k2(tmp_path):
    for name in ("k2", "_k2"):
        (tmp_path / f"{name}.py").write_text("raise ImportError('built for another PyTorch')")
    script = f"""
        import importlib.util, torch, ctcgraph.k2
        ctcgraph.k2.install()
        ctcgraph.k2.install()
        import k2, k2.version, k2.ragged

        assert k2 is ctcgraph.k2 and importlib.util.find_spec("k2") and k2.__file__
        v = k2.version
        assert all(isinstance(x, str) for x in (v.__build_type__, v.__git_sha1__, v.__git_date__))
        assert v.__version__.endswith(ctcgraph.__version__) and isinstance(k2.with_cuda, bool)
        hlg = k2.Fsa.from_dict(torch.load({str(PHONES / "HLG.pt")!r}))
        assert isinstance(hlg.aux_labels, k2.ragged.RaggedTensor)
    """
    python(script, tmp_path)


def test_install_refuses_to_replace_an_imported_k2(monkeypatch):
    monkeypatch.setitem(sys.modules, "k2", os)
    with pytest.raises(RuntimeError, match="imported already"):
        k2.install()


@pytest.mark.parametrize(
    ("owner", "name"),
    [
        (k2, "joint_mutual_information_recursion"),
        (k2.ragged, "random_ragged_shape"),
        (k2.linear_fsa([1]), "properties_str"),
        (k2.linear_fsa([1]).arcs, "remove_axis"),
        (k2.RaggedTensor([[1]]), "unsqueeze"),
        (k2.Fsa, "properties_str"),
        (k2.RaggedTensor, "unsqueeze"),
        (k2.RaggedShape, "unsqueeze"),
        (k2.DenseFsaVec, "scores"),
        (k2.SymbolTable, "merge"),
        (k2.intersect_dense(k2.ctc_topo(1), whole(noise(0, 1, 2, 2)), 8), "lm_scores"),
    ],
)
def test_other_names_say_that_they_are_not_offered(owner, name):
    with pytest.raises(AttributeError, match=f"{name} is not offered"):
        getattr(owner, name)


def test_an_intersection_notices_an_edited_graph():
    graph = k2.ctc_graph([[1]])
    lattice = k2.intersect_dense(graph, whole(noise(0, 1, 2, 2)), 8)
    assert lattice.shape == (1, None, None)
    graph.scores += 1
    with pytest.raises(RuntimeError, match="was changed"):
        lattice.get_tot_scores(True, True)
    with pytest.raises(RuntimeError, match="was changed"):
        _ = lattice.scores


def test_a_topology_of_any_size_decodes_and_composes():
    # Its arcs would take 160 GB.
    topology = k2.arc_sort(k2.ctc_topo(99_999).to("cpu"))
    assert topology.shape == (100_001, None)
    assert not hasattr(topology, "lm_scores")
    log_probs = torch.nn.functional.one_hot(torch.tensor([[7, 7, 0, 7, 99_999]])).float()
    assert words_of(k2, best_path(topology, log_probs)) == [[7, 7, 99_999]]
    composed = k2.compose(topology, k2.linear_fsa([7, 7, 99_999]))
    assert k2.ctc_loss(composed, whole(log_probs)).item() == pytest.approx(
        k2.ctc_loss(k2.ctc_graph([[7, 7, 99_999]]), whole(log_probs)).item()
    )


@pytest.mark.parametrize("modified", [False, True])
def test_the_rule_finds_a_best_path_of_the_arcs(modified):
    rule, log_probs = k2.ctc_topo(3, modified), noise(1, 2, 20, 4)
    by_rule = best_path(rule, log_probs)
    by_arcs = best_path(k2.Fsa.from_dict(rule.as_dict()), log_probs)
    assert torch.equal(by_rule.arcs.values(), by_arcs.arcs.values())


@pytest.mark.parametrize("modified", [False, True])
@pytest.mark.parametrize("order", [lambda fsa: fsa, k2.arc_sort])
def test_a_topology_holds_its_tokens_after_its_arcs_were_read(modified, order):
    classes = torch.tensor([[1, 1, 0, 2, 2, 2, 1, 2], [2, 2, 1, 0, 0, 1, 1, 1]])
    log_probs, topology = torch.eye(3)[classes], k2.ctc_topo(2, modified)
    assert words_of(k2, best_path(topology, log_probs)) == [[1, 2, 1, 2], [2, 1, 1]]
    topology.ends = topology.arcs.values()[:, :2].clone()
    paths = best_path(order(topology), log_probs)
    assert words_of(k2, paths) == [[1, 2, 1, 2], [2, 1, 1]]
    for path in paths:
        sources, destinations = path.ends.T.tolist()
        assert [*sources, 3] == [0, *destinations]


def test_a_frame_that_allows_no_class_leaves_no_path():
    log_probs, topology = noise(1, 2, 4, 3), k2.ctc_topo(2)
    log_probs[0, 2] = -torch.inf
    by_arcs = best_path(k2.Fsa.from_dict(k2.ctc_topo(2).as_dict()), log_probs)
    assert [path.num_arcs for path in by_arcs] == [0, 5]
    assert content(best_path(topology, log_probs)) == content(by_arcs)


@pytest.mark.parametrize(
    "change",
    [
        lambda fsa: setattr(fsa, "aux_labels", fsa.labels.clone()),
        lambda fsa: delattr(fsa, "aux_labels"),
        k2.Fsa.invert_,
    ],
)
def test_an_intersection_notices_what_was_replaced_in_its_graph(change):
    graph = ragged_graph(k2)
    lattice = k2.intersect_dense(graph, whole(noise(0, 1, 2, 9)), 8)
    change(graph)
    with pytest.raises(RuntimeError, match="was changed"):
        k2.shortest_path(lattice, True)


def test_lists_may_be_given_in_k2s_other_ways():
    arrays = k2.linear_fsa([np.array([1, 2]), np.array([3])])
    assert content(arrays) == content(k2.linear_fsa([[1, 2], [3]]))
    ragged = k2.RaggedTensor([[1, 2], [], [3]], torch.float64)
    assert ragged.values.dtype == torch.float64
    assert (ragged[1:].tolist(), ragged[3:].tolist()) == ([[], [3]], [])
    assert k2.RaggedTensor("[[1 -2.5][ ]]").tolist() == [[1, -2.5], []]
    with pytest.raises(ValueError, match="not a list of lists"):
        k2.RaggedTensor("[[1 2]")


def test_the_search_keeps_to_its_limits():
    text = "0 1 1 1 0\n0 2 1 2 -5\n1 3 1 0 -9\n2 3 1 0 0\n3 4 -1 -1 0\n4"
    graph, log_probs = k2.Fsa.from_str(text, acceptor=False), torch.zeros(1, 2, 2)
    for limits, word in [((6, 1, 9), 2), ((4, 1, 9), 1), ((4, 2, 9), 2), ((6, 1, 1), 1)]:
        assert words_of(k2, best_path(graph, log_probs, *limits)) == [[word]]


def test_a_path_that_does_not_end_counts_only_if_allowed():
    graph, log_probs = k2.ctc_graph([[1, 2, 1]]), torch.eye(3)[None, 1:]
    assert best_path(graph, log_probs)[0].shape == (0, None)
    assert best_path(graph, log_probs, allow_partial=True).labels.tolist() == [1, 2, -1]


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_edits_in_place_reach_the_next_loss(mode):
    with mode():
        graph, dense = k2.ctc_graph([[1]]), whole(torch.tensor([[[0.0, -1.0, -4.0]]]))
        assert k2.ctc_loss(graph, dense) == 1
        graph.scores[1] = -2
        assert k2.ctc_loss(graph, dense) == 3
        graph.labels[graph.labels == 1] = 2
        assert k2.ctc_loss(graph, dense) == 6
        assert k2.ctc_loss(pickle.loads(pickle.dumps(graph)), dense) == 6


@pytest.mark.parametrize("alias", [lambda scores: scores.data, torch.Tensor.numpy])
def test_edits_that_pytorch_does_not_count_reach_the_next_loss_and_search(alias):
    graph, log_probs = k2.ctc_graph([[1]]), torch.tensor([[[0.0, -1.0]]])
    for score in (-2, -5):
        alias(graph.scores)[1] = score
        lattice = k2.intersect_dense(graph, whole(log_probs), 8)
        assert lattice.get_tot_scores(True, True) == score - 1
        assert lattice.get_tot_scores(True, False) == score - 1


def test_gradcheck_passes_through_segments():
    graphs, rows = k2.ctc_graph([[1, 2], [2]]), segments([1, 1, 3], [1, 0, 2])

    def totals(log_probs):
        lattice = k2.intersect_dense(graphs, k2.DenseFsaVec(log_probs, rows), 8)
        return lattice.get_tot_scores(True, True), lattice.get_tot_scores(True, False)

    assert torch.autograd.gradcheck(totals, noise(2, 2, 4, 3).double().requires_grad_())


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_graphs_can_be_copied(duplicate):
    for fsa in (ragged_graph(k2), k2.ctc_graph([[1], []]), k2.ctc_topo(2)):
        assert content(duplicate(fsa)) == content(fsa)


def test_a_saved_graph_has_the_pickle_that_k2_wrote(tmp_path):
    hlg = k2.load(PHONES / "HLG.pt")
    torch.save(hlg.as_dict(), tmp_path / "HLG.pt")
    assert content(k2.load(tmp_path / "HLG.pt")) == content(hlg)
    ours, theirs = (
        zipfile.ZipFile(folder / "HLG.pt").read("HLG/data.pkl") for folder in (tmp_path, PHONES)
    )
    for part in (b"c_k2.ragged\nRaggedTensor\n", b"row_ids1"):
        assert part in ours
        assert part in theirs
    assert b"ctcgraph" not in ours
    by_torch = torch.load(PHONES / "HLG.pt", weights_only=False)
    assert content(k2.Fsa.from_dict(by_torch)) == content(hlg)


def test_load_runs_no_code(tmp_path):
    class Eager:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({**k2.linear_fsa([1]).as_dict(), "note": Eager()}, tmp_path / "G.pt")
    with pytest.raises(ctcgraph.FormatError, match=r"G\.pt.*mkdir") as caught:
        k2.load(tmp_path / "G.pt")
    assert caught.value.path == str(tmp_path / "G.pt")
    assert not (tmp_path / "ran").exists()


def test_load_refuses_what_is_no_graph(tmp_path):
    torch.save({"model": torch.zeros(2)}, tmp_path / "model.pt")
    torch.save({"arcs": torch.tensor([3, 0, 0], dtype=torch.int32)}, tmp_path / "short.pt")
    (tmp_path / "cut.pt").write_bytes((PHONES / "HLG.pt").read_bytes()[:999])
    (tmp_path / "empty.pt").touch()
    for path in tmp_path.iterdir():
        with pytest.raises(ctcgraph.FormatError, match=path.name):
            k2.load(path)


def test_an_hlg_fst_decodes_as_in_the_package(tmp_path):
    arpa = "\\data\\\nngram 1=5\nngram 2=2\n\\1-grams:\n-1 </s>\n-99 <s> -1\n-1 A -0.5\n"
    arpa += "-1 CAT -0.2\n-1 TO -0.1\n\\2-grams:\n-0.1 <s> A\n-0.2 A CAT\n\\end\\\n"
    (tmp_path / "lm.arpa").write_text(arpa)
    with pytest.warns(ctcgraph.DataWarning, match="left out"):
        built = ctcgraph.hlg(ctcgraph.Vocabulary.read(PHONES), arpa=tmp_path / "lm.arpa")
    built.write(tmp_path / "graph")
    log_probs = noise(6, 3, 40, 18)
    expected = ctcgraph.decode(ctcgraph.Decoder(built), log_probs, prefer_complete=True)

    hlg = k2.load(tmp_path / "graph/HLG.fst")
    hlg.lm_scores = hlg.scores.clone()
    assert (hlg.labels == -2).any()
    for _ in ("as it was read", "rebuilt from its tensors"):
        paths = best_path(hlg, log_probs)
        assert words_of(k2, paths) == [hypothesis.ids for hypothesis in expected]
        for index, hypothesis in enumerate(expected):
            path = paths[index]
            assert path.num_arcs == 41
            found = [path.scores.sum(), path.lm_scores.sum()]
            np.testing.assert_allclose(found, [hypothesis.score, hypothesis.graph_score], 1e-5)
        hlg.scores *= 1
    with pytest.raises(ValueError, match="take no frame"):
        hlg.as_dict()


def test_attributes_are_checked_and_can_be_deleted():
    fsa = k2.Fsa.from_str(TEXT, acceptor=False)
    fsa.labels_sym = table = k2.SymbolTable.from_str("a 1")
    assert k2.invert(fsa).aux_labels_sym is table
    with pytest.raises(ValueError, match="each of 7 arcs"):
        fsa.lm_scores = torch.zeros(3)
    with pytest.raises(ValueError, match="label -1"):
        fsa.labels = torch.zeros_like(fsa.labels)
    del fsa.aux_labels
    assert not hasattr(fsa, "aux_labels")


def test_empty_graphs_and_batches_go_through_every_operation():
    nothing = k2.compose(k2.ctc_graph([[1]]), k2.linear_fsa([2]))
    for fsa in (nothing, nothing[0], k2.ctc_graph([])):
        result = k2.Fsa.from_dict(k2.invert(k2.connect(k2.arc_sort(fsa))).as_dict())
        assert (result.shape, result.num_arcs) == (fsa.shape, 0)
    assert k2.ctc_loss(nothing, whole(noise(0, 1, 2, 3))) == torch.inf
    assert words_of(k2, best_path(nothing, noise(0, 1, 2, 3))) == [[]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0 1 2 3 0.5\n1", "line 1.*acceptor"),
        ("0 1 x\n1", "line 1"),
        ("0 1 99999999999\n2", "line 1"),
        ("0 1 -1\n1\n1", "line 3"),
        ("0 1 -1", "names the last state"),
        ("1 2 -1\n0 1 5\n2", "arc 1.*order"),
        ("0 1 5\n1", "arc 0.*label -1"),
        ("0 7 5\n2", "arc 0.*no state"),
    ],
)
def test_a_bad_text_is_refused(text, message):
    with pytest.raises(ValueError, match=message):
        k2.Fsa.from_str(text)


@pytest.mark.parametrize("end", ["\r\n", "\r", " \n\n"])
def test_a_text_may_have_any_line_ends_and_a_byte_order_mark(end):
    fsa = k2.Fsa.from_str(f"\ufeff0 1 7 0.5{end}1 2 -1{end}2{end}")
    assert k2.to_str(fsa) == "0 1 7 0.5\n1 2 -1 0\n2\n"
    assert k2.SymbolTable.from_str(f"\ufeffa 0{end}b 1{end}").symbols == ["a", "b"]


def test_no_label_is_negative():
    for make in (k2.linear_fsa, k2.ctc_graph):
        for label in (-1, -2):
            with pytest.raises(ValueError, match=str(label)):
                make([[1, label]])


def test_bad_segments_and_counts_are_refused():
    log_probs = noise(0, 2, 5, 3)
    for row in ([2, 0, 1], [0, 5, 1], [0, 0, 7], [0, -1, 2]):
        with pytest.raises(ValueError, match="segment 0"):
            k2.DenseFsaVec(log_probs, segments(row), allow_truncate=1)
    with pytest.raises(ValueError, match="3 graphs for 2 segments"):
        k2.ctc_loss(k2.ctc_graph([[1]] * 3), whole(log_probs))
    with pytest.raises(ValueError, match="needs target_lengths"):
        k2.ctc_loss(k2.ctc_graph([[1]] * 2), whole(log_probs), reduction="mean")
    with pytest.raises(ValueError, match="not ragged"):
        k2.ctc_loss(ragged_graph(k2), whole(log_probs), delay_penalty=0.1)
    for graph in (k2.ctc_topo(3), k2.ctc_graph([[3]])):
        with pytest.raises(ValueError, match="3 classes"):
            best_path(graph, log_probs)


@pytest.mark.parametrize("mode", [torch.enable_grad, torch.inference_mode])
def test_scores_that_change_after_they_were_given_never_change_the_loss(mode):
    with mode():
        scores, graph = torch.randn(1, 9, 5).log_softmax(2), k2.ctc_graph([[1, 2]])
        dense = k2.DenseFsaVec(scores, torch.tensor([[0, 0, 9]]))
        before = k2.ctc_loss(graph, dense)
        scores[..., 0] -= 2
        if mode is torch.inference_mode:
            assert k2.ctc_loss(graph, dense) == before
        else:
            with pytest.raises(RuntimeError, match="changed in place"):
                k2.ctc_loss(graph, dense)


@pytest.mark.parametrize("edit", [lambda s: s.data.add_(1), lambda s: s.numpy().fill(2)])
def test_a_graph_that_changes_unseen_after_an_intersection_is_an_error(edit):
    graph = k2.create_fsa_vec([k2.Fsa.from_str("0 1 1 0.5\n1 2 -1 0\n2")])
    dense = k2.DenseFsaVec(torch.zeros(1, 1, 2), torch.tensor([[0, 0, 1]]))
    lattice = k2.intersect_dense(graph, dense, 8)
    edit(graph.scores)
    with pytest.raises(RuntimeError, match="changed after"):
        lattice.get_tot_scores(True, True)
