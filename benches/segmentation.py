"""Segmentation beside ctc-segmentation: accuracy, speed, scaling, and what confidences are worth."""

from __future__ import annotations

import argparse
import random
import sys
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple, Optional

import numpy as np
from numpy.typing import NDArray

import ctcgraph
from harness import duration, header, median_seconds, row, timer, versus, with_peak_memory

Matrix = NDArray[np.float32]
Span = Optional[tuple[float, float]]
FRAMES_PER_MINUTE = 3000
# Half a second.
TOLERANCE = 25
SEEDS = 10


class Utterance(NamedTuple):
    """One with no scores is never spoken, and one with no text is not transcribed."""

    text: str | None
    scores: Matrix | None
    # From its first word to its last, by forced alignment.
    span: tuple[int, int]


class Recording(NamedTuple):
    sentences: list[str]
    scores: Matrix
    spans: list[Span]


def read_utterances(data: Path, tokenizer: ctcgraph.Tokenizer) -> list[Utterance]:
    utterances = []
    for folder in data / "verses", data / "prompts":
        archive = np.load(folder / "scores.npz")
        for key, text in ctcgraph.corpus.read_transcripts(folder / "text").items():
            scores = archive[key].astype(np.float32)
            words = force(tokenizer, text, scores).words
            utterances.append(Utterance(text, scores, (words[0].start, words[-1].end)))
    return utterances


def force(tokenizer: ctcgraph.Tokenizer, text: str, scores: Matrix) -> ctcgraph.Alignment:
    return ctcgraph.align(ctcgraph.ctc_graphs(tokenizer.encode([text])), scores)[0]


def shuffled(
    pool: Sequence[Utterance], minutes: float, rng: random.Random, faults: float = 0.1
) -> list[Utterance]:
    """The pool, shuffled again and again. A share of `faults` lose their scores, and as many their text."""
    parts: list[Utterance] = []
    frames = 0
    while True:
        for part in rng.sample(pool, len(pool)):
            if frames >= minutes * FRAMES_PER_MINUTE:
                return parts
            if (draw := rng.random()) < 2 * faults:
                part = part._replace(scores=None) if draw < faults else part._replace(text=None)
            parts.append(part)
            frames += 0 if part.scores is None else len(part.scores)


def joined(parts: Sequence[Utterance]) -> Recording:
    sentences, matrices, offset = [], [], 0
    spans: list[Span] = []
    for text, scores, (start, end) in parts:
        if text is not None:
            sentences.append(text)
            spans.append(None if scores is None else (offset + start, offset + end))
        if scores is not None:
            matrices.append(scores)
            offset += len(scores)
    return Recording(sentences, np.concatenate(matrices), spans)


def ours(tokenizer: ctcgraph.Tokenizer, recording: Recording) -> list[Span]:
    found = ctcgraph.segment(tokenizer, recording.sentences, recording.scores)
    return [None if s.start is None or s.end is None else (s.start, s.end) for s in found]


def theirs(tokenizer: ctcgraph.Tokenizer, symbols: list[str], recording: Recording) -> list[Span]:
    import ctc_segmentation as peer

    config = peer.CtcSegmentationParameters(char_list=symbols, index_duration=1)
    tokens = [np.array(ids) for ids in tokenizer.encode(recording.sentences).tolist()]
    matrix, starts = peer.prepare_token_list(config, tokens)
    timings, probabilities, _ = peer.ctc_segmentation(config, recording.scores, matrix)
    found = peer.determine_utterance_segments(
        config, starts, probabilities, timings, recording.sentences
    )
    return [(start, end) for start, end, _ in found]


def verdicts(found: Sequence[Span], expected: Sequence[Span]) -> tuple[list[bool], list[bool]]:
    """Whether each spoken sentence is right, and whether each unspoken one is reported as such."""
    pairs = list(zip(found, expected))
    spoken = [bool(a and np.allclose(a, b, 0, TOLERANCE)) for a, b in pairs if b]
    return spoken, [a is None for a, b in pairs if not b]


def accuracy(found: Sequence[Span], expected: Sequence[Span]) -> list[str]:
    return [
        f"{sum(each)} of {len(each)}, {np.mean(each):.1%}" for each in verdicts(found, expected)
    ]


