"""`ctcgraph.pyctcdecode`, against pyctcdecode's recorded results and under transformers."""

import json
import pickle
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

import ctcgraph
import pyctcdecode_calls as calls
from ctcgraph import pyctcdecode
from ctcgraph.pyctcdecode import kenlm

SPOKEN = "t h e | r/c a t"


@pytest.fixture
def decoder():
    with pytest.warns(ctcgraph.DataWarning, match="cannot be spelled"):
        return pyctcdecode.build_ctcdecoder(calls.LETTERS, calls.MODEL)


def scores(decoder, frames=SPOKEN):
    return np.log(calls.probabilities(decoder._alphabet.labels, frames))


def assert_close(found, expected):
    if isinstance(expected, list):
        assert len(found) == len(expected), (found, expected)
        for pair in zip(found, expected):
            assert_close(*pair)
    else:
        assert found == (
            pytest.approx(expected, abs=1e-4) if isinstance(expected, float) else expected
        )


@pytest.mark.filterwarnings("ignore:.*cannot be spelled")
def test_texts_times_and_scores_are_pyctcdecodes(fixtures):
    recorded = json.loads((fixtures / "ngram/pyctcdecode.json").read_text(encoding="utf-8"))
    found = calls.results(pyctcdecode)
    assert found.keys() == recorded.keys()
    for name, expected in recorded.items():
        assert_close([name, found[name]], [name, expected])


@pytest.mark.filterwarnings("ignore:.*cannot be spelled")
def test_batches_pickles_and_start_states(decoder):
    batch = [scores(decoder), scores(decoder, "s/r a t")]
    assert decoder.decode_batch(None, batch) == list(map(decoder.decode, batch))
    assert decoder.decode_batch(None, []) == []
    lists = [[(text, *rest) for text, _, *rest in decoder.decode_beams(one)] for one in batch]
    assert decoder.decode_beams_batch(None, batch) == lists
    assert pickle.loads(pickle.dumps(decoder)).decode_beams_batch(None, batch) == lists

    decoder.reset_params(lm_score_boundary=False)
    _, state, _, _, first = decoder.decode_beams(batch[0])[0]
    second = decoder.decode_beams(batch[1], lm_start_state=state)[0][-1]
    whole = decoder.decode_beams(scores(decoder, SPOKEN + " | s/r a t"))[0][-1]
    assert first + second == pytest.approx(whole)


def test_bad_input_is_named(decoder, tmp_path):
    with pytest.raises(ValueError, match=r"\(7, 12\).* 13 labels"):
        decoder.decode(scores(decoder)[:, 1:])
    with pytest.raises(ValueError, match="NaN"):
        decoder.decode(scores(decoder) * np.nan)
    with pytest.warns(ctcgraph.DataWarning, match="no frames"):
        assert decoder.decode(scores(decoder)[:0]) == ""
    with pytest.warns(ctcgraph.DataWarning, match="empty hotword"):
        assert decoder.decode(scores(decoder), hotwords=["", "rat"]) == "the rat"
    with pytest.raises(ValueError, match="duplicate"):
        pyctcdecode.build_ctcdecoder(["a", "a"])
    decoder.save_to_dir(tmp_path)
    with pytest.raises(FileExistsError, match="would load"):
        pyctcdecode.build_ctcdecoder(["a"]).save_to_dir(tmp_path)
    other = pyctcdecode.LanguageModel(kenlm.Model(calls.MODEL.replace("arpa", "trie.bin")))
    with pytest.raises(FileExistsError, match=r"another model, tiny\.arpa"):
        other.save_to_dir(tmp_path / "language_model")
    (tmp_path / "language_model/attrs.json").write_text("{")
    with pytest.raises(ValueError, match=r"attrs\.json: Expecting"):
        decoder.load_from_dir(tmp_path)
    (tmp_path / "language_model").rename(tmp_path / "other")
    with pytest.raises(ValueError, match="has no language_model"):
        decoder.load_from_dir(tmp_path)


