"""From audio files to text and times, with tiny models of our own and with a real one."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import ctcgraph
from ctcgraph._native import run_command
from recordings import LIBRIVOX, WAV2VEC2, write_audio

transformers = pytest.importorskip("transformers")
audio = pytest.importorskip("ctcgraph.audio")

RATE = 16_000


def tiny_model(folder, masks=True):
    torch.manual_seed(0)
    folder.mkdir()
    tokens = ["<pad>", "<s>", "</s>", "<unk>", "|", *"ABCDE"]
    (folder / "vocab.json").write_text(json.dumps({token: id for id, token in enumerate(tokens)}))
    config = transformers.Wav2Vec2Config(
        vocab_size=len(tokens), hidden_size=16, num_hidden_layers=1, num_attention_heads=1, intermediate_size=16,
        conv_dim=(8, 8), conv_stride=(20, 16), conv_kernel=(20, 20), num_conv_pos_embeddings=4,
        num_conv_pos_embedding_groups=1, feat_extract_norm="layer" if masks else "group", initializer_range=1.0,
    )  # fmt: skip
    transformers.Wav2Vec2ForCTC(config).save_pretrained(folder)
    # It claims to mask padding, which a group norm does not.
    transformers.Wav2Vec2FeatureExtractor(return_attention_mask=True).save_pretrained(folder)
    return folder


@pytest.fixture
def run(tmp_path, monkeypatch, capfd):
    """Runs a command in this process, which has imported Transformers already."""
    monkeypatch.chdir(tmp_path)

    def run(line, status=0):
        capfd.readouterr()
        ended = run_command(["ctcgraph", *line.split()])
        printed = capfd.readouterr()
        assert ended == status, printed.err
        return printed

    return run


def tones(seconds, rate=RATE):
    time = np.arange(int(seconds * rate)) / rate
    return (0.3 * np.sin(2 * np.pi * (200 + 60 * time) * time)).astype(np.float32)


@pytest.mark.parametrize("name", ["a.wav", "a.flac", "a.mp3", "a.ogg", "a.m4a"])
def test_any_format_rate_and_channels_give_the_same_samples(tmp_path, name):
    from ctcgraph.audio._files import read_samples

    write_audio(tmp_path / name, np.stack([1.5 * tones(3, 48_000), 0.5 * tones(3, 48_000)]), 48_000)
    for start in (0, 1.25):
        chunks, seconds = read_samples(tmp_path / name, start, RATE)
        samples, expected = np.concatenate(list(chunks)), tones(3)[int(start * RATE) :]
        assert seconds == pytest.approx(3, abs=0.1) and abs(len(samples) - len(expected)) < 500
        assert np.abs(samples[1000:20_000] - expected[1000:20_000]).mean() < 0.02


def test_joined_mp3_files_are_read_to_the_end(tmp_path):
    from ctcgraph.audio._files import read_samples

    parts = [
        write_audio(tmp_path / "a.mp3", tones(2, rate), rate).read_bytes()
        for rate in (RATE, RATE, 24_000)
    ]
    (tmp_path / "all.mp3").write_bytes(b"".join(parts))
    with pytest.warns(ctcgraph.DataWarning, match="all.mp3: . of .* packets"):
        samples = sum(map(len, read_samples(tmp_path / "all.mp3", 0, RATE)[0]))
    assert samples == pytest.approx(6 * RATE, rel=0.06)


@pytest.mark.parametrize("masks", [True, False])
def test_batches_leave_the_scores_unchanged(tmp_path, run, monkeypatch, masks):
    folder, sizes, scores = tiny_model(tmp_path / "model", masks), [], audio.Network.scores
    monkeypatch.setattr(
        audio.Network, "scores", lambda self, clips: sizes.append(len(clips)) or scores(self, clips)
    )
    for index in range(5):
        write_audio(tmp_path / f"clips/{index}.wav", tones(1 + index / 50), RATE)
    run("scores --model model --audio clips -o scores")
    assert (5 in sizes) == masks
    theirs = transformers.Wav2Vec2ForCTC.from_pretrained(folder)
    extract = transformers.Wav2Vec2FeatureExtractor.from_pretrained(folder)
    for index in range(5):
        inputs = extract(tones(1 + index / 50), sampling_rate=RATE, return_tensors="pt")
        expected = theirs(**inputs).logits[0].log_softmax(-1).detach()
        np.testing.assert_allclose(np.load(f"scores/{index}.npy"), expected, atol=0.02)


def test_a_bad_file_is_named_and_the_rest_are_done(tmp_path, run):
    tiny_model(tmp_path / "model")
    write_audio(tmp_path / "clips/good one.wav", tones(1), RATE)
    Path("clips/broken.mp3").write_text("not audio")
    printed = run("decode --model model --audio clips", status=1)
    assert printed.out.startswith("good_one ") and "clips/broken.mp3" in printed.err

    Path("wav.scp").write_text("a touch ran |\nb clips/good one.wav\nc missing.wav\n")
    printed = run("decode --model model --audio wav.scp -o found.json", status=1)
    assert (
        "wav.scp:1" in printed.err
        and "wav.scp:3: missing.wav" in printed.err
        and not Path("ran").exists()
    )
    assert json.loads(Path("found.json").read_text())["key"] == "b"
    assert "input" in run("decode --model model --audio clips -o clips/broken.mp3", status=1).err
    assert "none of the audio" in run("decode --model model --audio clips/broken.mp3", status=1).err


def test_manifests_name_stretches_of_files(tmp_path, run):
    model = audio.Model(tiny_model(tmp_path / "model"))
    write_audio(tmp_path / "data/a.wav", tones(3), RATE)
    recording = {"id": "a", "sources": [{"type": "file", "source": "data/a.wav"}]}
    entries = [
        {"audio_filepath": "a.wav", "offset": 1, "duration": 1.5, "text": "AB"},
        {"key": "wenet", "wav": "data/a.wav", "start": 1, "end": 2.5, "txt": "AB"},
        {
            "id": "cut",
            "start": 1,
            "duration": 1.5,
            "recording": recording,
            "supervisions": [{"id": "s", "text": "AB"}],
        },
    ]
    Path("data/all.jsonl").write_text("\n".join(map(json.dumps, entries)))
    losses = run("loss --model model --audio data/all.jsonl data/all.jsonl").out.splitlines()
    scores = model.scores(tones(3)[RATE : RATE * 5 // 2])
    expected, _ = ctcgraph.loss(ctcgraph.ctc_graphs(model.tokenizer.encode(["AB"])), scores)
    assert [json.loads(line)["loss"] for line in losses] == pytest.approx(
        [expected[0]] * 3, rel=1e-3
    )


def test_a_model_that_is_not_one_is_refused(tmp_path, run):
    folder = tiny_model(tmp_path / "model")
    write_audio(tmp_path / "a.wav", tones(1), RATE)
    transformers.Wav2Vec2ForCTC.from_pretrained(folder).wav2vec2.save_pretrained(folder)
    assert "not been trained for CTC" in run("decode --model model --audio a.wav", status=1).err
    (folder / "own.py").write_text("open('ran', 'w')")
    classes = {"AutoConfig": "own.Config", "AutoModelForCTC": "own.Model"}
    (folder / "config.json").write_text(json.dumps({"model_type": "own", "auto_map": classes}))
    assert "cannot be loaded" in run("decode --model model --audio a.wav", status=1).err
    assert not Path("ran").exists()


def test_without_the_extra_the_error_has_the_line_that_installs_it():
    program = "import sys; sys.modules['torch'] = None; from ctcgraph.__main__ import main; main(); import ctcgraph.audio"
    command = [sys.executable, "-c", program, "decode", "--model", "m", "--audio", __file__]
    errors = subprocess.run(command, capture_output=True, text=True, check=False).stderr
    assert errors.count("pip install 'ctcgraph[audio]'") >= 2 and errors.startswith("error: ")


def test_the_real_model_transcribes_and_segments_across_windows(real_model, speech, tmp_path):
    model = audio.Model(WAV2VEC2)
    clips = sorted(LIBRIVOX.glob("*.wav"))
    np.testing.assert_allclose(
        np.exp(model.scores(clips[1])), np.exp(speech.scores[1, : speech.lengths[1]]), atol=1e-2
    )
    scores = model.scores(write_audio(tmp_path / "book.mp3", [*clips, *clips[:2]]))
    texts = speech.texts + speech.texts[:2]
    (found,) = ctcgraph.decode(ctcgraph.LmDecoder(model.tokenizer, None), scores)
    assert (
        len(scores) > 30 * 50 and ctcgraph.word_errors([" ".join(texts)], [found.text]).rate < 0.04
    )

    book = "A title that nobody reads.\n\n" + " ".join(text.capitalize() + "." for text in texts)
    segments = ctcgraph.segment(model.tokenizer, book.replace("mister", "Mr."), scores)
    # Each clip has one frame fewer than its length.
    ends = (
        np.cumsum([0, *speech.lengths[:-1]])
        + np.arange(5)
        + [each["words"][-1][2] for each in speech.expected]
    )
    assert segments[0].start is None and min(each.confidence for each in segments[1:]) > 0.5
    np.testing.assert_allclose([each.end for each in segments[1:6]], ends, atol=8)

    ctcgraph.write_segments(
        tmp_path / "found.srt", found, frame_shift=model.frame_shift, max_line_chars=30
    )
    assert max(map(len, (tmp_path / "found.srt").read_text().splitlines())) <= 30
    words = model.align(
        clips[1], "He was not an ill-disposed young M.", readings={"M.": ["Monsieur", "man"]}
    ).words
    assert (words[-1].word, words[-1].start_seconds, words[-1].end_seconds) == ("M.", 2.4, 2.64)


@pytest.mark.parametrize("kind", ["RNNT", "TDT"])
def test_a_transducer_decodes_as_in_transformers_and_aligns(run, tmp_path, kind):
    from parakeet import PIECES, save_transducer, tiny_transducer

    network = tiny_transducer(kind)
    model = audio.Model(save_transducer(network, tmp_path / "model"))
    features = transformers.ParakeetFeatureExtractor()(
        tones(2), sampling_rate=RATE, return_tensors="pt"
    )
    generated = network.generate(**features, max_new_tokens=500).sequences[0].tolist()
    found = model.transcribe(tones(2))
    assert found.ids == [id for id in generated if id != len(PIECES) - 1] and len(found.ids) > 5
    assert model.frame_shift == 0.08

    write_audio(tmp_path / "a.wav", tones(2), RATE)
    given = "--model model --audio a.wav"
    assert run(f"decode {given}").out == f"a {model.transcribe('a.wav').text}\n"
    (tmp_path / "text").write_text("a ac de\n")
    run("lm text -o lm.arpa")
    listed = json.loads(run(f"decode {given} --lm lm.arpa --nbest 2 --json").out)
    assert listed["text"] == model.transcribe("a.wav", "lm.arpa", nbest=2).text
    assert "alpha" in run(f"decode {given} --lm lm.arpa --alpha 0.1,0.2 --reference text").out

    words = json.loads(run(f"align text {given}").out)["words"]
    aligned = model.align("a.wav", "ac de").words
    assert [it["word"] for it in words] == ["ac", "de"]
    assert [it["start"] for it in words] == pytest.approx([it.start_seconds for it in aligned])
    for line in "loss text", "segment text", "scores -o out", "align text --open-ends":
        assert "needs a CTC model" in run(f"{line} {given}", status=1).err
