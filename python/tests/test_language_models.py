"""Language models as people have them: over letters, with no words listed, several at once, or rewritten."""

import math
import os
import pickle
import shutil

import numpy as np
import pytest

import ctcgraph
from ctcgraph.pyctcdecode import (
    Alphabet,
    BeamSearchDecoderCTC,
    LanguageModel,
    build_ctcdecoder,
    kenlm,
)
from ctcgraph.pyctcdecode.language_model import HotwordScorer, MultiLanguageModel
from spoken import LETTERS, spoken, write_bigram

SENTENCES = ["the cat", "a cat sat", "the hat", "us"]
PIECES = ["<blk>", "▁the", "▁c", "ut", "at", "▁", *"thecasu"]
DOUBTFUL = spoken([*"THE|C", {"U": 0.6, "A": 0.4}, "T"])


def best(decoder, scores=DOUBTFUL, **options):
    return ctcgraph.decode(decoder, scores, **options)[0]


@pytest.mark.parametrize("space", ["|", "_", "▁", "<space>", "<sp>", "#", "<gap>", None])
def test_a_model_of_letters_may_write_the_space_in_any_way(space, tmp_path):
    def written(text):
        return [space if letter == " " else letter for letter in text if letter != " " or space]

    lm = ctcgraph.NgramLm(write_bigram(tmp_path / "lm.arpa", map(written, SENTENCES)))
    of_pieces = spoken(["▁the", "▁c", {"ut": 0.6, "at": 0.4}], PIECES)
    for labels, scores in (LETTERS, DOUBTFUL), (PIECES, of_pieces):
        found = best(ctcgraph.LmDecoder(labels, lm), scores, alpha=1, beta=0)
        assert found.text.lower() == "the cat"
        assert found.lm_score == pytest.approx(lm.score(" ".join(written("the cat"))), abs=1e-4)


def test_the_default_weight_suits_the_tokens(tmp_path):
    lm = ctcgraph.NgramLm(write_bigram(tmp_path / "lm.arpa", map(str.split, SENTENCES)))
    for labels, steps, alpha in (LETTERS, "THE|CAT", 0.6), (PIECES, ["▁the", "▁c", "at"], 0.2):
        found = best(ctcgraph.LmDecoder(labels, lm), spoken(steps, labels), beta=0)
        assert found.lm_score == pytest.approx(alpha * lm.score("the cat"), abs=1e-4)


@pytest.mark.parametrize("kind", ["trie", "probing"])
def test_a_binary_without_its_words_scores_and_decodes(kind, fixtures):
    path, full = (
        fixtures / f"ngram/tiny.wordless_{kind}.bin",
        ctcgraph.NgramLm(fixtures / "ngram/tiny.arpa"),
    )
    lm, words = ctcgraph.NgramLm(path), [word for word in full.words if word.isascii()]
    assert lm.words == [] and all((word in lm) == (word in full) for word in [*full.words, "gnu"])
    assert lm.score("the cat sat gnu") == pytest.approx(full.score("the cat sat gnu"), abs=1e-4)
    assert best(ctcgraph.LmDecoder(LETTERS, lm, words=words)).text == "THE CAT"
    with pytest.raises(ctcgraph.GraphError, match="does not list its words"):
        ctcgraph.LmDecoder(LETTERS, lm)


def test_a_trie_that_lists_a_word_twice_has_kenlms_score(fixtures):
    assert kenlm.Model(fixtures / "ngram/end_twice.trie.bin").score("a b") == pytest.approx(-0.6)


def test_words_need_a_model():
    with pytest.raises(ctcgraph.ScoreError, match="there is none"):
        ctcgraph.LmDecoder(LETTERS, None, words=["CAT"])


def test_a_pickle_notices_another_file_but_takes_a_copy(tmp_path):
    path = write_bigram(tmp_path / "lm.arpa", ["ab"])
    lm, text = ctcgraph.NgramLm(path), path.read_text()
    stored = pickle.dumps(lm)
    path.write_text(text)
    assert pickle.loads(stored).score("a b") == lm.score("a b")
    write_bigram(path, ["ba"])
    with pytest.raises(OSError, match=r"lm\.arpa: this file has changed"):
        pickle.loads(stored)
    unpickled = ctcgraph.NgramLm(path)
    path.write_text(text)
    with pytest.raises(OSError, match="has changed"):
        pickle.dumps(unpickled)


def test_a_mapped_binary_may_be_replaced_but_not_overwritten(fixtures, tmp_path):
    path = shutil.copy(fixtures / "ngram/tiny.trie.bin", tmp_path / "lm.bin")
    replaced = ctcgraph.NgramLm(path)
    before = replaced.score("the cat")
    os.replace(shutil.copy(fixtures / "ngram/tiny.probing.bin", tmp_path / "new"), path)
    assert replaced.score("the cat") == before
    decoder = ctcgraph.LmDecoder(LETTERS, path, words=["cat"])
    path.write_bytes(b"")
    for use in lambda: best(decoder), lambda: decoder.lm.score("the cat"):
        with pytest.raises(ctcgraph.GraphError, match="overwritten"):
            use()


def test_states_that_predict_alike_are_equal(tmp_path):
    model = kenlm.Model(write_bigram(tmp_path / "lm.arpa", ["aca", "bcb"]), kenlm.Config())

    def after(words):
        model.BeginSentenceWrite(state := kenlm.State())
        for word in words:
            model.BaseScore(state, word, state := kenlm.State())
        return state

    assert len({after("ac"), after("bc")}) == 1 and after("ac") != after("ca")
    assert after("ax") == after("by")


