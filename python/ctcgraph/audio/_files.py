"""Reading audio files through PyAV, which brings its own FFmpeg."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack
from itertools import chain, groupby
from pathlib import Path

import av
import numpy as np
from numpy.typing import NDArray

from ..errors import _warn

MAX_DAMAGE = 0.1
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


def _frames(container: av.container.InputContainer) -> Iterator[av.AudioFrame]:
    """As players do, it goes on after a damaged packet, or the tag between two joined MP3 files."""
    packets = damaged = 0
    for packet in container.demux(audio=0):
        packets += 1
        try:
            yield from packet.decode()
        except av.InvalidDataError:
            damaged += 1
    if damaged > MAX_DAMAGE * packets:
        raise ValueError(f"{damaged} of its {packets} packets are damaged")
    if damaged:
        _warn(f"{container.name}: {damaged} of {packets} packets are damaged, and were left out")


def _chunks(
    container: av.container.InputContainer, start: float, rate: int, opened: ExitStack
) -> Iterator[NDArray[np.float32]]:
    with opened:
        origin, early = (container.start_time or 0) / av.time_base, None
        if start > PREROLL_SECONDS:
            container.seek(int((origin + start - PREROLL_SECONDS) * av.time_base))
        for _, frames in groupby(
            _frames(container), lambda it: (it.rate, it.layout.name, it.format.name)
        ):
            resampler, first = (
                av.AudioResampler("flt", rate=rate, frame_size=CHUNK_SAMPLES),
                next(frames),
            )
            if early is None:
                early = round((origin + start - (first.time or 0)) * rate) if start else 0
            for chunk in chain.from_iterable(
                map(resampler.resample, chain([first], frames, [None]))
            ):
                channels = chunk.to_ndarray().reshape(chunk.samples, -1)
                yield np.einsum("ij->i", channels[max(early, 0) :]) / channels.shape[1]
                early -= chunk.samples
