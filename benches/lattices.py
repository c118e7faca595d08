"""Lattice generation and rescoring beside k2, through icefall's own decode.py, on one thread."""

from __future__ import annotations

import argparse
import sys
import warnings
from functools import partial
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any
from unittest import mock

import k2
import numpy as np
import torch

import ctcgraph
import ctcgraph.icefall
import ctcgraph.k2
from harness import compare, header
from icefall_scripts import run_script

# icefall's defaults, in the order of `get_lattice`'s arguments.
BEAMS = 20, 8, 30, 10_000
NUM_PATHS = 100
NBEST_SCALE = 0.5
LM_SCALES = [step / 10 for step in range(1, 21)]
TURNS = 5


def load_decode(checkout: Path, layer: ModuleType) -> Any:
    """icefall/decode.py with this `k2`. What it imports from the rest of icefall is not used here."""
    unused = "", ".context_graph", ".lm_wrapper", ".ngram_lm", ".utils"
    spec = spec_from_file_location("decode", checkout / "icefall/decode.py")
    assert spec and spec.loader
    module = module_from_spec(spec)
    modules = {"k2": layer, "decode": module, **{f"icefall{name}": mock.Mock() for name in unused}}
    with mock.patch.dict(sys.modules, modules):
        spec.loader.exec_module(module)
    return module


class Side:
    """The graphs as icefall's recipes prepare them, and the calls that are timed."""

    def __init__(self, layer: Any, checkout: Path, folder: Path, clips: list[torch.Tensor]) -> None:
        self.decode = load_decode(checkout, layer)
        self.hlg = layer.Fsa.from_dict(torch.load(folder / "ours.pt"))
        self.hlg.lm_scores = self.hlg.scores.clone()
        words = layer.SymbolTable.from_file(str(folder / "data/lang/words.txt"))
        text = (folder / "data/lm/trigram.fst.txt").read_text()
        rows = layer.Fsa.from_openfst(text, acceptor=False).arcs.values().clone()
        rows[rows[:, 2] >= words["#0"], 2] = 0
        self.grammar = layer.arc_sort(layer.Fsa.from_fsas([layer.Fsa(rows)]))
        self.looped = layer.arc_sort(layer.add_epsilon_self_loops(self.grammar))
        for grammar in self.grammar, self.looped:
            grammar.lm_scores = grammar.scores.clone()
        self.log_probs = torch.nn.utils.rnn.pad_sequence(clips, batch_first=True)
        self.segments = torch.tensor([[at, 0, len(clip)] for at, clip in enumerate(clips)]).int()
        self.lattice = self.generate()

    def generate(self, count: int | None = None) -> Any:
        lattice = self.decode.get_lattice(self.log_probs, self.hlg, self.segments[:count], *BEAMS)
        assert len(lattice.lm_scores) > 0  # Reading it makes ours build the lattice.
        return lattice

    def rescore_nbest(self) -> Any:
        arguments = self.lattice.clone(), self.grammar, NUM_PATHS, LM_SCALES, NBEST_SCALE
        return self.decode.rescore_with_n_best_list(*arguments)

    def rescore_whole(self) -> Any:
        return self.decode.rescore_with_whole_lattice(self.lattice.clone(), self.looped, LM_SCALES)


def read_clips(data: Path) -> list[torch.Tensor]:
    """Their scores are halved, so that the lattices are not trivial."""
    return [torch.from_numpy(np.load(path)) / 2 for path in sorted(data.glob("speech/*.npy"))]


def in_lang_order(clips: list[torch.Tensor], data: Path, folder: Path) -> list[torch.Tensor]:
    model, lang = (
        ctcgraph.SymbolTable(at / "tokens.txt") for at in (data / "speech", folder / "data/lang")
    )
    columns = [0] + [model[lang[token]] for token in range(1, lang.num_classes)]
    return [clip[:, columns] for clip in clips]


def check(theirs: Side, ours: Side) -> None:
    """k2's lattice has some paths outside the beam too, so the exact check gives it ours."""

    def texts(side: Side, layer: Any) -> list[list[int]]:
        return [
            text for paths in side.rescore_whole().values() for text in layer.get_aux_labels(paths)
        ]

    found, on_own_lattice, own = texts(ours, ctcgraph.k2), texts(theirs, k2), theirs.lattice
    theirs.lattice = k2.Fsa(ours.lattice.arcs_as_tensor())
    theirs.lattice.aux_labels = k2.RaggedTensor(ours.lattice.aux_labels.tolist())
    theirs.lattice.lm_scores = ours.lattice.lm_scores
    if found != texts(theirs, k2):
        sys.exit("whole-lattice rescoring finds other words than on k2")
    theirs.lattice, same = own, sum(a == b for a, b in zip(found, on_own_lattice))
    print(
        f"\nOur lattices have {ours.lattice.num_arcs:,} arcs. k2's have {own.num_arcs:,},", end=" "
    )
    print(f"of which {k2.connect(own).num_arcs:,} lie on a path.")
    print(f"Rescoring gives k2's words for {same} of {len(found)} pairs of clip and scale.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--data", type=Path, default=Path(__file__).parents[2] / "shared/data")
    parser.add_argument("icefall", type=Path, help="its checkout")
    args, _ = parser.parse_known_args()
    warnings.filterwarnings("ignore", "dropped")  # The lexicon has no <unk>.
    torch.set_num_threads(1)
    ctcgraph.set_num_threads(1)
    ctcgraph.icefall.save_lexicon_graphs(args.folder / "data/lang")
    run_script("ours", args.icefall.resolve(), "compile_hlg.py", args.folder, "bigram")
    clips = read_clips(args.data)
    reordered = in_lang_order(clips, args.data, args.folder)
    theirs, ours = (
        Side(layer, args.icefall, args.folder, reordered) for layer in (k2, ctcgraph.k2)
    )
    check(theirs, ours)

    decoder = ctcgraph.Decoder(
        ctcgraph.hlg(
            ctcgraph.Vocabulary(
                ctcgraph.Lexicon.read(args.data / "lm/lexicon.letters.txt"),
                args.data / "speech/tokens.txt",
            ),
            arpa=args.folder / "kjv.arpa",
            max_order=2,
        )
    )
    lm, generate = (
        ctcgraph.NgramLm(args.folder / "kjv.arpa"),
        partial(ctcgraph.lattices, decoder, clips, prefer_complete=True),
    )
    lattices = generate()

    def rescore_nbest() -> object:
        return [lattice.rescore(lm).nbest(NUM_PATHS) for lattice in lattices]

    def rescore_at_each_scale() -> object:
        return [
            lattice.rescore(lm, scale).best_path() for lattice in lattices for scale in LM_SCALES
        ]

    time = partial(compare, turns=TURNS)
    header("Call", "k2", "ctcgraph")
    time("`get_lattice`, with its arcs read", theirs.generate, ours.generate)
    time("The same, for one utterance", partial(theirs.generate, 1), partial(ours.generate, 1))
    time("`rescore_with_n_best_list`", theirs.rescore_nbest, ours.rescore_nbest)
    time("`rescore_with_whole_lattice`", theirs.rescore_whole, ours.rescore_whole)
    time("`ctcgraph.lattices`, beside `get_lattice`", theirs.generate, generate)
    time(
        "`rescore` and `nbest`, beside `rescore_with_n_best_list`",
        theirs.rescore_nbest,
        rescore_nbest,
    )
    time("`rescore` at each scale, beside the same", theirs.rescore_nbest, rescore_at_each_scale)


if __name__ == "__main__":
    main()
