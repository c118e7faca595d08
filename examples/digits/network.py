"""A small convolutional acoustic model."""

from __future__ import annotations

import torch
from torch import Tensor, nn

SUBSAMPLING = 3


class Network(nn.Module):
    """Turns features [N, T, D] into logits [N, T // SUBSAMPLING, V]."""

    def __init__(self, dim: int, classes: int, width: int = 96, depth: int = 3) -> None:
        super().__init__()
        self.subsample = nn.Conv1d(dim, width, SUBSAMPLING, stride=SUBSAMPLING)
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.Conv1d(width, width, 5, padding=2), nn.ReLU()) for _ in range(depth)
        )
        self.classify = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, classes))

    def forward(self, features: Tensor, output_lengths: Tensor) -> Tensor:
        hidden = self.subsample(features.transpose(1, 2))
        # Padding is zeroed, so that an utterance's scores do not depend on its batch.
        is_speech = torch.arange(hidden.shape[2]) < output_lengths[:, None, None]
        for block in self.blocks:
            hidden = hidden + block(hidden * is_speech)
        logits: Tensor = self.classify(hidden.transpose(1, 2))
        return logits
