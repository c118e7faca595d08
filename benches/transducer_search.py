"""The search with a real TDT model: its errors with a language model and hotwords, and our share of its time."""

from __future__ import annotations

import argparse
import re
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from huggingface_hub import snapshot_download
from torch import Tensor
from transformers import AutoModelForTDT, AutoProcessor

import ctcgraph
from ctcgraph.audio._network import Transducer
from ctcgraph.torch import TransducerDecoder
from harness import duration, header, row
from spoken_sets import Utterance, bible, plain, prompts, samples_of, verses

ROOT = Path(__file__).parents[1]
MODEL = "nvidia/parakeet-tdt-0.6b-v3"
BATCH = 32
# So many utterances of each set are also decoded by Transformers.
COMPARED = 8
SILENCES = Path("/usr/share/asterisk/sounds/en/silence")
# A name is rare if the Bible has it fewer times.
RARE = 100


class Parakeet:
    def __init__(self, cache: Path) -> None:
        self.model = AutoModelForTDT.from_pretrained(MODEL, dtype=torch.float32).eval()
        self.processor, self.cache = AutoProcessor.from_pretrained(MODEL), cache
        self.tokenizer = ctcgraph.Tokenizer(snapshot_download(MODEL, allow_patterns="*.json"))
        self.network_seconds = 0.0

    def features(self, path: Path) -> Any:
        return self.processor(samples_of(path), sampling_rate=16000, return_tensors="pt")

    def encode(self, utterance: Utterance) -> Tensor:
        stored = self.cache / f"{utterance[0]}.npy"
        if not stored.exists():
            np.save(
                stored,
                self.model.get_audio_features(**self.features(utterance[1])).pooler_output[0],
            )
        return torch.from_numpy(np.load(stored))

    def generate(self, utterance: Utterance) -> str:
        tokens = self.model.generate(**self.features(utterance[1]), max_new_tokens=5000).sequences
        return " ".join(self.processor.batch_decode(tokens, skip_special_tokens=True)[0].split())

    def decoder(self, lm: ctcgraph.NgramLm | None) -> TransducerDecoder:
        parts = Transducer(self.model)
        networks = self.timed(parts.predictor), self.timed(parts.joiner)
        return TransducerDecoder(self.tokenizer, *networks, lm, parts.durations)

    def timed(self, network: Callable[..., Any]) -> Callable[..., Any]:
        def run(*inputs: Any) -> Any:
            start = time.perf_counter()
            outputs = network(*inputs)
            self.network_seconds += time.perf_counter() - start
            return outputs

        return run


def search(
    model: Parakeet,
    name: str,
    decoder: TransducerDecoder,
    encoded: list[Tensor],
    texts: list[str],
    **options: Any,
) -> list[str]:
    """Prints a row, and gives the texts."""
    start, model.network_seconds = time.perf_counter(), 0.0
    batches = (encoded[first : first + BATCH] for first in range(0, len(encoded), BATCH))
    found = [best.text for batch in batches for best in decoder.decode(batch, **options)]
    seconds, errors = (
        time.perf_counter() - start,
        ctcgraph.word_errors(texts, list(map(plain, found))),
    )
    counts = errors.insertions, errors.deletions, errors.substitutions, found.count("")
    row(
        name,
        f"{100 * errors.rate:.2f}",
        *map(str, counts),
        duration(seconds),
        f"{1 - model.network_seconds / seconds:.1%}",
    )
    return found


def missed(names: set[str], texts: list[str], found: list[str]) -> int:
    return sum(
        len(names & set(text.split()) - set(plain(own).split())) for text, own in zip(texts, found)
    )


def rare_names(texts: list[str]) -> set[str]:
    """Words that the Bible writes seldom, and only with a capital."""
    counts = Counter(re.findall("[A-Za-z']+", " ".join(bible())))
    words = {word.capitalize() for text in texts for word in text.split()}
    return {word.upper() for word in words if 0 < counts[word] < RARE and not counts[word.lower()]}


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=ROOT.parent / "shared/data")
    parser.add_argument("--cache", type=Path, default=ROOT / "target/lm_weights")
    args, _ = parser.parse_known_args()
    (args.cache / "tdt").mkdir(parents=True, exist_ok=True)
    model, lm = Parakeet(args.cache / "tdt"), ctcgraph.NgramLm(args.data / "lm/kjv.arpa.gz")
    alone, with_lm = model.decoder(None), model.decoder(lm)
    sets = {"Verses": list(verses(args.cache))[:84], "Prompts": list(prompts())}
    for name, utterances in sets.items():
        inputs = list(map(model.encode, utterances)), [text for _, _, text in utterances]
        words = sum(len(text.split()) for text in inputs[1])
        header(
            f"{name}, {words} words",
            "WER",
            "Inserted",
            "Deleted",
            "Substituted",
            "Lost",
            "Time",
            "Our share",
        )
        greedy = search(model, "Greedy", alone, *inputs)
        if greedy[:COMPARED] != list(map(model.generate, utterances[:COMPARED])):
            raise SystemExit("our greedy search does not give Transformers' text")
        search(model, "Beam search", alone, *inputs, max_active=8)
        search(model, "With the LM", with_lm, *inputs)
        if name == "Verses":
            names = rare_names(inputs[1])
        biased = search(
            model, f"With {len(names)} names as hotwords", alone, *inputs, hotwords=names
        )
        if name == "Verses":
            before, after = (missed(names, inputs[1], each) for each in (greedy, biased))
            print(
                f"Greedy search misses {before} of those names, and with hotwords {after} are missed."
            )
    silences = [model.encode((f"silence-{n}", SILENCES / f"{n}.wav", "")) for n in range(1, 6)]
    greedy, fused = ([it.text for it in each.decode(silences)] for each in (alone, with_lm))
    print(f"\nOn silence, greedy search gives {greedy}, and with the LM {fused}.")


if __name__ == "__main__":
    main()
