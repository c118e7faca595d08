"""`NgramLm`, `LmDecoder` and streams. The search itself is tested in Rust."""

import json
import math
import pickle

import numpy as np
import pytest

import ctcgraph


@pytest.fixture(scope="module")
def tiny(fixtures, wav2vec2):
    with pytest.warns(ctcgraph.DataWarning, match="1 of the vocabulary's 21 words .* `café`"):
        return ctcgraph.LmDecoder(wav2vec2, fixtures / "ngram/tiny.trie.bin")


@pytest.fixture(scope="module")
def bible(outside_data, wav2vec2):
    return ctcgraph.LmDecoder(wav2vec2, outside_data("lm/kjv.arpa.gz"))


@pytest.fixture(scope="module")
def clip(speech):
    return speech.scores[1, : speech.lengths[1]]


def read_set(folder):
    texts, scores = (
        ctcgraph.corpus.read_transcripts(folder / "text"),
        np.load(folder / "scores.npz"),
    )
    return list(texts.values()), [scores[key] for key in texts]


def texts(hypotheses):
    return [hypothesis.text for hypothesis in hypotheses]


def test_a_model_gives_kenlms_scores(fixtures):
    recorded = json.loads((fixtures / "ngram/scores.json").read_text(encoding="utf-8"))
    lm = ctcgraph.NgramLm(fixtures / "ngram/tiny.compressed.bin")
    found = [lm.score(sentence) / math.log(10) for sentence in recorded["sentences"]]
    assert found == pytest.approx(recorded["tiny.compressed.bin"], abs=4e-5)
    assert (lm.order, "cat" in lm, "gnu" in lm, lm.words[0]) == (4, True, False, "<unk>")
    found = lm.word_scores(["<s>", "the", "gnu"])
    assert [word[1:] for word in found] == [(1, False), (2, False), (1, True)]
    with pytest.raises(FileNotFoundError):
        ctcgraph.NgramLm(fixtures / "none.arpa")


def test_accuracy_in_and_out_of_the_models_domain(bible, outside_data):
    def errors(name):
        references, scores = read_set(outside_data(name))
        found = ctcgraph.word_errors(references, texts(ctcgraph.decode(bible, scores)))
        return round(found.rate * found.words)

    # pyctcdecode makes 198 and 96 errors. Greedy search makes 86 in the prompts' 804 words.
    verses, prompts = errors("verses"), errors("prompts")
    assert verses < 198 and verses + prompts <= 198 + 96 and prompts <= 86 + 0.03 * 804


def test_a_hotword_mends_a_name_and_leaves_the_rest(bible, outside_data):
    references, scores = read_set(outside_data("verses"))
    before = texts(ctcgraph.decode(bible, scores))
    names = {"GIBEAH", "JUBAL", "MELITA"}
    after = texts(ctcgraph.decode(bible, scores, hotwords=names))
    changed = [(said, new) for said, old, new in zip(references, before, after) if old != new]
    assert sorted(
        name for pair in changed for name in names if all(name in t for t in pair)
    ) == sorted(names)
    assert len(changed) == len(names)


def test_a_result_has_times_confidences_and_an_nbest_list(tiny, speech, clip):
    [found] = ctcgraph.decode(tiny, clip, nbest=4, beam=15, alpha=0.1)
    assert found.text == speech.texts[1] and found.nbest[0].text == found.text
    assert len(set(texts(found.nbest))) == 4
    assert all(one.score == pytest.approx(one.am_score + one.lm_score) for one in found.nbest)
    assert found.spans[:-1] == [tuple(word[1:]) for word in speech.expected[1]["words"][:-1]]
    assert found.frames == [start for start, _ in found.spans]
    assert len(found.confidences) == len(found.words) and 0.5 < max(found.confidences) <= 1

    # With a wide beam, the acoustic score is the CTC log-probability of the tokens.
    [loss], _ = ctcgraph.loss(ctcgraph.ctc_graphs([found.ids]), clip)
    assert found.am_score == pytest.approx(-loss, abs=0.01)
    [from_logits] = ctcgraph.decode(tiny, clip + 3, nbest=4, beam=15, alpha=0.1, logits=True)
    assert from_logits.score == pytest.approx(found.score, abs=1e-3)


