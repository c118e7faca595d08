"""A model of Transformers, in the shape that the library's `AcousticModel` calls."""

from __future__ import annotations

import os
import sys
import warnings
from collections.abc import Iterator
from itertools import repeat
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from huggingface_hub import snapshot_download
from numpy.typing import NDArray
from torch import Tensor

from ..torch._networks import Networks
from ._files import read_samples

# Transformers has no public way to the number of frames.
FRAME_COUNTERS = "_get_feat_extract_output_lengths", "_get_subsampling_output_length"
# Larger batches gain nothing on a CPU, and leave its caches.
BATCH_SECONDS = {"cpu": 30.0, "cuda": 240.0}


def folder_of(name: str) -> str:
    """The folder with the configuration and the tokens, without downloading the weights."""
    if os.path.isdir(name):
        return name
    if name.startswith((".", "~")) or os.path.isabs(name) or os.path.exists(name):
        raise FileNotFoundError(f"{name} is not a folder")
    return str(snapshot_download(name, allow_patterns=["*.json", "*.model"]))


def be_quiet() -> None:
    """A command shows downloads on a terminal, and nothing else of Transformers' own."""
    transformers.logging.set_verbosity_error()
    warnings.formatwarning = lambda message, *_, **__: f"warning: {message}\n"
    if not sys.stderr.isatty():
        transformers.logging.disable_progress_bar()


class Transducer:
    """The predictor and the joiner of an RNN-T or TDT model."""

    def __init__(self, model: Any) -> None:
        self._decoder, self._joint, self.device = model.decoder, model.joint, model.device
        self._blank: int = model.config.blank_token_id
        self.durations: list[int] | None = getattr(model.config, "durations", None)
        self.max_symbols: int = model.config.max_symbols_per_step

    def predictor(self, tokens: Tensor, state: Any) -> tuple[Tensor, Any]:
        """It goes cell by cell. For one step on a CPU, `nn.LSTM` spends most of its time reordering weights."""
        output, lstm, cells = self._decoder.embedding(tokens), self._decoder.lstm, []
        zeros = output.new_zeros(len(tokens), lstm.hidden_size)
        for weights, cell in zip(lstm.all_weights, state or repeat((zeros, zeros))):
            cells.append(torch.lstm_cell(output, cell, *weights))
            output = cells[-1][0]
        return self._decoder.decoder_projector(output), cells

    def joiner(self, encoded: Tensor, predicted: Tensor) -> Tensor:
        logits: Tensor = self._joint(decoder_hidden_states=predicted, encoder_hidden_states=encoded)
        return logits

    def network(self, encoded: list[NDArray[np.float32]]) -> Networks:
        networks = Networks(self.predictor, self.joiner, self._blank)
        networks.read([torch.from_numpy(each).to(self.device) for each in encoded])
        return networks


def _kind_of(name: str) -> str:
    """What ends the name of Transformers' class for the model."""
    config = type(transformers.AutoConfig.from_pretrained(name, trust_remote_code=False))
    known = (
        kind
        for kind in ("TDT", "RNNT")
        if config in getattr(transformers, f"MODEL_FOR_{kind}_MAPPING", ())
    )
    return next(known, "CTC")


class Network:
    def __init__(self, name: str, device: str, language: str | None) -> None:
        self.folder = folder_of(name)
        self._extractor = transformers.AutoFeatureExtractor.from_pretrained(
            name, trust_remote_code=False
        )
        kind = _kind_of(name)
        model, report = getattr(transformers, f"AutoModelFor{kind}").from_pretrained(
            name, trust_remote_code=False, dtype=torch.float32, output_loading_info=True
        )
        # Transformers would fill them at random. That for masking is used only in training.
        if missing := [key for key in report["missing_keys"] if "masked_spec_embed" not in key]:
            raise ValueError(f"it has not been trained for {kind}: its weights lack {min(missing)}")
        if language is not None and getattr(model.config, "adapter_attn_dim", None):
            model.load_adapter(language)
        self._model = model.to(device).eval()
        self.transducer = None if kind == "CTC" else Transducer(model)
        self._count_frames = next(
            (getattr(model, it) for it in FRAME_COUNTERS if hasattr(model, it)), None
        )
        self.sample_rate: int = self._extractor.sampling_rate
        self.batch_seconds = BATCH_SECONDS.get(model.device.type, BATCH_SECONDS["cpu"])
        self.can_pad = bool(self._extractor.return_attention_mask and self._count_frames)

    def scores(self, clips: list[NDArray[np.float32]]) -> list[NDArray[np.float32]]:
        inputs = self._extractor(
            clips, sampling_rate=self.sample_rate, padding="longest", return_tensors="pt"
        )
        frames = [None] * len(clips)
        if self._count_frames and "attention_mask" in inputs:
            frames = self._count_frames(inputs["attention_mask"].sum(-1)).tolist()
        with torch.inference_mode():
            inputs = inputs.to(self._model.device)
            if self.transducer:
                scores = self._model.get_audio_features(**inputs).pooler_output
            else:
                scores = self._model(**inputs).logits.log_softmax(-1)
        return [own[:count] for own, count in zip(scores.cpu().numpy(), frames)]

    def read(self, path: Path, start: float) -> tuple[Iterator[NDArray[np.float32]], float | None]:
        return read_samples(path, start, self.sample_rate)
