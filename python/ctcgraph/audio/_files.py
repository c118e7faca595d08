"""Reading audio files through PyAV, which brings its own FFmpeg."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack
from itertools import chain
from pathlib import Path

import av
import numpy as np
from numpy.typing import NDArray

CHUNK_SAMPLES = 1 << 16
# A decoder needs some frames to settle after a seek.
PREROLL_SECONDS = 0.5


def read_samples(
    path: Path, start: float, rate: int
) -> tuple[Iterator[NDArray[np.float32]], float | None]:
    """Chunks of the mean of the channels from `start` seconds on, and the file's duration if it is known."""
    with ExitStack() as opened:
        # With a file object and no protocol, neither a name nor a playlist can lead to another source.
        file = opened.enter_context(open(path, "rb"))
        container = opened.enter_context(
            av.open(file, "r", container_options={"protocol_whitelist": "none"})
        )
        if not container.streams.audio:
            raise ValueError("it has no audio stream")
        seconds = container.duration / av.time_base if container.duration else None
        return _chunks(container, start, rate, opened.pop_all()), seconds


def _chunks(
    container: av.container.InputContainer, start: float, rate: int, opened: ExitStack
) -> Iterator[NDArray[np.float32]]:
    with opened:
        stream, origin = container.streams.audio[0], (container.start_time or 0) / av.time_base
        if start > PREROLL_SECONDS:
            container.seek(int((origin + start - PREROLL_SECONDS) * av.time_base))
        frames = container.decode(stream)
        first = next(frames, None)
        if first is None:
            return
        early = round((origin + start - (first.time or 0)) * rate) if start else 0
        resampler = av.AudioResampler("flt", rate=rate, frame_size=CHUNK_SAMPLES)
        for frame in chain([first], frames, [None]):
            for chunk in resampler.resample(frame):
                channels = chunk.to_ndarray().reshape(chunk.samples, -1)
                yield channels[max(early, 0) :] @ np.full(
                    channels.shape[1], 1 / channels.shape[1], np.float32
                )
                early -= chunk.samples