def test_several_models_are_averaged(tmp_path):
    texts = [["THE", "CAT"], ["THE", "CUT"], ["CUT"]], [["THE", "CAT"], ["CAT", "CUT"]]
    models = [
        LanguageModel(kenlm.Model(write_bigram(tmp_path / f"{n}.arpa", own)), alpha=0.5 + n, beta=n)
        for n, own in enumerate(texts)
    ]
    both = MultiLanguageModel(models)
    decoder = BeamSearchDecoderCTC(Alphabet.build_alphabet(["", *LETTERS[1:]]), both)
    for _ in range(2):
        text, states, _, acoustic, total = decoder.decode_beams(DOUBTFUL)[0]
        first, state = both.score(both.get_start_state(), "THE")
        second, state = both.score(state, "CAT", is_last_word=True)
        assert (text, states) == ("THE CAT", state)
        assert total - acoustic == pytest.approx(first + second, abs=1e-4)
        models[1].reset_params(alpha=3.0)
    with pytest.raises(NotImplementedError):
        decoder.save_to_dir(tmp_path / "saved")


def test_classes_with_one_label_share_their_probability():
    labels = ["", " ", "a", "b", "a", ""]
    scores = np.log([[1e-9, 1e-9, 0.3, 0.4, 0.3, 1e-9], [1e-9] * 5 + [1], [1e-9] * 4 + [1, 1e-9]])
    decoder = BeamSearchDecoderCTC(Alphabet(labels, False))
    text, _, _, acoustic, _ = decoder.decode_beams(scores)[0]
    assert (text, acoustic) == ("aa", pytest.approx(math.log(0.6)))
    assert decoder.decode(np.eye(6, dtype=np.int8)[[2, 5, 4, 1, 3]]) == "aa b"
    assert build_ctcdecoder(["", "a▁", "b", "▁"]).decode(np.eye(4)[[2, 1, 2, 3, 1]]) == "ba b a"


def test_a_hotword_that_is_not_spoken_takes_no_speech(speech, wav2vec2):
    decoder, scores = ctcgraph.LmDecoder(wav2vec2, None), speech.scores[1, : speech.lengths[1]]
    assert best(decoder, scores, hotwords={"QUIZ": 1000}).text == best(decoder, scores).text


def test_overlapping_phrases_each_earn_their_weight():
    phrases = {"A B A": 1, "B A C": 2, "A": 4, "A B A B": 8, "C": 16}
    found = best(ctcgraph.LmDecoder(LETTERS, None), spoken("A|B|A|B|A|C"), hotwords=phrases, beam=1)
    assert (found.text, found.lm_score) == ("A B A B A C", 2 * 1 + 2 + 3 * 4 + 8 + 16)
    scorer = HotwordScorer.build_scorer(["new york", "newer"], 6)
    assert (scorer.score("in new york"), scorer.score_partial_token("ne"), "yo" in scorer) == (
        12,
        4,
        True,
    )


@pytest.mark.parametrize("with_lexicon", [False, True])
def test_a_grammar_writes_its_outputs(with_lexicon, tmp_path):
    arcs = [
        "0 1 SET <eps>",
        "1 2 TEN 10",
        "1 2 TWO 2",
        "1 2 TOO 2",
        "2 3 <eps> °C",
        "2 4 TEN TEN",
        "3",
        "4",
    ]
    (tmp_path / "G.txt").write_text("\n".join(arcs), encoding="utf-8")
    lexicon = ctcgraph.Lexicon([(word, list(word)) for word in ("SET", "TEN", "TWO", "TOO")])
    units = ctcgraph.Vocabulary(lexicon, LETTERS) if with_lexicon else ctcgraph.Tokenizer(LETTERS)
    ctcgraph.hlg(units, grammar=tmp_path / "G.txt").write(tmp_path / "graph")
    decoder = ctcgraph.Decoder(ctcgraph.DecodingGraph.read(tmp_path / "graph"))
    for said, written in ("SET|TEN", "10 °C"), ("SET|TOO", "2 °C"), ("SET|TWO|TEN", "2 TEN"):
        assert best(decoder, spoken(said)).text == written


def test_a_save_replaces_only_its_own_files(tmp_path):
    def decoder(name, words):
        (tmp_path / name).mkdir()
        return build_ctcdecoder(
            ["", *LETTERS[1:]], write_bigram(tmp_path / name / "lm.arpa", [words])
        )

    saved = tmp_path / "saved"
    decoder("first", ["CAT"]).save_to_dir(saved)
    loaded = BeamSearchDecoderCTC.load_from_dir(saved)
    loaded.save_to_dir(saved)
    decoder("second", ["CUT"]).save_to_dir(saved)
    with pytest.raises(OSError, match="has changed"):
        loaded.save_to_dir(saved)
    assert "CUT" in ctcgraph.NgramLm(saved / "language_model/lm.arpa")

    for name in "alphabet.json", "notes":
        (tmp_path / "first" / name).write_text("mine")
    with pytest.raises(FileExistsError, match="overwrite"):
        BeamSearchDecoderCTC(loaded._alphabet).save_to_dir(tmp_path / "first")
    assert (tmp_path / "first/alphabet.json").read_text() == "mine"
    BeamSearchDecoderCTC(loaded._alphabet).save_to_dir(tmp_path / "first", overwrite=True)
