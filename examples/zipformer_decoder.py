"""Decodes audio files with icefall's Zipformer, a word language model and hotwords.

Run it in the recipe's folder, with the options that gave the model its size:

    cd icefall/egs/librispeech/ASR
    PYTHONPATH=zipformer:../../.. python -m ctcgraph.k2 zipformer_decoder.py \\
        --checkpoint pretrained.pt --tokens tokens.txt --lm lm.arpa --hotwords names.txt a.wav b.wav
"""

from __future__ import annotations

import argparse
from importlib import import_module
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

import ctcgraph
from ctcgraph.torch import TransducerDecoder

SAMPLE_RATE = 16_000


def decoder_of(
    model: Any, tokenizer: ctcgraph.Tokenizer, lm: ctcgraph.NgramLm | Path | None
) -> TransducerDecoder:
    """It takes the encoder's output after `model.joiner.encoder_proj`."""

    def predictor(tokens: Tensor, context: Tensor | None) -> tuple[Tensor, Tensor]:
        """The state of a stateless predictor is its last tokens."""
        if context is None:
            context = tokens.new_full((len(tokens), model.decoder.context_size), -1)
        context = torch.cat([context[:, 1:], tokens[:, None]], dim=1)
        return model.joiner.decoder_proj(model.decoder(context, need_pad=False)[:, 0]), context

    def joiner(encoded: Tensor, predicted: Tensor) -> Tensor:
        logits: Tensor = model.joiner(encoded, predicted, project_input=False)
        return logits

    return TransducerDecoder(tokenizer, predictor, joiner, lm, max_symbols=1)


def features_of(path: Path) -> Tensor:
    kaldifeat, soundfile = import_module("kaldifeat"), import_module("soundfile")
    samples, rate = soundfile.read(path, dtype="float32", always_2d=True)
    if rate != SAMPLE_RATE:
        raise SystemExit(f"{path} has {rate} samples a second, and the model takes {SAMPLE_RATE}")
    options = kaldifeat.FbankOptions()
    options.frame_opts.dither, options.frame_opts.snip_edges = 0, False
    options.mel_opts.num_bins, options.mel_opts.high_freq = 80, -400
    features: Tensor = kaldifeat.Fbank(options)(torch.from_numpy(samples.mean(1)))
    return features


@torch.no_grad()
def main() -> None:
    recipe, parser = import_module("train"), argparse.ArgumentParser(description=__doc__)
    for name in "--checkpoint", "--tokens", "--lm", "--hotwords":
        parser.add_argument(name, type=Path, required=name in ("--checkpoint", "--tokens"))
    parser.add_argument("--context-size", type=int, default=2)
    parser.add_argument("audio", type=Path, nargs="+")
    recipe.add_model_arguments(parser)
    args, params = parser.parse_args(), recipe.get_params()
    table = ctcgraph.SymbolTable(args.tokens)
    params.update(vars(args), blank_id=table.blank, vocab_size=table.num_classes)
    model = recipe.get_model(params).eval()
    model.load_state_dict(torch.load(args.checkpoint, map_location="cpu")["model"])

    def encode(path: Path) -> Tensor:
        features = features_of(path)
        encoded, _ = model.forward_encoder(features[None], torch.tensor([len(features)]))
        projected: Tensor = model.joiner.encoder_proj(encoded[0])
        return projected

    decoder = decoder_of(model, ctcgraph.Tokenizer(table), args.lm)
    found = decoder.decode(list(map(encode, args.audio)), hotwords=args.hotwords)
    for path, best in zip(args.audio, found):
        print(path.stem, best.text)


if __name__ == "__main__":
    main()
