"""Scores as models and trainers leave them: logits, probabilities, padding, and the wrong way round."""

import json
import threading

import numpy as np
import pytest

import ctcgraph
from spoken import LETTERS, spoken, write_bigram

TEXT = "THE CAT SAT"
CLEAN = spoken([*"THE|C", {"A": 0.7, "U": 0.3}, *"T|SAT"])
TOKENIZER = ctcgraph.Tokenizer(LETTERS)


def padded(scores, value, frames=9):
    return np.pad(scores, [(0, frames), (0, 0)], constant_values=value)


FORMS = {
    "logits": CLEAN + np.linspace(3, 30, len(CLEAN), dtype=np.float32)[:, None],
    "probabilities": np.exp(CLEAN),
    "padded with -100": padded(CLEAN, -100),
    "padded with 0": padded(CLEAN, 0),
    "padded with -inf": padded(CLEAN, -np.inf),
    "padded before a log-softmax": padded(CLEAN, -np.log(len(LETTERS))),
    "padded logits": padded(CLEAN + 5, -100),
    "padded probabilities": padded(np.exp(CLEAN), 0),
    "masked": np.where(np.arange(len(CLEAN))[:, None] == 7, np.finfo(np.float32).min, CLEAN),
}


@pytest.fixture(scope="module")
def decoders(tmp_path_factory):
    lm = write_bigram(tmp_path_factory.mktemp("lm") / "lm.arpa", [TEXT.split(), ["CUT"]])
    graph = ctcgraph.hlg(TOKENIZER, arpa=lm)
    return (
        ctcgraph.LmDecoder(TOKENIZER, lm),
        ctcgraph.Decoder(graph),
        ctcgraph.Decoder(graph.fsa, graph.words),
    )


@pytest.mark.parametrize("form", FORMS)
def test_every_search_gives_the_result_of_clean_scores(form, decoders):
    scores = FORMS[form]
    assert ctcgraph.transcribe(TOKENIZER, scores) == [TEXT]
    for decoder in decoders:
        (found,), (clean,) = ctcgraph.decode(decoder, scores), ctcgraph.decode(decoder, CLEAN)
        assert (found.text, found.spans, found.partial) == (TEXT, clean.spans, False)
        assert found.score == pytest.approx(clean.score, abs=1e-3)
    graphs = ctcgraph.ctc_graphs(TOKENIZER.encode([TEXT]))
    (found,), (clean,) = ctcgraph.align(graphs, scores), ctcgraph.align(graphs, CLEAN)
    assert found.path.tolist() == clean.path.tolist()
    assert found.score == pytest.approx(clean.score, abs=1e-3)
    (found,), (clean,) = (ctcgraph.segment(TOKENIZER, [TEXT], own) for own in (scores, CLEAN))
    assert (found.start, found.end) == (clean.start, clean.end)
    assert found.confidence == pytest.approx(clean.confidence, abs=1e-3)


@pytest.mark.parametrize("form", FORMS)
def test_the_loss_command_gives_the_loss_of_clean_scores(form, command):
    np.save("u.npy", FORMS[form])
    with open("tokens.json", "w") as table, open("text", "w") as text:
        json.dump(LETTERS, table)
        text.write(f"u {TEXT}\n")
    found = json.loads(command("loss --tokens tokens.json text --emissions u.npy"))
    assert (found["frames"], found["loss"]) == (len(CLEAN), pytest.approx(-np.log(0.7), abs=1e-3))


def test_scores_can_be_taken_as_they_are(decoders):
    (found,), (clean,) = (
        ctcgraph.decode(decoders[1], own, logits=False) for own in (CLEAN + 1, CLEAN)
    )
    assert found.score == pytest.approx(clean.score + len(CLEAN))


def test_one_frame_that_tells_nothing_is_left_to_the_language_model(decoders):
    unsure = spoken([*"THE|C", dict.fromkeys(LETTERS, 1), *"T|SA", dict.fromkeys(LETTERS, 1)])[:-1]
    assert [ctcgraph.decode(decoder, unsure)[0].text for decoder in decoders] == [TEXT] * 3


def test_padding_is_not_a_token_when_the_blank_is_last():
    labels = [*"ABC|"]
    scores = padded(spoken("AB|C", labels, blank=4), -100)
    assert ctcgraph.transcribe(labels, scores) == ["AB C"]
    assert ctcgraph.decode_greedy(scores, blank=4)[0].ids == [0, 1, 3, 2]


def test_transposed_scores_are_named(decoders):
    for scores in CLEAN.T, spoken("THE|QUICK|BROWN|FOX|JUMPS").T:
        for decoder in decoders[:2]:
            with pytest.raises(ctcgraph.ScoreError, match="transposed"):
                ctcgraph.decode(decoder, scores)
        with pytest.raises(ctcgraph.ScoreError, match="transposed"):
            ctcgraph.segment(TOKENIZER, [TEXT], scores)


def test_a_blank_that_the_names_hide_is_an_error():
    labels = ["<x>", "<pad>", "|", "A", "B"]
    scores = np.repeat(spoken("AB|BA|AB", labels), [1, 4] * 8, axis=0)
    with pytest.raises(ctcgraph.ScoreError, match="blank seems to be class 0"):
        ctcgraph.transcribe(labels, scores)
    assert ctcgraph.transcribe(labels, scores, blank_id=0) == ["AB BA AB"]


def test_a_stream_consumes_nothing_of_a_refused_chunk(decoders):
    bad = np.vstack([CLEAN[6:12], np.full((1, len(LETTERS)), np.nan, np.float32)])
    for decoder in decoders:
        stream = decoder.stream()
        stream.feed(FORMS["masked"][:6])
        with pytest.raises(ctcgraph.ScoreError, match="frame 12 "):
            stream.feed(bad)
        assert stream.frames == 6
        stream.feed(FORMS["masked"][6:])
        assert stream.finish() == ctcgraph.decode(decoder, FORMS["masked"])[0]


def test_threads_take_turns_at_a_stream(decoders):
    stream, scores = decoders[0].stream(), np.tile(CLEAN, (300, 1))
    feeder = threading.Thread(target=stream.feed, args=(scores,))
    feeder.start()
    seen = {0}
    while feeder.is_alive():
        stream.partial()
        seen.add(stream.frames)
    feeder.join()
    assert seen | {stream.frames} == {0, len(scores)}


def test_real_speech_with_another_blank_is_refused(fixtures):
    scores = np.load(fixtures / "speech/ss-0870.npy")[:, [1, 0, *range(2, 32)]]
    with pytest.raises(ctcgraph.ScoreError, match="blank"):
        ctcgraph.transcribe(ctcgraph.Tokenizer(fixtures / "speech/tokens.txt"), scores)
