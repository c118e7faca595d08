"""Segmentation of a real model's scores, and its files, from Python and from the command."""

import dataclasses
import json
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import ctcgraph

MARKUP = r'He was <b>not</b> --> an "ill" & {\i1}disposed young man'


@pytest.fixture(scope="module")
def clips(speech):
    return [scores[:length] for scores, length in zip(speech.scores, speech.lengths)]


@pytest.fixture
def command(tmp_path, monkeypatch, fixtures, clips, speech):
    """Runs in a folder with the recordings a and b. The second has an unspoken sentence and markup."""
    monkeypatch.chdir(tmp_path)
    for name in ("texts", "scores"):
        Path(name).mkdir()
    np.save("scores/a.npy", clips[0])
    np.save("scores/b.npy", np.concatenate(clips[1:3]))
    Path("texts/a.txt").write_text(speech.texts[0])
    Path("texts/b.txt").write_bytes(f"Nobody said this.\r\n\r\n{MARKUP}\r\n".encode("utf-8-sig"))

    def run(line, status=0):
        name, *arguments = line.split()
        program = [
            sys.executable,
            "-m",
            "ctcgraph",
            name,
            "--tokens",
            fixtures / "speech/tokens.txt",
        ]
        ran = subprocess.run(
            program + arguments, capture_output=True, encoding="utf-8", check=False
        )
        assert ran.returncode == status, ran.stderr
        return ran

    return run


def objects(lines):
    return [json.loads(line) for line in lines.splitlines()]


def test_words_have_the_times_that_other_programs_found(fixtures, speech, clips):
    # Clip 1 has no text, and the text of clip 3 is never spoken.
    heard, written = [0, 1, 2, 4], [0, 2, 3, 4]
    offsets = dict(zip(heard, np.cumsum([0, *(len(clips[i]) for i in heard)])))
    found = ctcgraph.segment(
        ctcgraph.Tokenizer(fixtures / "speech/tokens.txt"),
        [f"“{speech.texts[i].capitalize()}.”" for i in written],
        np.concatenate([clips[i] for i in heard]),
        frame_shift=0.02,
    )
    assert pickle.loads(pickle.dumps(found)) == found
    assert (found[2].start, found[2].end, found[2].confidence, found[2].words) == (
        None,
        None,
        0,
        [],
    )
    for segment, clip in zip(found[:2] + found[3:], [0, 2, 4]):
        expected = np.array([times for _, *times in speech.expected[clip]["words"]]) + offsets[clip]
        np.testing.assert_allclose([(w.start, w.end) for w in segment.words], expected, atol=1)
        assert segment.start_seconds == pytest.approx(0.02 * segment.words[0].start)
        assert segment.confidence > 0.5


@pytest.mark.parametrize(("kind", "share"), [("none", 0), ("text", 0.5), ("speech", 0)])
def test_the_benchmarks_recordings_are_segmented(outside_data, wav2vec2, monkeypatch, kind, share):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benches")
    import segmentation

    pool = segmentation.read_utterances(outside_data("verses").parent, wav2vec2)
    recording = segmentation.with_run(pool, kind, share, seed=0)
    right, reported = segmentation.verdicts(segmentation.ours(wav2vec2, recording), recording.spans)
    assert np.mean(right) >= 0.98 and np.mean(reported) >= 0.95


def test_unrelated_text_warns_and_is_not_found(outside_data, wav2vec2):
    scores = np.load(outside_data("verses/scores.npz"))
    texts = ctcgraph.corpus.read_transcripts(outside_data("prompts/text")).values()
    with pytest.warns(ctcgraph.DataWarning, match="the text does not match the audio"):
        found = ctcgraph.segment(wav2vec2, texts, np.concatenate(list(scores.values())))
    assert not any(segment.confidence for segment in found)


def certain(path, classes):
    return np.where(np.eye(classes, dtype=bool)[path], 0, -20.0)