def test_options_are_defaults_or_last_for_one_call(tiny, wav2vec2, clip, tmp_path):
    def score(decoder=tiny, **options):
        return ctcgraph.decode(decoder, clip, **options)[0].lm_score

    (tmp_path / "hotwords").write_text("young man\t3\n")
    plain = score()
    for hotwords in ({"young man": 3}, tmp_path / "hotwords", iter(["YOUNG MAN"])):
        assert score(hotwords=hotwords, hotword_weight=3) >= plain + 3
    assert score() == plain
    weights = {"he": 2}
    own = ctcgraph.LmDecoder(wav2vec2, tiny.lm, words=["the"], alpha=0, beta=0, hotwords=weights)
    weights.clear()
    assert (score(own), score(own, hotwords=[])) == (2, 0)
    assert score(pickle.loads(pickle.dumps(own))) == 2


def test_bad_input_is_an_error_or_a_warning(tiny, wav2vec2, clip):
    for scores, match in [(clip[:, :31], "31 classes"), (clip * np.nan, "frame 0 .* NaN")]:
        with pytest.raises(ctcgraph.ScoreError, match=match):
            ctcgraph.decode(tiny, scores)
    for scores, hotwords, match in [
        (clip[:0], [], "no frames"),
        (np.pad(clip, [(0, 0), (0, 1)], constant_values=-99), [], "33 classes"),
        (clip, [""], "empty hotword"),
        (clip, ["R2D2"], "`R2D2` is ignored"),
    ]:
        with pytest.warns(ctcgraph.DataWarning, match=match):
            ctcgraph.decode(tiny, scores, hotwords=hotwords)
    graph = ctcgraph.Decoder(ctcgraph.hlg(wav2vec2, words=["HE"]))
    for decoder, options in [
        (tiny, {"min_active": 1}),
        (graph, {"alpha": 1}),
        (tiny, {"hotwords": "HE"}),
    ]:
        with pytest.raises(TypeError, match=next(iter(options))):
            ctcgraph.decode(decoder, clip, **options)


def test_a_stream_gives_the_offline_result(tiny, wav2vec2, speech, clip):
    graph = ctcgraph.Decoder(ctcgraph.hlg(wav2vec2, words=speech.texts[1].split()))
    for decoder, options in [(tiny, {"nbest": 3}), (graph, {"prefer_complete": True})]:
        stream = decoder.stream(**options)
        for chunk in np.array_split(clip[:50], 60):
            stream.feed(chunk)
        assert stream.frames == 50 and stream.partial().text.startswith("HE WAS")
        stream.feed(clip[50:])
        assert stream.finish() == ctcgraph.decode(decoder, clip, **options)[0]
        with pytest.raises(ValueError, match="has finished"):
            stream.feed(clip)


def test_hlg_takes_a_trie(fixtures):
    letters = ctcgraph.Tokenizer(ctcgraph.SymbolTable(["<blk>", "é", *"abcdefghlmnorstwy"]))
    from_text, from_trie = (
        ctcgraph.hlg(letters, arpa=fixtures / f"ngram/no_unk.{kind}")
        for kind in ("arpa", "trie.bin")
    )
    assert from_trie.words.to_dict() == from_text.words.to_dict()
    scores = np.log(np.random.default_rng(0).dirichlet([0.1] * letters.num_classes, (5, 30)))
    expected, found = (ctcgraph.decode(ctcgraph.Decoder(g), scores) for g in (from_text, from_trie))
    assert texts(found) == texts(expected) and all(texts(found))
    assert [h.score for h in found] == pytest.approx([h.score for h in expected])


def test_an_nbest_list_starts_with_the_best_text(bible, outside_data):
    _, scores = read_set(outside_data("verses"))
    assert texts(ctcgraph.decode(bible, scores, nbest=10)) == texts(ctcgraph.decode(bible, scores))
