"""ctcgraph.k2 against what k2 1.23.4 returned."""

import json

import numpy as np
import pytest
import torch

from ctcgraph import k2
from k2_calls import CALLS, record, segments
from k2_lattice_calls import CALLS as LATTICE_CALLS
from k2_operation_calls import CALLS as OPERATION_CALLS
from k2_transducer_calls import CALLS as TRANSDUCER_CALLS


def recorded(fixtures, name):
    return json.loads((fixtures / "k2" / name).read_text(encoding="utf-8"))


def assert_close(found, expected, where="result"):
    if isinstance(expected, (dict, list)):
        assert len(found) == len(expected), where
        for key in expected if isinstance(expected, dict) else range(len(expected)):
            assert_close(found[key], expected[key], f"{where}[{key!r}]")
    elif isinstance(expected, float):
        assert found == pytest.approx(expected, rel=1e-5, abs=1e-4), where
    else:
        assert found == expected, where


def arcs_of(fsa):
    return torch.column_stack([fsa.arcs.values()[:, :3], fsa.aux_labels]).tolist()


@pytest.mark.parametrize("name", CALLS)
def test_a_call_gives_what_k2_gave(fixtures, name):
    assert_close(record(CALLS[name], k2), recorded(fixtures, "calls.json")[name])


@pytest.mark.parametrize("name", OPERATION_CALLS)
def test_an_operation_gives_what_k2_gave(fixtures, name):
    assert_close(record(OPERATION_CALLS[name], k2), recorded(fixtures, "operations.json")[name])


@pytest.mark.parametrize("name", LATTICE_CALLS)
def test_a_lattice_gives_what_k2_gave(fixtures, name):
    assert_close(record(LATTICE_CALLS[name], k2), recorded(fixtures, "lattices.json")[name])


@pytest.mark.parametrize("name", TRANSDUCER_CALLS)
def test_a_transducer_call_gives_what_k2_gave(fixtures, name):
    assert_close(record(TRANSDUCER_CALLS[name], k2), recorded(fixtures, "transducer.json")[name])


def test_ctc_graphs_are_equal_arc_for_arc(fixtures):
    for case in recorded(fixtures, "ctc_graph.json"):
        fsa = k2.ctc_graph(case["ids"], case["modified"])
        assert fsa.shape == (len(case["ids"]), None, None)
        assert arcs_of(fsa) == case["arcs"]
        assert fsa.arcs.shape().row_splits(1).tolist() == case["row_splits1"]
        assert fsa.arcs.shape().row_splits(2).tolist() == case["row_splits2"]
        assert not fsa.scores.any()


def test_topologies_are_equal_arc_for_arc(fixtures):
    for case in recorded(fixtures, "ctc_topo.json"):
        assert arcs_of(k2.ctc_topo(case["max_token"], case["modified"])) == case["arcs"]


@pytest.mark.parametrize(("name", "openfst"), [("122.k2.txt", False), ("122.k2_openfst.txt", True)])
def test_texts_are_equal_and_read_back(fixtures, name, openfst):
    text, fsa = (fixtures / "k2" / name).read_text(), k2.ctc_graph([[1, 2, 2]])[0]
    assert k2.to_str(fsa, openfst) == text
    assert arcs_of(k2.Fsa.from_str(text, acceptor=False, openfst=openfst)) == arcs_of(fsa)


def test_a_stored_batch_is_equal_and_loads(fixtures):
    path, fsa = fixtures / "k2/as_dict_vec.pt", k2.ctc_graph([[1, 2, 2], [3]])
    stored = torch.load(path)
    for graph in (fsa, k2.load(path), k2.Fsa.from_dict(stored)):
        assert graph.shape == (2, None, None)
        assert graph.as_dict().keys() == {"arcs", "aux_labels"}
        for name, value in graph.as_dict().items():
            torch.testing.assert_close(value, stored[name])


@pytest.mark.parametrize("name", ["char/L", "char/L_disambig", "phone/L", "phone/L_disambig"])
def test_a_stored_lexicon_prints_as_in_k2(fixtures, name):
    text = (fixtures / f"k2/lang_{name}.k2.txt").read_text()
    assert k2.to_str(k2.load(fixtures / f"k2/lang_{name}.pt")) == text


@pytest.mark.parametrize("through_arcs", [False, True])
def test_losses_and_gradients_are_equal(fixtures, through_arcs):
    for case in recorded(fixtures, "ctc_loss.json"):
        log_probs = torch.tensor(np.load(fixtures / "k2/ctc_loss.npy"), requires_grad=True)
        fsa = k2.ctc_graph([case["ids"]], case["modified"])
        fsa = k2.Fsa.from_dict(fsa.as_dict()) if through_arcs else fsa
        dense = k2.DenseFsaVec(log_probs, segments([case["row"], 0, case["frames"]]))
        loss = k2.ctc_loss(fsa, dense)
        loss.backward()
        expected = torch.zeros_like(log_probs)
        if case["loss"] is not None:
            expected[case["row"], : case["frames"]] = torch.tensor(case["gradient"])
        assert loss.dtype == torch.float32
        assert loss.item() == pytest.approx(np.inf if case["loss"] is None else case["loss"])
        torch.testing.assert_close(log_probs.grad, expected)
