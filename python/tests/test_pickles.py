"""What a release has pickled opens in every later one."""

import pickle
from pathlib import Path

import numpy as np
import pytest

import ctcgraph
from ctcgraph import corpus, icefall, k2

TEXTS = ["READ A BOOK", "THE CAT"]
PHONES = "k2/lang_phone"


def arrays(graphs):
    return {name: array.tolist() for name, array in graphs.to_arrays().items()}


def k2_graphs(fsa):
    return [str(fsa), fsa.aux_labels.tolist()]


def samples():
    """For each class an object, made in the folder of the fixtures, and a way to use it."""
    pieces = ctcgraph.SentencePiece("pieces/unigram.model")
    letters = ctcgraph.Tokenizer("speech/tokens.txt", case="upper", delimiter="|")
    vocabulary = ctcgraph.Vocabulary.read(PHONES).with_silence("SIL", 0.25)
    compiler = ctcgraph.GraphCompiler(vocabulary, "modified", case="upper")
    mmi = ctcgraph.MmiCompiler(compiler, ctcgraph.Fsa.read(f"{PHONES}/P.fst.txt"))
    graphs, hlg = compiler.compile(TEXTS), ctcgraph.hlg(vocabulary)
    scores = np.load(f"{PHONES}/log_probs.npy")[:2]
    alignment = ctcgraph.align(graphs, scores, frame_shift=0.02)[0]
    files = "librivox/chunk_dots.scp", "librivox/words.mlf"
    lexicon = icefall.Lexicon(PHONES)
    return {
        "SymbolTable": (letters.table, lambda x: x.to_dict()),
        "TokenIds": (letters.encode(TEXTS), lambda x: [x.tolist(), x.words(0)]),
        "SentencePiece": (pieces, lambda x: x.encode(TEXTS)),
        "Tokenizer": (letters, lambda x: x.encode(["he was"])),
        "Lexicon": (ctcgraph.Lexicon(f"{PHONES}/lexicon.txt"), lambda x: x.tolist()),
        "Vocabulary": (vocabulary, lambda x: [x.to_fsa(), x.words.to_dict()]),
        "Fsa": (graphs[0], lambda x: x.to_k2()),
        "FsaVec": (graphs, arrays),
        "GraphCompiler": (compiler, lambda x: x.compile(["the cat"])),
        "MmiCompiler": (mmi, lambda x: x.numerators(TEXTS)),
        "Alignment": (alignment, lambda x: x.to_textgrid()),
        "DecodingGraph": (hlg, lambda x: [x.fsa, x.words.to_dict()]),
        "Decoder": (ctcgraph.Decoder(hlg), lambda x: ctcgraph.decode(x, scores)),
        "Corpus": (
            ctcgraph.Corpus(*files, letters, max_frames=1500, seed=3),
            lambda x: [(batch.keys, batch.position) for batch in x],
        ),
        "Features": (corpus.Features(files[0], context=1), lambda x: x["ss-0880"].tolist()),
        "MlfIndex": (corpus.MlfIndex("librivox/align_phone.mlf"), lambda x: x["ss-0880"]),
        "TNetReader": (corpus.TNetReader(files[0], trim=1), lambda x: x[1].features.tolist()),
        "k2.Fsa": (k2.invert(k2.ctc_graph([[1, 2]])), k2_graphs),
        "k2.Fsa.compiled": (k2.ctc_graph([[1, 2]]), k2_graphs),
        "k2.Fsa.topology": (k2.ctc_topo(2), k2_graphs),
        "k2.SymbolTable": (lexicon.word_table, lambda x: x.to_str()),
        "k2.RaggedTensor": (k2.RaggedTensor([[1], [2, 3]]), lambda x: x.tolist()),
        "icefall.Char": (
            icefall.CharCtcTrainingGraphCompiler(icefall.Lexicon("k2/lang_char"), "cpu"),
            lambda x: x.texts_to_ids(["你好"]),
        ),
        "icefall.Ctc": (
            icefall.CtcTrainingGraphCompiler(lexicon, "cpu"),
            lambda x: k2_graphs(x.compile(TEXTS)),
        ),
    }


@pytest.fixture
def made(fixtures, monkeypatch):
    monkeypatch.chdir(fixtures)
    return samples()


def test_stored_pickles_open(made):
    stored = pickle.loads(Path("formats/objects.v1.pickle").read_bytes())
    assert stored.keys() == made.keys()
    for name, (fresh, use) in made.items():
        assert type(stored[name]) is type(fresh) and use(stored[name]) == use(fresh), name


@pytest.mark.filterwarnings("ignore:.*cannot be spelled")
def test_stored_ngram_decoders_open(fixtures, monkeypatch):
    monkeypatch.chdir(fixtures)
    decoder, adapter = pickle.loads(Path("formats/ngram.v1.pickle").read_bytes())
    scores = np.load("speech/ss-0880.npy")
    fresh = ctcgraph.LmDecoder(
        "speech/tokens.txt", "ngram/tiny.trie.bin", alpha=0.1, hotwords=["HE"]
    )
    assert ctcgraph.decode(decoder, scores) == ctcgraph.decode(fresh, scores)
    assert adapter.decode(scores) == "HE WAS NOT AN ILL DISPOSED YOUNG MAN"
    assert (adapter._language_model.alpha, adapter._language_model.order) == (0.1, 4)


def test_a_later_version_is_refused(made):
    features = made["Features"][0]
    version, fields = features.__getstate__()
    with pytest.raises(ValueError, match="later ctcgraph"):
        features.__setstate__((version + 1, fields))


def test_stored_pickles_of_the_second_version_open(fixtures, monkeypatch):
    monkeypatch.chdir(fixtures)
    stored = pickle.loads(Path("formats/objects.v2.pickle").read_bytes())
    pieces = ctcgraph.SentencePiece("pieces/unigram.model")
    assert stored["Tokenizer"].encode(["he was"]).tolist() == pieces.encode(["HE WAS"])
    assert stored["NgramLm"].score("the cat") == ctcgraph.NgramLm("ngram/tiny.trie.bin").score(
        "the cat"
    )
    assert ctcgraph.hlg(stored["Vocabulary"]).frame_shift == 0.02
    assert ctcgraph.DecodingGraph.read("formats/hlg.v3").frame_shift == 0.02


def test_an_old_tokenizer_keeps_its_old_defaults():
    table = ctcgraph.SymbolTable(["<s>", "<pad>", "</s>", "<unk>", "|", "A", "AA"])
    # A pickle of version 1 makes this call.
    old = pickle.loads(pickle.dumps(ctcgraph.Tokenizer.__new__(ctcgraph.Tokenizer, table)))
    assert (old.blank, old.encode(["AA a"], warn=False).tolist()) == (1, [[5, 5, 3]])