def test_pieces_and_pronunciations_are_units_too(fixtures):
    pieces = ctcgraph.Tokenizer(bpe=fixtures / "pieces/unigram.model")
    ids = pieces.encode(["HE WAS NOT", "A YOUNG MAN"]).tolist()
    path = [0, *(x for each in ids[0] + ids[1] for x in (each, 0))]
    found = ctcgraph.segment(
        pieces, ["He was not,", "a young man."], certain(path, len(pieces.table))
    )
    assert [(s.end, s.confidence) for s in found] == [(2 * len(ids[0]), 1), (len(path) - 1, 1)]

    tokens = ["<blk>", "SIL", "HH", "IY", "W", "AA", "Z"]
    lexicon = ctcgraph.Lexicon([("HE", ["HH", "IY"]), ("WAS", ["W", "AA", "Z"])])
    compiler = ctcgraph.GraphCompiler(ctcgraph.Vocabulary(lexicon, tokens).with_silence("SIL"))
    (found,) = ctcgraph.segment(compiler, ["He was."], certain([1, 2, 3, 1, 1, 4, 5, 6, 1], 7))
    assert [(w.start, w.end) for w in found.words] == [(1, 3), (5, 8)] and found.confidence == 1


def test_one_wrong_piece_is_enough_to_lower_the_confidence():
    pieces = ctcgraph.Tokenizer(
        ["<blk>", "▁THOU", "▁SHALT", "▁NOT", "▁GO", "▁UP", "▁INTO", "▁EGYPT"], unit="token"
    )
    scores = certain([x for each in (1, 2, 3, 4, 5, 6, 7) for x in (each, 0, 0)], 8) * 0.6
    for text in "▁THOU ▁SHALT ▁GO ▁UP ▁INTO ▁EGYPT", "▁THOU ▁SHALT ▁NOT ▁GO ▁NOT ▁INTO ▁EGYPT":
        (found,) = ctcgraph.segment(pieces, [text], scores)
        assert found.start == 0 and found.confidence < 0.5


@pytest.mark.parametrize(
    "text", ["42 was not an ill disposed young man", "He was not an ill disposed young 42"]
)
def test_a_number_at_the_edge_takes_the_frames_of_its_word(wav2vec2, clips, speech, text):
    (found,) = ctcgraph.segment(wav2vec2, [text], clips[1])
    (forced,) = ctcgraph.align(ctcgraph.ctc_graphs(wav2vec2.encode(speech.texts[1:2])), clips[1])
    expected = [(word.start, word.end) for word in forced.words]
    np.testing.assert_allclose([(w.start, w.end) for w in found.words], expected, atol=1)
    assert found.confidence > 0.8


def test_align_has_the_confidence_too(wav2vec2, clips, command, fixtures):
    texts = ["HE WAS NOT AN ILL DISPOSED YOUNG MAN", "HE WAS NOT AN ILL YOUNG MAN"]
    right, lacking = ctcgraph.align(ctcgraph.ctc_graphs(wav2vec2.encode(texts)), [clips[1]] * 2)
    assert right.confidence > 0.8 and lacking.confidence < 0.2
    # The words' own scores do not show it.
    assert min(word.score for word in lacking.words) > 0.5

    np.savez("two.npz", right=clips[1], lacking=clips[1])
    Path("text").write_text(f"right {texts[0]}\nlacking {texts[1]}\n")
    align = "align --delimiter | --delimiter-at after text --emissions two.npz"
    ran = command(f"{align} --min-confidence 0.5")
    (kept,) = objects(ran.stdout)
    assert (kept["key"], kept["confidence"]) == ("right", right.confidence)
    assert "kept 1 of 2 sentences and 149 of 298 frames" in ran.stderr


def test_the_command_lists_every_sentence_or_filters_them(command):
    ran = command("segment texts/b.txt --emissions scores/b.npy")
    unspoken, spoken = objects(ran.stdout)
    assert (unspoken["start"], unspoken["end"], unspoken["words"]) == (None, None, [])
    assert (spoken["key"], spoken["text"], spoken["start"], spoken["end"]) == ("b", MARKUP, 13, 132)

    Path("texts/c.txt").write_text("No scores.")
    Path("texts/b.txt").write_text("Nobody said this.\nHe was never an ill disposed young man")
    ran = command("segment texts --emissions scores --frame-shift 0.02 --min-confidence 0.5")
    assert [each["key"] for each in objects(ran.stdout)] == ["a"]
    assert "c.txt: this is left out, since it has no scores" in ran.stderr
    assert "kept 1 of 3 sentences and 0.002 of 0.004 hours" in ran.stderr
    assert "lost 1 that were not found and 1 below the minimum confidence" in ran.stderr


