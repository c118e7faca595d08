"""Models, scores and words in the forms that people have them in."""

import json
import pickle

import numpy as np
import pytest
import torch

import ctcgraph
import ctcgraph.torch as ct


@pytest.fixture
def matrices(speech):
    return [row[:length] for row, length in zip(speech.scores, speech.lengths)]


@pytest.fixture
def decoder(speech, wav2vec2):
    return ctcgraph.Decoder(ctcgraph.hlg(wav2vec2, words=" ".join(speech.texts).split()))


def test_a_folder_gives_the_ids_and_texts_of_transformers(tmp_path):
    transformers = pytest.importorskip("transformers")
    tables = {
        "eng": ["<pad>", "[UNK]", "|", "a"],
        "ces": ["a", "c", "h", "ch", "|", "[UNK]", "<pad>"],
    }
    tables = {name: {token: i for i, token in enumerate(table)} for name, table in tables.items()}
    (tmp_path / "vocab.json").write_text(json.dumps(tables))
    theirs = transformers.Wav2Vec2CTCTokenizer(
        tmp_path / "vocab.json", unk_token="[UNK]", target_lang="ces"
    )
    theirs.add_tokens(["<noise>"])
    theirs.save_pretrained(tmp_path / "model")

    ours, text = ctcgraph.Tokenizer(tmp_path / "model"), "chac<noise>a hx"
    assert ours.table.to_dict() == theirs.get_vocab() and ours.blank == theirs.pad_token_id
    for tokenizer in (ours, pickle.loads(pickle.dumps(ours))):
        assert tokenizer.encode([text.upper()], warn=False).tolist() == [theirs(text).input_ids]
    path = [3, 3, 6, 3, 4, 0]
    scores = np.eye(ours.num_classes)[path]
    assert ctcgraph.transcribe(tmp_path / "model", scores) == [theirs.decode(path)]

    english = ctcgraph.Tokenizer(tmp_path / "model", language="eng")
    assert pickle.loads(pickle.dumps(english)).encode(["a a"]).tolist() == [[3, 2, 3]]


def test_the_new_flags_are_keywords(tmp_path):
    options = {"blank_id": 2, "normalize": "nfc", "special_tokens": True}
    tokenizer = pickle.loads(pickle.dumps(ctcgraph.Tokenizer(["\xe9", "<x>"], **options)))
    assert (tokenizer.blank, tokenizer.encode(["e\u0301<x>"]).tolist()) == (2, [[0, 1]])

    (tmp_path / "dict").write_text("A AH0\n")
    lexicon = ctcgraph.Lexicon.read(tmp_path / "dict", strip_stress=True)
    vocabulary = ctcgraph.Vocabulary(lexicon, ["AH"], blank_id=1)
    (tmp_path / "nemo").write_text('{"audio_filepath": "u.wav", "duration": 0.1, "text": "A A B"}')
    assert ctcgraph.corpus.oov(tmp_path / "nemo", vocabulary) == [("B", 1, "u")]
    problems = ctcgraph.corpus.check(None, tmp_path / "nemo", vocabulary, frame_shift=0.04)
    assert [problem.kind for problem in problems] == ["too-few-frames", "unknown-unit"]

    with pytest.warns(ctcgraph.DataWarning, match="--error-unit"):
        ctcgraph.word_errors(["山水人"], ["山 水"], error_unit="word")
    errors = ctcgraph.word_errors(["山水人"], ["山 水"])
    assert str(errors) == "%CER 33.33 [ 1 / 3, 0 ins, 1 del, 0 sub ]"


def test_a_list_of_matrices_is_a_batch(speech, wav2vec2, matrices, decoder):
    graphs, padded = (
        ctcgraph.ctc_graphs(wav2vec2.encode(speech.texts)),
        (speech.scores, speech.lengths),
    )
    losses, gradient = ctcgraph.loss(graphs, *padded)
    listed = ctcgraph.loss(graphs, matrices)
    np.testing.assert_equal(listed, (losses, [g[:n] for g, n in zip(gradient, speech.lengths)]))
    tensors = [torch.tensor(matrix.T.copy()).T for matrix in matrices]
    words = [alignment.words for alignment in ctcgraph.align(graphs, *padded)]
    for module in (ctcgraph, ct):
        assert [alignment.words for alignment in module.align(graphs, tensors)] == words
        assert module.decode(decoder, tensors) == ctcgraph.decode(decoder, *padded)
    with pytest.raises(ValueError, match=r"differ in their classes: \[31, 32\]"):
        ctcgraph.decode(decoder, [matrices[0], matrices[0][:, 1:]])
    with pytest.raises(ValueError, match=r"log_probs\[0\] must have the shape \[frames, classes\]"):
        ctcgraph.decode(decoder, [matrix[None] for matrix in matrices])


def test_one_matrix_is_a_batch_of_one(speech, wav2vec2, matrices, decoder):
    graphs, matrix = ctcgraph.ctc_graphs(wav2vec2.encode(speech.texts[1:2])), matrices[1]
    losses, gradient = ctcgraph.loss(graphs, matrix[None])
    np.testing.assert_equal(ctcgraph.loss(graphs, matrix), (losses, gradient[0]))
    for module in (ctcgraph, ct):
        (alignment,) = module.align(graphs, torch.tensor(matrix), len(matrix))
        assert " ".join(word.word for word in alignment.words) == speech.texts[1]
        assert module.decode(decoder, torch.tensor(matrix))[0].text == speech.texts[1]


def test_hlg_takes_words_in_a_list_or_a_table(wav2vec2):
    assert ctcgraph.hlg(wav2vec2, words={"<eps>": 0, "HE": 7}).words["HE"] == 7
    with pytest.raises(ctcgraph.TextError, match="one word, found `NEW YORK`"):
        ctcgraph.hlg(wav2vec2, words=["HE", "NEW YORK"])


def test_aligning_on_a_graph_of_ones_own_gives_its_labels(wav2vec2, matrices, speech):
    graph = ctcgraph.hlg(wav2vec2, words=speech.texts[1].split())
    batch = ctcgraph.FsaVec([graph.fsa])
    for graphs in (graph.fsa, batch, ctcgraph.FsaVec.concat([batch])):
        (named,) = ctcgraph.align(graphs, matrices[1])
        assert [word.word for word in named.words] == speech.texts[1].split()
    (numbered,) = ctcgraph.align(ctcgraph.FsaVec.from_arrays(**batch.to_arrays()), matrices[1])
    assert [graph.words[int(word.word)] for word in numbered.words] == speech.texts[1].split()


def test_a_result_with_no_path_says_how_many_frames_it_needed():
    graphs, scores = ctcgraph.ctc_graphs([[1, 1]]), torch.zeros(2, 3, 2)
    alignments = ctcgraph.align(graphs, scores, [2, 3], frame_shift=0.01)
    assert [pickle.loads(pickle.dumps(each)).needed_frames for each in alignments] == [3, None]
    with pytest.raises(ValueError, match="needs 3 frames"):
        alignments[0].to_ctm("u")
    with pytest.raises(ctcgraph.ScoreError, match="needs 3"):
        ct.forced_align(scores[:1, :2], torch.tensor([[1, 1]]))
