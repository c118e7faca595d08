"""Recordings with their texts, inside and outside the domain of the Bible's language model."""

from __future__ import annotations

import gzip
import re
import subprocess
import wave
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torchaudio

VOICES = "en-us", "en-us+m3", "en-us+f2"
PROMPTS = Path("/usr/share/doc/asterisk-core-sounds-en/core-sounds-en.txt.gz")
# A key, its recording and its text.
Utterance = tuple[str, Path, str]


def plain(text: str) -> str:
    return " ".join(re.sub("[^A-Z' ]", " ", text.upper()).split())


def bible() -> list[str]:
    return subprocess.check_output(["bible", "-f", "gen1:1-rev22:21"], text=True).splitlines()


def verses(folder: Path) -> Iterator[Utterance]:
    """Synthetic speech of every 200th verse. The language model was not trained on those."""
    (folder / "verses").mkdir(exist_ok=True)
    for index, line in enumerate(bible()[100::200]):
        path, text = folder / f"verses/verse-{index:03}.wav", line.split(" ", 1)[1]
        if not path.exists():
            voice = VOICES[index % len(VOICES)]
            subprocess.check_call(["espeak-ng", "-s", "160", "-v", voice, "-w", path, text])
        yield path.stem, path, plain(text)


def prompts() -> Iterator[Utterance]:
    """Telephone prompts, which have little to do with the language model."""
    for line in gzip.decompress(PROMPTS.read_bytes()).decode(errors="replace").splitlines():
        key, _, text = line.partition(": ")
        path = Path(f"/usr/share/asterisk/sounds/en/{key}.wav")
        if path.exists() and not re.search(r"[\d\[\]<>*#(]", text) and " " in plain(text):
            yield key.replace("/", "-"), path, plain(text)


def samples_of(path: Path) -> Any:
    with wave.open(str(path)) as file:
        samples = np.frombuffer(file.readframes(file.getnframes()), np.int16) / 32768
        rate = file.getframerate()
    return torchaudio.functional.resample(torch.from_numpy(samples).float(), rate, 16000).numpy()
