"""The launcher's answer to `import kaldifeat`, against torchaudio's port of Kaldi's features."""

import runpy

import pytest
import torch

from ctcgraph.k2.__main__ import SHIM


def test_the_features_are_kaldis():
    pytest.importorskip("kaldi_native_fbank")
    kaldi = pytest.importorskip("torchaudio.compliance.kaldi")
    kaldifeat = runpy.run_path(f"{SHIM}/kaldifeat.py")
    opts, wave = kaldifeat["FbankOptions"](), torch.rand(8000, generator=torch.manual_seed(0)) - 0.5
    opts.device = torch.device("cpu")
    opts.frame_opts.dither, opts.frame_opts.snip_edges = 0, False
    opts.mel_opts.num_bins, opts.mel_opts.high_freq = 80, -400
    expected = kaldi.fbank(
        wave[None], snip_edges=False, num_mel_bins=80, high_freq=-400, energy_floor=0
    )

    fbank, online = kaldifeat["Fbank"](opts), kaldifeat["OnlineFbank"](opts)
    for chunk in wave.split(3000):
        online.accept_waveform(sampling_rate=16_000, waveform=chunk)
    online.input_finished()
    streamed = torch.cat([online.get_frame(frame) for frame in range(online.num_frames_ready)])
    for features in (fbank(wave), fbank([wave[:100], wave])[1], streamed):
        torch.testing.assert_close(features, expected, atol=5e-3, rtol=0)
