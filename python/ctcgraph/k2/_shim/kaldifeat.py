"""What `import kaldifeat` finds under `python -m ctcgraph.k2`: the filterbanks that icefall's scripts use,
computed on the CPU by kaldi-native-fbank."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch

try:
    import kaldi_native_fbank as native
except ImportError as cause:
    raise ImportError(
        "kaldifeat is answered by another package: pip install kaldi-native-fbank"
    ) from cause


class FbankOptions(native.FbankOptions):  # type: ignore[misc]
    """Kaldi's options and defaults, and the device of the features."""

    def __init__(self) -> None:
        super().__init__()
        self.frame_opts.dither, self.mel_opts.num_bins = 1.0, 23
        self.device: torch.device | str = torch.device("cpu")


class OnlineFbank:
    def __init__(self, opts: FbankOptions) -> None:
        self.opts, self._native = opts, native.OnlineFbank(opts)

    @property
    def num_frames_ready(self) -> int:
        return int(self._native.num_frames_ready)

    def is_last_frame(self, frame: int) -> bool:
        return bool(self._native.is_last_frame(frame))

    def accept_waveform(self, sampling_rate: float, waveform: torch.Tensor) -> None:
        self._native.accept_waveform(sampling_rate, waveform.detach().float().cpu().numpy())

    def input_finished(self) -> None:
        self._native.input_finished()

    def get_frame(self, frame: int) -> torch.Tensor:
        return self.get_frames([frame])[0]

    def get_frames(self, frames: Sequence[int]) -> list[torch.Tensor]:
        return list(self._matrix(frames)[:, None])

    def _matrix(self, frames: Sequence[int]) -> torch.Tensor:
        rows = np.array([self._native.get_frame(frame) for frame in frames], np.float32)
        columns = self.opts.mel_opts.num_bins + self.opts.use_energy
        return torch.from_numpy(rows.reshape(len(frames), columns)).to(self.opts.device)


OnlineFeature = OnlineFbank


class Fbank(torch.nn.Module):
    def __init__(self, opts: FbankOptions) -> None:
        super().__init__()
        self.opts = opts

    def forward(
        self,
        waves: torch.Tensor | Sequence[torch.Tensor],
        vtln_warp: float = 1.0,
        chunk_size: int | None = None,
    ) -> torch.Tensor | list[torch.Tensor]:
        if vtln_warp != 1.0:
            raise ValueError("this adapter has no VTLN")
        return (
            self._features(waves)
            if isinstance(waves, torch.Tensor)
            else list(map(self._features, waves))
        )

    def _features(self, wave: torch.Tensor) -> torch.Tensor:
        online = OnlineFbank(self.opts)
        online.accept_waveform(self.opts.frame_opts.samp_freq, wave)
        online.input_finished()
        return online._matrix(range(online.num_frames_ready))
