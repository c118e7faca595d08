"""The readers and writers of `ctcgraph.corpus`."""

import struct

import numpy as np
import pytest

import ctcgraph
from ctcgraph import corpus
from ctcgraph.corpus import Features, MlfEntry, MlfLabel


@pytest.fixture
def librivox(fixtures, monkeypatch):
    monkeypatch.chdir(fixtures / "librivox")


def htk_file(key):
    """HTK's own file, read by hand."""
    with open(f"mfcc/{key}.mfc", "rb") as file:
        frames, _, size, _ = struct.unpack(">iihh", file.read(12))
        return np.frombuffer(file.read(frames * size), ">f4").reshape(frames, -1)


def test_batches_hold_features_and_graphs(librivox, wav2vec2):
    options = {"subsampling": 2, "lost_frames": 1, "max_frames": 1500, "padding": -1.0}
    data = ctcgraph.Corpus("chunk_dots.scp", "words.mlf", wav2vec2, **options)
    texts, batches = corpus.read_transcripts("text"), list(data)
    assert sorted(key for batch in batches for key in batch.keys) == sorted(texts)
    assert (len(batches), data.dim, data.utterances["ss-0880"]) == (data.num_batches(), 13, 297)
    for batch in batches:
        assert batch.graphs == ctcgraph.ctc_graphs(wav2vec2.encode(texts[k] for k in batch.keys))
        assert batch.output_lengths.tolist() == ((batch.lengths - 1) // 2).tolist()
        for key, features, length in zip(batch.keys, batch.features, batch.lengths):
            assert (features[:length] == htk_file(key)).all() and (features[length:] == -1).all()
    assert [b.keys for b in data.resume(batches[0].position)] == [b.keys for b in batches[1:]]


def test_a_misspelled_option_is_named(librivox, wav2vec2):
    with pytest.raises(TypeError, match="'max_frame'"):
        ctcgraph.Corpus("chunk_dots.scp", "words.mlf", wav2vec2, max_frame=3)


def test_what_is_left_out_is_reported(librivox, wav2vec2):
    with pytest.warns(ctcgraph.DataWarning):
        data = ctcgraph.Corpus("chunk_dots.scp", "words.mlf", wav2vec2, subsampling=7)
    problems = corpus.check("chunk_dots.scp", "words.mlf", wav2vec2, subsampling=7)
    assert 0 < len(data.skipped) == 5 - len(data.utterances)
    assert {problem.key for problem in problems} == set(data.skipped)


def test_features_are_read_spliced_and_written(librivox, tmp_path):
    features, matrix = Features("chunk_dots.scp"), htk_file("ss-0880")
    assert (len(features), "ss-0880" in features, features.get("other")) == (5, True, None)
    assert (features["ss-0880"] == matrix).all()
    spliced = Features("chunk_dots.scp", context=(1, 0), trim=1, double=True)
    expected = np.hstack([matrix[:-2], matrix[1:-1]])
    assert spliced["ss-0880"].dtype == np.float64 and (spliced["ss-0880"] == expected).all()
    assert (corpus.splice(matrix, (1, 0), trim=1) == expected).all()
    assert spliced.header("ss-0880")[:2] == expected.shape

    corpus.write_htk(tmp_path / "a.htk", matrix, kind="MFCC_0", period=5)
    assert Features(tmp_path / "a.htk").header(str(tmp_path / "a")) == (297, 13, "MFCC_0", 5)
    for text in (False, True):
        corpus.write_kaldi(tmp_path / "a.ark", {"a": matrix.T, "b": matrix}, text=text)
        assert (Features(tmp_path / "a.ark")["a"] == matrix.T).all()
    with pytest.raises(ValueError, match="shape"):
        corpus.write_kaldi(tmp_path / "b.ark", [("a", matrix), ("b", [1.0])])
    assert not (tmp_path / "b.ark").exists()


def test_mlfs_read_back(librivox, tmp_path):
    entries = list(corpus.read_mlf("nbest.mlf"))
    assert entries[0].alternatives
    entries.append(MlfEntry("*/a.lab", [MlfLabel("你", 0, 100_000, -1.5)], []))
    corpus.write_mlf(tmp_path / "a.mlf", entries, encoding="gbk", octal=True)
    assert list(corpus.read_mlf(tmp_path / "a.mlf", encoding="gbk")) == entries
    assert corpus.read_transcripts("align_phone.mlf", level=2)["ss-0880"].startswith("SIL HE WAS")
    corpus.write_mlf(tmp_path / "b.mlf", [MlfEntry("*/b.lab", ["A", "B"])])
    assert corpus.read_transcripts(tmp_path / "b.mlf") == {"b": "A B"}


def test_the_readers_of_frame_labels_agree(librivox, tmp_path):
    index = corpus.MlfIndex("align_phone.mlf")
    names = sorted({label.name for entry in index.values() for label in entry.labels})
    states = tmp_path / "states"
    states.write_text("\n".join(names))
    labels = [label for label in index["ss-0880"].labels if label.level == 1]
    expected = [names.index(x.name) for x in labels for _ in range(round((x.end - x.start) / 1e5))]
    assert index.frames("ss-0880") == len(expected)
    assert (
        list(corpus.MlfIndex("align_phone.mlf", states=states).frame_labels("ss-0880")) == expected
    )

    tnet = corpus.TNetReader("train.scp", labels={"phones": ("align_phone.mlf", states)})
    assert len(list(tnet)) == 5 and tnet[1].labels["phones"].tolist() == expected
    assert (tnet[1].features == htk_file("ss-0880")).all()

    config = tmp_path / "reader.cntk"
    config.write_text(f"""reader = [
        readerType = "HTKMLFReader"
        frameMode = false
        x = [ dim = 13 ; scpFile = "chunk_dots.scp" ]
        y = [ labelDim = {len(names)} ; mlfFile = "align_phone.mlf" ; labelMappingFile = "$S$" ]
    ]""")
    cntk = corpus.CntkReader(config, variables={"S": states})
    assert cntk.streams == {"x": 13, "y": len(names)}
    (sequence,) = (each for each in cntk.sweep() if each.key == "ss-0880")
    assert sequence.streams["y"].tolist() == expected
    assert (sequence.streams["x"] == htk_file("ss-0880")).all()


def test_best_words(tmp_path):
    (tmp_path / "vocab").write_text("0 9 a 0\n1 5 b 0\n2 1 c 1\n")
    vocabulary, scores = corpus.ClassVocabulary(tmp_path / "vocab"), [[1.0, 3, 2], [3, 1, 2]]
    assert vocabulary.best(scores, 2) == [["b", "c"], ["a", "c"]]
    vocabulary.write_best(tmp_path / "best", [scores, scores[:1]])
    assert (tmp_path / "best").read_text() == "b a \nb \n"
