"""Models that are estimated in Python go wherever a file's model goes."""

import pickle

import numpy as np
import pytest

import ctcgraph
from ctcgraph import NgramLm

pytestmark = pytest.mark.filterwarnings("ignore:.*fixed at")
SAID = "HE WAS NOT AN ILL DISPOSED YOUNG MAN"
TEXT = ["He was not an ill-disposed young man. He was rather cold."]


@pytest.fixture
def tokens(fixtures):
    return fixtures / "speech/tokens.txt"


def test_it_is_the_model_of_lmplz(fixtures, tmp_path):
    with (fixtures / "ngram/lmplz/text.txt").open() as lines:
        NgramLm.estimate(lines, 3, prune=[0, 1, 2]).write(tmp_path / "lm.arpa.gz")
    text = (fixtures / "ngram/lmplz/text.txt").read_text().splitlines()
    ours, theirs = map(
        NgramLm, [tmp_path / "lm.arpa.gz", fixtures / "ngram/lmplz/3.pruned.arpa.gz"]
    )
    assert ours.perplexity(text) == pytest.approx(theirs.perplexity(text), rel=1e-5)


def test_it_decodes_and_rescores_with_no_file(tokens, fixtures):
    with pytest.warns(UserWarning, match="fixed at"):
        lm = NgramLm.estimate(TEXT, tokenizer=tokens)
    scores = np.load(fixtures / "speech/ss-0880.npy")
    decoder = ctcgraph.Decoder(ctcgraph.hlg(ctcgraph.Tokenizer(tokens), arpa=lm, max_order=2))
    for search in (ctcgraph.LmDecoder(tokens, lm), decoder):
        assert ctcgraph.decode(pickle.loads(pickle.dumps(search)), scores)[0].text == SAID
    assert ctcgraph.decode(decoder, scores, rescore_lm=lm)[0].text == SAID


def test_a_model_over_phones_is_the_p_of_lf_mmi(fixtures):
    compiler = ctcgraph.GraphCompiler(ctcgraph.Vocabulary.read(fixtures / "k2/lang_phone"))
    lm = NgramLm.estimate(["Read a book.", "The cat"], 2, compiler, lm_unit="token")
    assert set(lm.words) - {"<s>", "</s>", "<unk>"} < set(compiler.tokens.to_dict())
    mmi = pickle.loads(pickle.dumps(ctcgraph.MmiCompiler(compiler, lm)))
    scores = np.load(fixtures / "k2/lang_phone/log_probs.npy")[:1]
    graphs = mmi.numerators(["THE CAT"]), mmi.denominator()
    numerator, denominator = (ctcgraph.loss(each, scores)[0][0] for each in graphs)
    assert denominator < numerator < np.inf


def test_interpolation_notices_a_changed_file(tmp_path):
    own, path = NgramLm.estimate(["a b", "a c"], 1), tmp_path / "lm.arpa"
    NgramLm.estimate(["a d"], 1).write(path)
    other = NgramLm(path)
    mixed = own.interpolate(other, 0.25)
    assert mixed.word_scores(["b"])[0][0] == pytest.approx(
        own.word_scores(["b"])[0][0] + np.log(0.25), abs=1e-4
    )
    own.write(path)
    with pytest.raises(ctcgraph.FileError, match="changed"):
        own.interpolate(other)


def test_mistakes_are_named():
    with pytest.raises(TypeError, match="list"):
        NgramLm.estimate("text.txt")
    with pytest.raises(TypeError, match="tokenizer"):
        NgramLm.estimate(["a"], lm_unit="token")
    with pytest.raises(ValueError, match="no words"):
        NgramLm.estimate([])
    with pytest.raises(ValueError, match="</s> may not be"):
        NgramLm.estimate(["a", "b </s>"])


def test_the_stored_pickle_opens(fixtures):
    stored = pickle.loads((fixtures / "formats/estimated.v1.pickle").read_bytes())
    assert stored.score("a b") == pytest.approx(NgramLm.estimate(["a b", "a c"]).score("a b"))
