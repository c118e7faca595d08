"""From audio to text and times, with a CTC, RNN-T or TDT model of Transformers. It needs `pip install 'ctcgraph[audio]'`."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._arrays import as_array
from .._native import Alignment, AudioScorer, LmDecoder, NgramLm, Tokenizer
from .._types import StrPath
from ..results import Hypothesis, Segment
from ..scoring import decode
from ..segmentation import align_text, segment

try:
    import torch

    from ..torch import TransducerDecoder
    from ._network import Network
except ImportError as cause:
    raise ImportError(f"{cause}: run pip install 'ctcgraph[audio]'") from cause

__all__ = ["Model"]


class Model:
    """A model, by its name on the Hugging Face Hub or its folder. No code from there is run.

    `audio` is always the path of a file of any length, or one channel of floats at `sample_rate`. `language`
    picks the adapter and the tokens of a model such as MMS.
    """

    tokenizer: Tokenizer
    frame_shift: float
    """The seconds from one frame to the next."""
    sample_rate: int

    def __init__(self, name: StrPath, device: object = "cpu", language: str | None = None) -> None:
        network = Network(os.fspath(name), str(device), language)
        self.tokenizer = Tokenizer(network.folder, language=language)
        self._scorer = AudioScorer(network, self.tokenizer.frame_shift)
        self.frame_shift, self.sample_rate = self._scorer.frame_shift, network.sample_rate
        self._transducer = network.transducer
        self._last: tuple[object, LmDecoder | TransducerDecoder] | None = None

    def scores(self, audio: StrPath | ArrayLike) -> NDArray[np.float32]:
        """The log-probabilities of a CTC model, as frames by classes."""
        if self._transducer:
            raise ValueError("scores and segment need a CTC model, and this is a transducer")
        return self._run(audio)

    def _run(self, audio: StrPath | ArrayLike) -> NDArray[np.float32]:
        if isinstance(audio, (str, os.PathLike)):
            return self._scorer.of_file(audio)
        samples = as_array(audio)
        if samples.ndim != 1 or samples.dtype.kind != "f":
            raise ValueError(
                f"samples are one channel of floats, not {samples.dtype} of shape {samples.shape}"
            )
        return self._scorer.of_samples(np.ascontiguousarray(samples, np.float32))

    def _encode(self, audio: StrPath | ArrayLike) -> list[torch.Tensor]:
        assert self._transducer
        return [torch.from_numpy(self._run(audio)).to(self._transducer.device)]

    def _decoder(self, lm: NgramLm | StrPath | None) -> LmDecoder | TransducerDecoder:
        """The last one serves again, unless its model is a file, which may have changed."""
        if self._last and self._last[0] is lm and isinstance(lm, (NgramLm, type(None))):
            return self._last[1]
        if model := self._transducer:
            parts = model.predictor, model.joiner, lm, model.durations
            self._last = (
                lm,
                TransducerDecoder(self.tokenizer, *parts, max_symbols=model.max_symbols),
            )
        else:
            self._last = lm, LmDecoder(self.tokenizer, lm)
        return self._last[1]

    def transcribe(
        self, audio: StrPath | ArrayLike, lm: NgramLm | StrPath | None = None, **options: Any
    ) -> Hypothesis:
        """What is said. It takes the keywords of `ctcgraph.decode`, such as `hotwords`."""
        decoder = self._decoder(lm)
        if isinstance(decoder, LmDecoder):
            return decode(decoder, self.scores(audio), **options)[0]
        return decoder.decode(self._encode(audio), **options)[0]

    def align(self, audio: StrPath | ArrayLike, text: str, **options: Any) -> Alignment:
        """The times of the words of a transcript, as by `ctcgraph.align_text` or `TransducerDecoder.align`."""
        shift = self.frame_shift
        if self._transducer and isinstance(decoder := self._decoder(None), TransducerDecoder):
            return decoder.align(self._encode(audio), None, [text], frame_shift=shift, **options)[0]
        return align_text(self.tokenizer, text, self.scores(audio), frame_shift=shift, **options)

    def segment(
        self, audio: StrPath | ArrayLike, text: StrPath | Iterable[str], **options: Any
    ) -> list[Segment]:
        """The times of the sentences of a long and imperfect text, as by `ctcgraph.segment`."""
        return segment(
            self.tokenizer, text, self.scores(audio), frame_shift=self.frame_shift, **options
        )
