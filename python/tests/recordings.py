"""Audio files for the tests."""

import wave
from pathlib import Path

import numpy as np

LIBRIVOX = Path("/usr/share/pocketsphinx/test/data/librivox")
WAV2VEC2 = "facebook/wav2vec2-base-960h"
CODECS = {
    ".wav": "pcm_f32le",
    ".flac": "flac",
    ".mp3": "libmp3lame",
    ".ogg": "libopus",
    ".m4a": "aac",
}


def samples_of(path):
    with wave.open(str(path)) as file:
        return np.frombuffer(file.readframes(file.getnframes()), np.int16) / np.float32(32768)


def write_audio(path, samples, rate=16_000):
    """`samples` are floats with a row for each channel, or a list of WAV files to join."""
    import av

    samples = (
        np.concatenate(list(map(samples_of, samples))) if isinstance(samples, list) else samples
    )
    samples, path = np.atleast_2d(samples), Path(path)
    layout = ["mono", "stereo"][len(samples) - 1]
    frame = av.AudioFrame.from_ndarray(samples, "fltp", layout)
    frame.sample_rate, frame.pts = rate, 0
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as file:
        stream = file.add_stream(CODECS[path.suffix], rate, layout=layout)
        file.mux([*stream.encode(frame), *stream.encode(None)])
    return path
