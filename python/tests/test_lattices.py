"""Lattices from Python, on a real model's scores."""

import math
import pickle
from xml.etree import ElementTree

import numpy as np
import pytest

import ctcgraph


@pytest.fixture(scope="module")
def decoder(wav2vec2, speech):
    words = {word for text in speech.texts for word in text.split()}
    return ctcgraph.Decoder(ctcgraph.hlg(wav2vec2, words=sorted(words)))


@pytest.fixture(scope="module")
def scores(speech):
    return speech.scores[1, : speech.lengths[1]] / 3


def test_the_arrays_describe_the_arcs(decoder, scores):
    (lattice,) = ctcgraph.lattices(decoder, scores, lattice_beam=5)
    fsa, reads = lattice.fsa, lattice.fsa.inputs != ctcgraph.EPSILON
    assert (lattice.num_frames, lattice.beam, lattice.partial) == (len(scores), 5, False)
    assert (decoder.graph.outputs[lattice.graph_arcs] == fsa.outputs).all()
    assert (scores[lattice.frames[reads], fsa.inputs[reads]] == lattice.am_scores[reads]).all()
    assert (lattice.am_scores + lattice.graph_scores == fsa.scores).all()
    assert lattice.best_path().score == pytest.approx(ctcgraph.decode(decoder, scores)[0].score)


def test_decode_and_streams_list_the_n_best(decoder, scores):
    (plain,), (found,) = (ctcgraph.decode(decoder, scores, nbest=n) for n in (None, 5))
    assert (plain.nbest, plain.confidences, found.spans) == (None, None, plain.spans)
    assert found.nbest == ctcgraph.lattices(decoder, scores)[0].nbest(5)
    assert len({each.text for each in found.nbest}) == 5 and found.nbest[0].text == plain.text
    assert len(found.confidences) == len(found.words) and min(found.confidences) < 0.99
    assert pickle.loads(pickle.dumps(found)) == found
    stream = decoder.stream(nbest=5)
    for chunk in np.array_split(scores, 4):
        stream.feed(chunk)
    assert stream.finish() == found
    oracle = ctcgraph.lattices(decoder, scores)[0].oracle(found.nbest[4].text + " ZZZ")
    assert (oracle.insertions, oracle.deletions + oracle.substitutions) == (0, 1)


def test_rescoring_adds_the_exact_score_and_names_unknown_words(decoder, scores, fixtures):
    lm = ctcgraph.NgramLm(fixtures / "ngram/tiny.arpa")
    with pytest.warns(ctcgraph.DataWarning, match="scores them as <unk>") as caught:
        found, _ = ctcgraph.decode(decoder, [scores, scores], rescore_lm=lm, lm_scale=0.5)
    assert len(caught) == 1
    assert found.lm_score == pytest.approx(0.5 * lm.score(found.text))
    with pytest.warns(ctcgraph.DataWarning):
        assert ctcgraph.lattices(decoder, scores)[0].rescore(lm.path, 0.5).best_path() == found
    with pytest.raises(ctcgraph.ScoreError, match="rebuild"):
        ctcgraph.decode(ctcgraph.Decoder(decoder.graph), scores, rescore_lm=lm)
    with pytest.raises(TypeError, match="needs rescore_lm"):
        ctcgraph.decode(decoder, scores, lm_scale=2)


def test_a_pickled_graph_can_still_be_rescored(fixtures):
    graph = ctcgraph.DecodingGraph.read(fixtures / "formats/hlg.v2")
    scores, lm = np.full((6, 4), math.log(0.25)), fixtures / "ngram/tiny.arpa"
    with pytest.warns(ctcgraph.DataWarning):
        first, second = (
            ctcgraph.decode(ctcgraph.Decoder(each), scores, rescore_lm=lm)
            for each in (graph, pickle.loads(pickle.dumps(graph)))
        )
    assert first == second


def test_a_lattice_is_written_drawn_and_narrowed(decoder, scores):
    with pytest.warns(ctcgraph.DataWarning, match="utterance 0: .* narrowed"):
        (lattice,) = ctcgraph.lattices(decoder, scores, max_lattice_arcs=300)
    assert lattice.num_arcs <= 300
    word = lattice.best_path().words[0]
    assert lattice.to_kaldi("u").startswith("u \n0\t1\t")
    assert f"W={word} " in lattice.to_slf("u", 1) and f"t={len(scores) / 2:g}\n" in lattice.to_slf(
        "u", 0.5
    )
    assert word in lattice.to_dot()
    assert word in "".join(ElementTree.fromstring(lattice.to_svg()).itertext())
    with pytest.raises(ctcgraph.FormatError, match="white space"):
        lattice.to_kaldi("two words")


def test_a_lattice_that_is_too_large_is_not_drawn():
    tokenizer = ctcgraph.Tokenizer(["<blk>", "A", "B", "C"])
    decoder = ctcgraph.Decoder(ctcgraph.hlg(tokenizer, words=["A", "B", "C", "AB", "BC", "CA"]))
    noise = np.log(np.random.default_rng(0).dirichlet([1] * 4, 100))
    (lattice,) = ctcgraph.lattices(decoder, noise, lattice_beam=20)
    with pytest.raises(ctcgraph.DataError, match="narrow --lattice-beam"):
        lattice.to_svg()


def test_each_node_of_slf_is_entered_by_one_word(wav2vec2, scores):
    words = [
        "HE",
        "WAS",
        "HAS",
        "AS",
        "NOT",
        "GOT",
        "AN",
        "IN",
        "ILL",
        "DISPOSED",
        "YOUNG",
        "MAN",
        "MEN",
    ]
    (lattice,) = ctcgraph.lattices(
        ctcgraph.Decoder(ctcgraph.hlg(wav2vec2, words=words)), scores, lattice_beam=15
    )
    lines = [line for line in lattice.to_slf("u", 0.02).splitlines() if line.startswith("J=")]
    links = [dict(field.split("=") for field in line.split()) for line in lines]
    entering, best = {}, {0: 0.0}
    for link in links:
        source, end, score = int(link["S"]), int(link["E"]), float(link["a"]) + float(link["l"])
        assert entering.setdefault(end, link["W"]) == link["W"] and source < end
        best[end] = max(best.get(end, -np.inf), best[source] + score)
    assert sum(link["W"] == "!NULL" and int(link["E"]) < max(best) for link in links) > 1
    assert best[max(best)] == pytest.approx(lattice.best_path().score, abs=0.01)