@pytest.mark.filterwarnings("ignore:.*cannot be spelled")
def test_a_hubs_repository_is_loaded_from_its_download(decoder, tmp_path, monkeypatch):
    decoder.save_to_dir(tmp_path / "someone/model")
    hub = SimpleNamespace(snapshot_download=lambda name, cache_dir, revision: f"{cache_dir}/{name}")
    monkeypatch.setitem(sys.modules, "huggingface_hub", hub)
    loaded = decoder.load_from_hf_hub("someone/model", str(tmp_path), revision="main")
    assert loaded.decode(scores(decoder)) == "the cat"


def test_kenlms_model_gives_kenlms_scores(fixtures):
    recorded = json.loads((fixtures / "ngram/scores.json").read_text(encoding="utf-8"))
    model = kenlm.Model(calls.MODEL)
    for sentence, expected in zip(recorded["sentences"], recorded["tiny.arpa"]):
        state, words = kenlm.State(), [*sentence.split(), "</s>"]
        model.BeginSentenceWrite(state)
        by_words = sum(model.BaseScore(state, word, state) for word in words)
        assert [model.score(sentence), by_words] == pytest.approx([expected] * 2, abs=4e-5)
        assert model.perplexity(sentence) == pytest.approx(10 ** (-expected / len(words)), 1e-4)


UNDER_TRANSFORMERS = """
import ctcgraph.pyctcdecode
ctcgraph.pyctcdecode.install()

import importlib.metadata, json, sys, numpy, torch, transformers as t
from pyctcdecode import build_ctcdecoder

folder, lm, labels = sys.argv[1], sys.argv[2], sys.argv[3:]
assert importlib.metadata.version("pyctcdecode") == "0.5.0"
json.dump({label: i for i, label in enumerate(labels)}, open(folder + "/vocab.json", "w"))
tokenizer = t.Wav2Vec2CTCTokenizer(folder + "/vocab.json", bos_token=None, eos_token=None)
parts = t.Wav2Vec2FeatureExtractor(), tokenizer, build_ctcdecoder(labels, lm, alpha=2.0, beta=4.0)
processor = t.Wav2Vec2ProcessorWithLM(*parts)
# The files of a published model. Transformers 5 saves others, in which its pipeline finds no LM.
tokenizer.save_pretrained(folder)
parts[2].save_to_dir(folder)
settings = {**parts[0].to_dict(), "processor_class": "Wav2Vec2ProcessorWithLM"}
json.dump(settings, open(folder + "/preprocessor_config.json", "w"))
torch.manual_seed(0)
sizes = dict(hidden_size=16, num_hidden_layers=1, num_attention_heads=2, intermediate_size=16)
config = t.Wav2Vec2Config(vocab_size=len(labels), conv_dim=[8] * 7, initializer_range=0.3, **sizes)
model = t.Wav2Vec2ForCTC(config).eval()
model.save_pretrained(folder)

audio = numpy.random.default_rng(0).normal(size=8000).astype("f")
logits = model(**processor(audio, sampling_rate=16000, return_tensors="pt")).logits.detach().numpy()
pipeline = t.pipeline("automatic-speech-recognition", folder, device="cpu")
timed = pipeline(audio, return_timestamps="word")
print(json.dumps({
    "type": pipeline.type,
    "greedy": tokenizer.decode(logits[0].argmax(-1)),
    "texts": [
        parts[2].decode_beams(logits[0])[0][0],
        timed["text"],
        " ".join(word["text"] for word in timed["chunks"]),
        processor.decode(logits[0]).text,
        *processor.batch_decode(logits).text,
    ],
}))
"""


def test_transformers_decodes_with_the_model(tmp_path):
    pytest.importorskip("transformers")
    command = [sys.executable, "-c", UNDER_TRANSFORMERS, tmp_path, calls.MODEL, *calls.LETTERS]
    ran = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)
    assert ran.returncode == 0, ran.stderr
    found = json.loads(ran.stdout.splitlines()[-1])
    [text] = set(found["texts"])
    assert found["type"] == "ctc_with_lm" and text and text != found["greedy"]
