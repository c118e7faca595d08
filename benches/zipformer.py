"""Trains a small Zipformer of icefall's, unedited, on k2 and on our layer, and compares the losses.
Then it times our beam search beside icefall's.

Both sides have the transducer and CTC heads, the same weights and the same made-up batches. k2 1.23.4 has
no Swoosh, so its side gets the formula. Our side also has our CTC loss, by `ctcgraph.torch.install`.
"""

from __future__ import annotations

import argparse
import random
import sys
import tempfile
import warnings
from functools import partial
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any
from unittest.mock import MagicMock

import k2
import torch

import ctcgraph.k2
import ctcgraph.torch
from harness import compare, header, row

STEPS = 50
CLASSES = 40
TOLERANCE = 1e-3
# icefall imports these for work that is not done here.
UNUSED = [
    "icefall.checkpoint",
    "icefall.decode",
    "icefall.lm_wrapper",
    "icefall.rnn_lm.model",
    "icefall.transformer_lm.model",
    "kaldialign",
    "lhotse.dataset",
    "lhotse.dataset.signal_transforms",
    "lhotse.utils",
    "pypinyin",
    "pypinyin.contrib.tone_convert",
    "sentencepiece",
    "torch.utils.tensorboard",
]
UNUSED_CLASSES = "ContextGraph", "ContextState", "NgramLm"


def add_swoosh(side: str, shift: float, offset: float) -> None:
    def value(x: torch.Tensor) -> torch.Tensor:
        return torch.nn.functional.softplus(x - shift) - 0.08 * x - offset

    setattr(k2, f"swoosh_{side}", value)
    setattr(k2, f"swoosh_{side}_forward", value)
    setattr(
        k2, f"swoosh_{side}_forward_and_deriv", lambda x: (value(x), (x - shift).sigmoid() - 0.08)
    )


def new_model() -> Any:
    zipformer, model = import_module("zipformer"), import_module("model")
    encoder = zipformer.Zipformer2(
        downsampling_factor=(1, 2),
        num_encoder_layers=1,
        encoder_dim=48,
        encoder_unmasked_dim=32,
        num_heads=2,
        feedforward_dim=64,
        cnn_module_kernel=7,
    )
    return model.AsrModel(
        import_module("subsampling").Conv2dSubsampling(80, 48),
        encoder,
        import_module("decoder").Decoder(CLASSES, 32, 0, 2),
        import_module("joiner").Joiner(48, 32, 32, CLASSES),
        encoder_dim=48,
        decoder_dim=32,
        vocab_size=CLASSES,
        use_ctc=True,
    )


def speak(voices: torch.Tensor, texts: list[list[int]]) -> tuple[torch.Tensor, torch.Tensor]:
    speech = [voices[text].repeat_interleave(14, 0) for text in texts]
    return torch.nn.utils.rnn.pad_sequence(speech, batch_first=True), torch.tensor(
        list(map(len, speech))
    )


def train(layer: Any) -> tuple[torch.Tensor, Any, torch.Tensor]:
    """The simple, pruned and CTC losses of each step, the model, and the features of each token."""
    for name in "model", "scaling", "icefall.utils":
        vars(import_module(name))["k2"] = layer
    random.seed(0)
    torch.manual_seed(0)
    model, voices = new_model(), torch.randn(CLASSES, 80)
    optimizer = torch.optim.Adam(model.parameters(), 1e-3)
    history = []
    for _ in range(STEPS):
        texts = [random.choices(range(1, CLASSES), k=random.randint(4, 12)) for _ in range(6)]
        features, lengths = speak(voices, texts)
        losses = model(features, lengths, layer.RaggedTensor(texts), prune_range=5, lm_scale=0.25)[
            :3
        ]
        optimizer.zero_grad()
        (0.5 * losses[0] + losses[1] + 0.2 * losses[2]).backward()
        optimizer.step()
        history.append(torch.stack(losses).detach() / lengths.sum())
    return torch.stack(history), model.eval(), voices


@torch.no_grad()
def time_search(model: Any, voices: torch.Tensor, folder: Path) -> None:
    """Both searches have four hypotheses, one token a frame, and the same bigram model of the tokens."""
    pieces = [f"▁{first}{second}" for first in "abcdefg" for second in "abcdefg"][: CLASSES - 1]
    table = ctcgraph.SymbolTable(["<blk>", *pieces])
    texts = [random.choices(range(1, CLASSES), k=random.randint(20, 60)) for _ in range(200)]
    sentences = [" ".join(pieces[token - 1] for token in text) for text in texts]
    ctcgraph.NgramLm.estimate(sentences, order=2).write(folder / "lm.arpa")
    ctcgraph.SymbolTable(["<eps>", *pieces, "#0"]).write(folder / "tokens.txt")
    grammar = import_module("kaldilm").arpa2fst(
        str(folder / "lm.arpa"), disambig_symbol="#0", read_symbol_table=str(folder / "tokens.txt")
    )
    (folder / "G.txt").write_text(grammar)
    their_lm = import_module("icefall.ngram_lm").NgramLm(str(folder / "G.txt"), CLASSES)
    their_search = import_module("beam_search").modified_beam_search_ngram_rescoring
    decoder = import_module("zipformer_decoder").decoder_of(
        model, ctcgraph.Tokenizer(table), folder / "lm.arpa"
    )

    header("Utterances", "`modified_beam_search_ngram_rescoring`", "`TransducerDecoder`")
    for count in 1, 16:
        encoded, frames = model.forward_encoder(*speak(voices, texts[:count]))

        def ours(encoded: torch.Tensor = encoded, frames: torch.Tensor = frames) -> object:
            return decoder.decode(
                model.joiner.encoder_proj(encoded), frames, max_active=4, alpha=0.2
            )

        compare(
            str(count),
            partial(their_search, model, encoded, frames, their_lm, 0.2, 4),
            ours,
            turns=3,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("icefall", type=Path, help="its checkout")
    checkout = parser.parse_known_args()[0].icefall
    warnings.simplefilter("ignore")
    sys.modules["icefall"] = package = ModuleType("icefall")
    package.__path__ = [str(checkout / "icefall")]
    sys.modules.update({name: MagicMock() for name in UNUSED})
    sys.path.insert(0, str(checkout / "egs/librispeech/ASR/zipformer"))
    sys.path.append(str(Path(__file__).parents[1] / "examples"))
    vars(package).update(dict.fromkeys(UNUSED_CLASSES, MagicMock))
    vars(package)["NgramLmStateCost"] = import_module("icefall.ngram_lm").NgramLmStateCost
    add_swoosh("l", 4, 0.035)
    add_swoosh("r", 1, 0.313261687)

    theirs, *_ = train(k2)
    ctcgraph.torch.install()
    ours, model, voices = train(ctcgraph.k2)
    differences = (ours / theirs - 1).abs().amax(0)
    header(
        "Loss for each frame", "k2, first and last step", "ctcgraph", "Largest relative difference"
    )
    for column, name in enumerate(("Simple", "Pruned", "CTC")):
        ends = (f"{each[0, column]:.4f} to {each[-1, column]:.4f}" for each in (theirs, ours))
        row(name, *ends, f"{differences[column]:.0e}")
    if differences.max() > TOLERANCE:
        sys.exit("our losses do not follow k2's")
    with tempfile.TemporaryDirectory() as folder:
        time_search(model, voices, Path(folder))


if __name__ == "__main__":
    main()
