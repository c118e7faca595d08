"""Loss, alignment and decoding over NumPy."""

import itertools
import json
import sys
import threading
import tracemalloc
from xml.etree import ElementTree

import numpy as np
import pytest

import ctcgraph
from ctcgraph import ctc_graphs

GRAPHS = ctc_graphs([[1, 2], [3, 3]])
SCORES = np.random.default_rng(0).normal(size=(2, 6, 4)).astype(np.float16).astype(np.float32)


def test_losses_equal_pytorchs_on_real_speech(speech, wav2vec2):
    graphs = ctc_graphs(wav2vec2.encode(speech.texts))
    losses, gradient = ctcgraph.loss(graphs, speech.scores, speech.lengths)
    expected = [clip["loss_with_final_delimiter"] for clip in speech.expected]
    assert losses == pytest.approx(expected, abs=1e-4)
    # Each frame's posteriors sum to one, and the padding has none.
    assert gradient.sum(2) == pytest.approx(-1.0 * ~np.isnan(speech.scores[:, :, 0]), abs=1e-4)
    assert ctcgraph.loss(graphs, speech.scores, speech.lengths, gradient=False)[1] is None


def test_word_graphs_have_k2s_losses(phones):
    rows = json.loads((phones.lang / "losses.json").read_text())
    compiler = ctcgraph.GraphCompiler(phones.vocabulary)
    ids = compiler.encode([row["text"] for row in rows], warn=False)
    assert ids.tolist() == [row["word_ids"] for row in rows]
    losses, _ = ctcgraph.loss(compiler.compile(ids), phones.scores, [r["frames"] for r in rows])
    assert losses == pytest.approx([row["loss"] or np.inf for row in rows], rel=1e-5)
    assert compiler.compile([rows[0]["text"]]) == compiler.compile([rows[0]["word_ids"]])


@pytest.mark.parametrize(
    "scores",
    [
        np.asfortranarray(SCORES),
        SCORES[:, ::-1].copy()[:, ::-1],
        SCORES.repeat(2, axis=2)[:, :, ::2],
        SCORES.astype(">f4"),
        SCORES.astype(np.float16),
        SCORES.astype(np.float64),
        np.frombuffer(b"-" + SCORES.tobytes(), np.float32, offset=1).reshape(SCORES.shape),
        SCORES.tolist(),
    ],
)
def test_any_array_of_floats_serves(scores):
    for ours, expected in zip(ctcgraph.loss(GRAPHS, scores), ctcgraph.loss(GRAPHS, SCORES)):
        assert ours == pytest.approx(expected, abs=1e-5)


def test_numpy_allocates_nothing_large():
    scores = np.zeros((500, 2, 1000), np.float32).transpose(1, 0, 2)
    tracemalloc.start()
    ctcgraph.loss(GRAPHS, scores)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < scores.nbytes / 10


def test_other_threads_run_meanwhile():
    graphs, scores = ctc_graphs([[1, 2] * 100]), np.zeros((1, 1000, 3))
    ctcgraph.loss(graphs, scores)
    events, go = [], threading.Event()
    thread = threading.Thread(target=lambda: (go.wait(), events.append("other")))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # So the GIL passes only when it is released.
    try:
        thread.start()
        go.set()
        for _ in range(100):
            if not events:
                ctcgraph.loss(graphs, scores, gradient=False)
        events.append("this")
    finally:
        sys.setswitchinterval(interval)
    assert events == ["other", "this"]


@pytest.mark.parametrize(
    ("scores", "lengths", "error", "message"),
    [
        (SCORES[0, 0], None, ValueError, "must have the shape"),
        (SCORES.astype(int), None, TypeError, "floating-point"),
        (SCORES[:, :, :3], None, ctcgraph.ScoreError, "3"),
        (SCORES, [6, 7], ctcgraph.ScoreError, "7"),
        (SCORES, [6], ctcgraph.ScoreError, "lengths"),
        (SCORES, [6, -1], ValueError, "cannot be -1"),
        (SCORES, [1.0, 0.5], TypeError, "cannot be float64"),
    ],
)
def test_scores_that_do_not_fit_are_refused(scores, lengths, error, message):
    with pytest.raises(error, match=message):
        ctcgraph.loss(GRAPHS, scores, lengths)