def with_run(pool: Sequence[Utterance], kind: str, share: float, seed: int) -> Recording:
    """30 minutes, with a long run at `share` of the way. Its sentences occur elsewhere too."""
    rng = random.Random(seed)
    parts = shuffled(pool, 30, rng)
    run = {
        "none": [],
        "text": [part._replace(scores=None) for part in rng.sample(pool, 100)],
        "speech": [part._replace(text=None) for part in shuffled(pool, 10, rng, faults=0)],
    }[kind]
    at = round(share * len(parts))
    return joined(parts[:at] + run + parts[at:])


def report_accuracy(tokenizer: ctcgraph.Tokenizer, pool: Sequence[Utterance]) -> None:
    header(f"{SEEDS} recordings of 30 minutes", "Spoken and right", "Unspoken and reported")
    cases = [("As they are", "none", 0.0)] + [
        (f"{title}, {place}", kind, share)
        for kind, title in (
            ("text", "100 unspoken sentences"),
            ("speech", "10 untranscribed minutes"),
        )
        for share, place in ((0, "at the start"), (0.5, "in the middle"), (1, "at the end"))
    ]
    for title, kind, share in cases:
        recordings = [with_run(pool, kind, share, seed) for seed in range(SEEDS)]
        found = [span for each in recordings for span in ours(tokenizer, each)]
        row(title, *accuracy(found, [span for each in recordings for span in each.spans]))


def report_speed(tokenizer: ctcgraph.Tokenizer, symbols: list[str], recording: Recording) -> None:
    ctcgraph.set_num_threads(1)
    (own,) = median_seconds([timer(partial(ours, tokenizer, recording))])
    start = time.perf_counter()
    found = theirs(tokenizer, symbols, recording)
    peer = time.perf_counter() - start
    header("30 minutes, one thread", "Time", "Spoken and right", "Unspoken and reported")
    row("ctc-segmentation", duration(peer), accuracy(found, recording.spans)[0], "")
    row("`segment`", versus(peer, own), *accuracy(ours(tokenizer, recording), recording.spans))


def report_scaling(tokenizer: ctcgraph.Tokenizer, pool: Sequence[Utterance]) -> None:
    header(
        "One thread",
        "Time",
        "Memory beyond the scores",
        "Spoken and right",
        "Unspoken and reported",
    )
    for hours in 1, 10:
        recording = joined(shuffled(pool, 60 * hours, random.Random(0)))
        work = partial(ours, tokenizer, recording)
        (_, memory), (seconds,) = with_peak_memory(work), median_seconds([timer(work)], 3)
        row(f"{hours} h", duration(seconds), f"{memory:.0f} MB", *accuracy(work(), recording.spans))


def report_confidence(tokenizer: ctcgraph.Tokenizer, pool: Sequence[Utterance]) -> None:
    rng, vocabulary = random.Random(0), [word for each in pool for word in str(each.text).split()]

    def measures(removed: int, added: int) -> NDArray[np.float64]:
        rows = []
        for text, scores, _ in pool:
            assert text and scores is not None
            words = text.split()
            at = rng.randrange(1, len(words) - removed)
            words[at : at + removed] = rng.sample(vocabulary, added)
            found = force(tokenizer, " ".join(words), scores)
            rows.append([found.confidence, np.mean([word.score for word in found.words] or [0])])
        return np.array(rows)

    right = measures(0, 0)
    header(
        "The text",
        "Confidence of 0.5 or more",
        "AUC of the confidence",
        "AUC of the mean word score",
    )
    row("is right", f"{np.mean(right[:, 0] >= 0.5):.0%}", "", "")
    edits = {
        "lacks a word": (1, 0),
        "lacks two words": (2, 0),
        "has an extra word": (0, 1),
        "has a wrong word": (1, 1),
    }
    for title, edit in edits.items():
        wrong = measures(*edit)
        areas = (right[:, None] > wrong[None]).mean((0, 1))
        row(title, f"{np.mean(wrong[:, 0] >= 0.5):.0%}", *(f"{area:.3f}" for area in areas))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    data = parser.parse_known_args()[0].data
    if not (data / "verses").is_dir():
        print(f"segmentation is skipped: {data} has no verses; see --data", file=sys.stderr)
        return
    tokens = data / "speech/tokens.txt"
    tokenizer = ctcgraph.Tokenizer(tokens, delimiter="|", delimiter_at="after")
    pool = read_utterances(data, tokenizer)
    report_speed(tokenizer, tokens.read_text().split()[::2], with_run(pool, "none", 0, 0))
    report_accuracy(tokenizer, pool)
    report_scaling(tokenizer, pool)
    report_confidence(tokenizer, pool)


if __name__ == "__main__":
    main()
