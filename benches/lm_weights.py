"""The word error rate of two real models at each weight of the language model, which the defaults follow."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import torch
from huggingface_hub import snapshot_download
from transformers import AutoModelForCTC, AutoProcessor

import ctcgraph
from harness import header, row
from spoken_sets import Utterance, prompts, samples_of, verses

ROOT = Path(__file__).parents[1]
MODELS = {"w2v": "facebook/wav2vec2-base-960h", "parakeet": "nvidia/parakeet-ctc-0.6b"}
ALPHAS = 0.1, 0.2, 0.3, 0.4, 0.6, 0.8


@torch.no_grad()
def scores_of(model: str, utterances: list[Utterance], cache: Path) -> list[Any]:
    if not cache.exists():
        network = AutoModelForCTC.from_pretrained(model, dtype=torch.float32).eval()
        processor = AutoProcessor.from_pretrained(model)
        scores = {}
        for key, path, _ in utterances:
            inputs = processor(samples_of(path), sampling_rate=16000, return_tensors="pt")
            scores[key] = network(**inputs).logits[0].log_softmax(-1).numpy()
        np.savez(cache, **scores)
    stored = np.load(cache)
    return [stored[key] for key, _, _ in utterances]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=ROOT.parent / "shared/data")
    parser.add_argument("--cache", type=Path, default=ROOT / "target/lm_weights")
    args = parser.parse_args()
    args.cache.mkdir(parents=True, exist_ok=True)
    lm = ctcgraph.NgramLm(args.data / "lm/kjv.arpa.gz")
    sets = {"verses": list(verses(args.cache)), "prompts": list(prompts())}
    header("Model", "Speech", "Words", "No LM", "Default", *(f"{alpha}" for alpha in ALPHAS))
    for short, model in MODELS.items():
        tokenizer = ctcgraph.Tokenizer(snapshot_download(model, allow_patterns="*.json"))
        decoder = ctcgraph.LmDecoder(tokenizer, lm)
        for name, utterances in sets.items():
            scores = scores_of(model, utterances, args.cache / f"{name}.{short}.npz")
            found = [ctcgraph.transcribe(tokenizer, scores)]
            for alpha in None, *ALPHAS:
                found.append([best.text for best in ctcgraph.decode(decoder, scores, alpha=alpha)])
            texts = [text for _, _, text in utterances]
            errors = [ctcgraph.word_errors(texts, own, tokenizer=tokenizer) for own in found]
            row(model, name, str(errors[0].words), *(f"{100 * own.rate:.2f}" for own in errors))


if __name__ == "__main__":
    main()
