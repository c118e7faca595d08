"""Makes subtitles from a long recording and its text, with wav2vec2. It needs torch and transformers.

python examples/subtitles.py book.wav book.txt book.srt

The audio has one channel of 16 bits at 16 kHz, and the text a sentence on each line.
"""

import sys
import wave
from pathlib import Path

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from transformers import AutoModelForCTC, AutoProcessor

import ctcgraph

MODEL = "facebook/wav2vec2-base-960h"
RATE = 16_000
# The model reads 20 s at a time. The 2 s at each side are only context, so windows overlap.
WINDOW_FRAMES, CONTEXT_FRAMES = 800, 100


def score(audio: wave.Wave_read, model: torch.nn.Module, hop: int) -> torch.Tensor:
    """The logits of the whole recording, with a frame for each `hop` samples."""
    processor, frames, parts = AutoProcessor.from_pretrained(MODEL), audio.getnframes() // hop, []
    for start in range(0, frames, WINDOW_FRAMES):
        print(f"\rscoring: {start / frames:.0%}", end="", file=sys.stderr)
        before = min(start, CONTEXT_FRAMES)
        audio.setpos((start - before) * hop)
        data = audio.readframes((before + WINDOW_FRAMES + CONTEXT_FRAMES) * hop)
        inputs = processor(
            np.frombuffer(data, np.int16) / 32768, sampling_rate=RATE, return_tensors="pt"
        )
        parts.append(model(**inputs).logits[0, before : before + WINDOW_FRAMES])
    print("\rscoring: 100%", file=sys.stderr)
    return torch.cat(parts)


if len(sys.argv) != 4:
    sys.exit(__doc__)
_, audio_path, text_path, output = sys.argv
lines = Path(text_path).read_text("utf-8-sig").splitlines()
sentences = [line.strip() for line in lines if line.strip()]

with wave.open(audio_path) as audio:
    if audio.getparams()[:3] != (1, 2, RATE) or audio.getnframes() < RATE:
        sys.exit("the audio must have one channel of 16 bits at 16 kHz, and last a second or more")
    model = AutoModelForCTC.from_pretrained(MODEL).requires_grad_(False)
    hop = model.config.inputs_to_logits_ratio
    logits = score(audio, model, hop)

folder = Path(hf_hub_download(MODEL, "vocab.json")).parent  # where the processor has its files
segments = ctcgraph.segment(ctcgraph.Tokenizer(folder), sentences, logits, logits=True, padding=10)
ctcgraph.write_segments(output, segments, frame_shift=hop / RATE)
for segment in segments:
    if segment.confidence < 0.5:
        problem = "not spoken" if segment.start is None else f"confidence {segment.confidence:.2f}"
        print(f"{problem}: {segment.text}", file=sys.stderr)
