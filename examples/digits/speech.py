"""Synthetic speech: strings of digits that espeak-ng speaks, as HTK features and an MLF."""

from __future__ import annotations

import io
import random
import subprocess
import wave
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ctcgraph.corpus import MlfEntry, MlfLabel, write_htk, write_mlf

DIGITS = ("ZERO", "ONE", "TWO", "THREE", "FOUR", "FIVE", "SIX", "SEVEN", "EIGHT", "NINE")
ACCENTS = ("en-us", "en-gb", "en-gb-x-rp")
TRAINING_VOICES = ("m1", "m2", "m4", "m5", "m7", "f1", "f2", "f4", "f5")
TEST_VOICES = ("m3", "m6", "f3")

FRAME_SHIFT = 0.01
WINDOW = 512
BANDS = 40


def write_corpus(folder: Path, name: str, voices: Sequence[str], size: int) -> None:
    """Writes `NAME.scp`, `NAME.mlf` and the features in `NAME/`."""
    choices = random.Random(name)
    (folder / name).mkdir(parents=True, exist_ok=True)
    script, labels = [], []
    for number in range(size):
        voice = voices[number % len(voices)]
        key = f"{voice}-{number:04}"
        words = choices.choices(DIGITS, k=choices.randint(2, 6))
        samples, rate = speak(" ".join(words).lower(), voice, choices)
        write_htk(folder / name / f"{key}.fbank", filterbank(samples, rate), kind="FBANK_Z")
        # `...` is the script's own folder.
        script.append(f"{key}=.../{name}/{key}.fbank\n")
        labels.append(MlfEntry(f"*/{key}.lab", [MlfLabel(word) for word in words]))
    (folder / f"{name}.scp").write_text("".join(script))
    write_mlf(folder / f"{name}.mlf", labels)


def speak(text: str, voice: str, choices: random.Random) -> tuple[NDArray[np.float64], int]:
    """The samples and their rate, at a random accent, speed, pitch and level of noise."""
    command = ["espeak-ng", "--stdout", "-v", f"{choices.choice(ACCENTS)}+{voice}"]
    command += ["-s", str(choices.randint(130, 190)), "-p", str(choices.randint(30, 70)), text]
    with wave.open(io.BytesIO(subprocess.check_output(command))) as audio:
        samples = np.frombuffer(audio.readframes(audio.getnframes()), np.int16) / 32768
        rate = audio.getframerate()
    samples = np.pad(samples, (rate // 10, 0))
    noise = np.random.default_rng(choices.getrandbits(32))
    return noise.normal(samples, choices.uniform(0.001, 0.01)), rate


def filterbank(samples: NDArray[np.float64], rate: int) -> NDArray[np.float64]:
    """The log energies of `BANDS` mel bands up to 8 kHz in each frame, less their means."""
    starts = np.arange(0, len(samples) - WINDOW, FRAME_SHIFT * rate).astype(int)
    frames = samples[starts[:, None] + np.arange(WINDOW)] * np.hanning(WINDOW)
    power = np.abs(np.fft.rfft(frames)) ** 2
    bins = np.log1p(np.fft.rfftfreq(WINDOW, 1 / rate) / 700)
    edges, step = np.linspace(0, np.log1p(8000 / 700), BANDS + 2, retstep=True)
    triangles = np.maximum(0, 1 - np.abs(bins[:, None] - edges[1:-1]) / step)
    # `@` would wake BLAS's threads, which cost more than so small a product.
    energies: NDArray[np.float64] = np.log(np.einsum("tf,fb->tb", power, triangles))
    energies -= energies.mean(axis=0)
    return energies