def test_alignments_equal_torchaudios(speech, fixtures):
    tokenizer = ctcgraph.Tokenizer(fixtures / "speech/tokens.txt", delimiter="|")
    graphs = ctc_graphs(tokenizer.encode(speech.texts))
    alignments = ctcgraph.align(graphs, speech.scores, speech.lengths, frame_shift=0.02)
    for alignment, clip in zip(alignments, speech.expected):
        assert alignment.path.tolist() == clip["best_path"]
        assert alignment.score == pytest.approx(clip["best_path_score"], abs=1e-4)
        assert alignment.frame_scores.sum() == pytest.approx(alignment.score)
        assert [[word.word, word.start, word.end] for word in alignment.words] == clip["words"]
        assert [span.token for span in alignment.tokens] == clip["ids"]
    he_was = alignments[1]
    assert he_was.words[0].start_seconds == pytest.approx(0.26)
    assert he_was.to_ctm("key").startswith("key 1 0.26")
    assert 'text = "WAS"' in he_was.to_textgrid() and 'text = "W"' in he_was.to_textgrid()
    assert ElementTree.fromstring(he_was.to_svg(speech.scores[1])).tag.endswith("svg")
    with pytest.raises(ctcgraph.DataError):
        ctcgraph.align(GRAPHS, SCORES, frame_shift=0)


@pytest.mark.parametrize(("shift", "message"), [(None, "frame_shift"), (0.01, "no path")])
def test_a_textgrid_needs_times(shift, message):
    with pytest.raises(ValueError, match=message):
        ctcgraph.align(GRAPHS, SCORES, [6, 2], frame_shift=shift)[1].to_textgrid()


def test_word_errors():
    errors = ctcgraph.word_errors(["a b c", "d"], ["a x", "d e f"])
    assert (errors.words, errors.insertions, errors.deletions, errors.substitutions) == (4, 2, 1, 1)
    assert errors.rate == 1 and str(errors).startswith("%WER 100")


def test_dicts_are_paired_by_key_and_never_taken_for_their_keys(wav2vec2):
    references = {"one": "a b", "two": "c d"}
    assert ctcgraph.word_errors(references, {"two": "c d", "one": "a x"}).rate == 0.25
    with pytest.raises(ValueError, match="one side only, such as 'two'"):
        ctcgraph.word_errors(references, {"one": "a b"})
    with pytest.raises(TypeError, match="values"):
        ctcgraph.word_errors(references, ["a b", "c d"])
    with pytest.raises(TypeError, match="values"):
        wav2vec2.encode(references)


def test_greedy_decoding(speech, wav2vec2):
    texts = ctcgraph.transcribe(wav2vec2.table, speech.scores, speech.lengths, delimiter="|")
    assert texts == [clip["greedy"] for clip in speech.expected]
    found = ctcgraph.decode_greedy(speech.scores, speech.lengths)
    assert [hypothesis.ids for hypothesis in found] == wav2vec2.encode(texts).tolist()


def test_a_graph_from_a_language_model_decodes_speech(speech, wav2vec2, tmp_path):
    words = sorted({word for text in speech.texts for word in text.split()})
    unigrams = "".join(f"-1 {word}\n" for word in ["<s>", "</s>", *words])
    arpa = tmp_path / "lm.arpa"
    arpa.write_text(f"\\data\\\nngram 1={len(words) + 2}\n\n\\1-grams:\n{unigrams}\n\\end\\\n")
    ctcgraph.hlg(wav2vec2, arpa=arpa).write(tmp_path / "graph")
    decoder = ctcgraph.Decoder(ctcgraph.DecodingGraph.read(tmp_path / "graph"))
    found = ctcgraph.decode(decoder, speech.scores, speech.lengths)
    # The model does not hear a slip of the reader's that the transcript has.
    expected = [text.replace("MORE A AMIABLE", "MORE AMIABLE") for text in speech.texts]
    assert [hypothesis.text for hypothesis in found] == expected
    best = found[1]
    assert best.spans[0] == (13, 16) and not best.partial
    assert best.graph_score == pytest.approx(-np.log(10) * (len(best.words) + 1), rel=1e-5)
    assert (decoder.graph.inputs[best.arcs] != ctcgraph.EPSILON).sum() == speech.lengths[1]
    with pytest.raises(TypeError, match="excludes"):
        ctcgraph.hlg(wav2vec2, arpa=arpa, grammar=arpa)


@pytest.mark.parametrize("order", "CF")
def test_an_alignment_is_nan_just_if_a_class_of_its_graph_is(order):
    graphs = ctc_graphs([[1, 2] * 10 + [3]], blank=4)
    for label, frame in itertools.product(range(5), [0, 24]):
        scores = np.zeros((1, 25, 5), "f4", order)
        scores[0, frame, label] = np.nan
        assert np.isnan(ctcgraph.align(graphs, scores, logits=False)[0].score) == (label != 0)