def test_text_stays_text_in_each_format(command, wav2vec2):
    def written(name):
        one = "texts/b.txt --emissions scores/b.npy"
        return command(f"segment {one} --frame-shift 0.02 --format {name}").stdout

    srt = written("srt")
    wrapped = MARKUP.replace(" & ", "\n& ")
    assert srt.replace("\u2060", "") == f"1\n00:00:00,260 --> 00:00:02,640\n{wrapped}\n\n"
    assert not any(markup in srt[32:] for markup in ("-->", "<b", "</", "{\\"))
    escaped = 'He was &lt;b&gt;not&lt;/b&gt; --&gt; an "ill"\n&amp; {\\i1}disposed young man'
    assert written("vtt") == f"WEBVTT\n\n1\n00:00:00.260 --> 00:00:02.640\n{escaped}\n\n"
    assert 'text = "{}"'.format(MARKUP.replace('"', '""')) in written("textgrid")
    assert [line.split()[4] for line in written("ctm").splitlines()] == MARKUP.split()
    (supervision,) = objects(written("lhotse"))
    assert (supervision["id"], supervision["text"]) == ("b-000001", MARKUP)
    assert (supervision["start"], supervision["duration"]) == (0.26, 2.38)
    assert supervision["alignment"]["word"][0][:3] == ["He", 0.26, 0.06]

    found = ctcgraph.segment(wav2vec2, ["Nobody said this.", MARKUP], np.load("scores/b.npy"))
    for name in ("srt", "vtt", "ctm"):
        ctcgraph.write_segments(f"b.{name}", found, frame_shift=0.02)
        assert Path(f"b.{name}").read_text("utf-8") == written(name)


def test_folders_give_a_data_directory_or_a_file_each(command):
    command("segment texts --emissions scores --frame-shift 0.02 --format kaldi -o data")
    assert Path("data/segments").read_text().splitlines()[1] == "b-000001 b 0.26 2.64"
    assert Path("data/text").read_text().splitlines()[1] == f"b-000001 {MARKUP}"
    assert Path("data/utt2spk").read_text() == "a-000000 a-000000\nb-000001 b-000001\n"
    assert Path("data/spk2utt").read_text() == Path("data/utt2spk").read_text()
    command("segment texts --emissions scores --frame-shift 0.02 --format vtt -o cues")
    assert sorted(path.name for path in Path("cues").glob("[!.]*")) == ["a.vtt", "b.vtt"]
    # With no record, a corrected file of the same name is not taken for its own.
    Path("cues/.ctcgraph.json").unlink()
    Path("cues/a.vtt").write_text("corrected")
    command("segment texts --emissions scores --frame-shift 0.02 --format vtt -o cues", 1)
    assert Path("cues/a.vtt").read_text() == "corrected"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("texts/a.txt --emissions scores/a.npy -o a.srt", "needs --frame-shift"),
        ("texts --emissions scores --frame-shift 1 --format srt", "name a directory"),
        ("other.txt --emissions scores", "no text has the key of a recording"),
        ("empty.txt --emissions scores/a.npy", "empty.txt: "),
        ("other.txt --emissions scores/a.npy --on-oov error", "other.txt:3"),
        ("other.txt --emissions nan.npy", "nan.npy: frame 0"),
    ],
)
def test_bad_input_is_named(command, arguments, message):
    Path("other.txt").write_text("One\n\n2\n")
    Path("empty.txt").write_text("\n")
    np.save("nan.npy", np.full((3, 32), np.nan))
    assert message in command(f"segment {arguments}", status=1).stderr


def test_edited_segments_are_checked_and_a_line_break_ends_no_cue(wav2vec2, clips, tmp_path):
    (found,) = ctcgraph.segment(
        wav2vec2, ["He was not\n\nan ill disposed young man"], clips[1], frame_shift=100
    )
    ctcgraph.write_segments(tmp_path / "a.srt", [found], max_cue_seconds=1e5)
    assert "00:21:40,000 --> 03:40:00,000\nHe was not an ill" in (tmp_path / "a.srt").read_text()
    with pytest.raises(ctcgraph.FormatError, match="segment 0 is empty or out of order"):
        ctcgraph.write_segments(tmp_path / "a.json", [dataclasses.replace(found, end=20)])


def test_a_sentence_past_the_limit_is_refused(wav2vec2, clips):
    with pytest.raises(ctcgraph.TextError, match=r"text 1.* sentence"):
        ctcgraph.segment(wav2vec2, ["He was.", "he was " * 600_000], clips[0])
