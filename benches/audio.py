"""What windows cost in accuracy, and what all around the model costs in time, beside Transformers' pipeline."""

from __future__ import annotations

import argparse
import json
import tempfile
import time
from pathlib import Path
from typing import Any

import av
import numpy as np
import piper
import transformers
from huggingface_hub import hf_hub_download

import ctcgraph
import ctcgraph.audio
from ctcgraph.audio._files import read_samples
from harness import duration, header, row, versus

VOICE = "rhasspy/piper-voices", "en/en_US/john/medium/en_US-john-medium.onnx"
PAUSE_SECONDS = 0.3


def write_mp3(path: Path, samples: Any, rate: int) -> Path:
    frame = av.AudioFrame.from_ndarray(samples[None], "fltp", "mono")
    frame.sample_rate, frame.pts = rate, 0
    with av.open(str(path), "w") as file:
        stream: Any = file.add_stream("libmp3lame", rate, layout="mono")
        file.mux([*stream.encode(frame), *stream.encode(None)])
    return path


def read_aloud(texts: list[str], path: Path) -> list[float]:
    """Writes one recording of synthetic speech, and gives the second at which each text ends."""
    hf_hub_download(VOICE[0], VOICE[1] + ".json")
    voice = piper.PiperVoice.load(hf_hub_download(*VOICE))
    pause = np.zeros(int(PAUSE_SECONDS * voice.config.sample_rate), np.float32)
    clips = [
        np.concatenate([*(it.audio_float_array for it in voice.synthesize(text)), pause])
        for text in texts
    ]
    write_mp3(path, 0.9 * np.concatenate(clips), voice.config.sample_rate)
    return list(np.cumsum([len(clip) for clip in clips]) / voice.config.sample_rate)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--model", default="facebook/wav2vec2-base-960h")
    args, inside = parser.parse_args(), []
    texts = [
        it["spoken"]
        for it in map(json.loads, (args.data / "book/truth.jsonl").open())
        if it["spoken"]
    ]

    def timed(network: Any, clips: Any, scores: Any = ctcgraph.audio.Network.scores) -> Any:  # type: ignore[attr-defined]
        start = time.perf_counter()
        result = scores(network, clips)
        inside.append(time.perf_counter() - start)
        return result

    ctcgraph.audio.Network.scores = timed  # type: ignore[attr-defined, assignment]
    model = ctcgraph.audio.Model(args.model)
    pipeline = transformers.pipeline("automatic-speech-recognition", args.model, chunk_length_s=30)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "book.mp3")
        ends = read_aloud(texts, path)
        samples = np.concatenate(list(read_samples(path, 0, model.sample_rate)[0]))
        clips = np.split(samples, [round(end * model.sample_rate) for end in ends[:-1]])
        alone = " ".join(model.transcribe(clip).text for clip in clips)
        inside.clear()
        start = time.perf_counter()
        windowed = model.transcribe(path).text
        ours = time.perf_counter() - start
    start = time.perf_counter()
    theirs = pipeline(samples)["text"]
    peer = time.perf_counter() - start

    header(f"{ends[-1] / 60:.1f} minutes", "Errors", "Time")
    for name, text, seconds in (
        ("Each sentence alone", alone, ""),
        ("Transformers' pipeline, from samples", theirs, duration(peer)),
        ("Our windows, from the mp3 file", windowed, versus(peer, ours)),
    ):
        row(name, str(ctcgraph.word_errors([" ".join(texts)], [text], compare="plain")), seconds)
    print(f"\nWe add {ours / sum(inside) - 1:.1%} to the model's own time.")


if __name__ == "__main__":
    main()
