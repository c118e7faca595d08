"""What lattices are worth: error rates, confidences and scaling. It leaves the data for lattices.py."""

from __future__ import annotations

import argparse
import subprocess
import sys
import warnings
from collections.abc import Sequence
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import ctcgraph
from algorithms import prepare
from harness import duration, header, row

Matrix = NDArray[np.float32]
LM_SCALE = 0.5
LATTICE_BEAMS = 4, 8, 12

# Prints the seconds, the arcs and the growth of the peak memory for one long utterance.
LONG_UTTERANCE = """
import resource, sys, time, numpy, ctcgraph
_, graph, scores, copies = sys.argv
decoder = ctcgraph.Decoder(ctcgraph.DecodingGraph.read(graph))
log_probs = numpy.tile(numpy.load(scores), (int(copies), 1))
def peak():
    return int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) / 1024
open("/proc/self/clear_refs", "w").write("5")
before, start = peak(), time.perf_counter()
(lattice,) = ctcgraph.lattices(decoder, log_probs, beam=14)
print(len(log_probs), time.perf_counter() - start, lattice.num_arcs, peak() - before)
"""


def read_verses(data: Path) -> tuple[list[Matrix], list[str]]:
    texts = dict(line.split(" ", 1) for line in (data / "verses/text").read_text().splitlines())
    scores = np.load(data / "verses/scores.npz")
    return [scores[key].astype(np.float32) for key in texts], list(texts.values())


def build(data: Path, order: int) -> ctcgraph.DecodingGraph:
    tokens, lexicon = data / "speech/tokens.txt", data / "lm/lexicon.letters.txt"
    units = ctcgraph.Vocabulary(ctcgraph.Lexicon.read(lexicon), tokens)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "dropped")  # The lexicon has no <unk>.
        return ctcgraph.hlg(units, arpa=data / "lm/kjv.arpa.gz", max_order=order, lm_scale=LM_SCALE)


def percent(errors: Sequence[ctcgraph.WordErrors]) -> str:
    wrong = sum(each.insertions + each.deletions + each.substitutions for each in errors)
    return f"{100 * wrong / sum(each.words for each in errors):.2f}"


def error_rate(found: Sequence[ctcgraph.Hypothesis], texts: Sequence[str]) -> str:
    return percent([ctcgraph.word_errors(texts, [each.text for each in found])])


def are_right(found: ctcgraph.Hypothesis, text: str) -> list[bool]:
    words = found.words or []
    blocks = SequenceMatcher(None, words, text.split(), autojunk=False).get_matching_blocks()
    return [any(b.a <= at < b.a + b.size for b in blocks) for at in range(len(words))]


def mean_frame_probabilities(
    found: ctcgraph.Hypothesis, graph: ctcgraph.Fsa, log_probs: Matrix
) -> list[float]:
    classes = graph.inputs[found.arcs]
    classes = classes[classes != ctcgraph.EPSILON]
    probabilities = np.exp(log_probs[np.arange(len(classes)), classes])
    return [probabilities[slice(*span or ())].mean() for span in found.spans]


def area_under_roc(measures: Sequence[Any], is_right: NDArray[np.bool_]) -> str:
    """The chance that a right word ranks above a wrong one, where a tie counts half."""
    values = np.concatenate(measures)
    return f"{(np.sign(values[is_right, None] - values[~is_right]).mean() + 1) / 2:.3f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--data", type=Path, default=Path(__file__).parents[2] / "shared/data")
    args, _ = parser.parse_known_args()
    if not (args.data / "verses").is_dir():
        sys.exit(f"{args.data / 'verses'} is not there: name the folder that holds it with --data")
    prepare(args.data, args.folder)
    (scores, texts), lm = read_verses(args.data), ctcgraph.NgramLm(args.data / "lm/kjv.arpa.gz")
    graph = build(args.data, 2)
    graph.write(args.folder / "bigram")
    bigram, trigram = ctcgraph.Decoder(graph), ctcgraph.Decoder(build(args.data, 3))

    header(
        "Search", "WER", "Oracle WER", "Arcs a frame", "AUC, posterior", "AUC, frame probability"
    )
    for name, decoder in ("Bigram HLG", bigram), ("Trigram HLG", trigram):
        row(name, error_rate(ctcgraph.decode(decoder, scores), texts), "", "", "", "")
    for beam in LATTICE_BEAMS:
        lattices = ctcgraph.lattices(bigram, scores, lattice_beam=beam)
        found = [lattice.rescore(lm).best_path() for lattice in lattices]
        is_right = np.concatenate(list(map(are_right, found, texts)))
        means = [mean_frame_probabilities(f, graph.fsa, s) for f, s in zip(found, scores)]
        row(
            f"Bigram lattices of beam {beam}, rescored with the trigram",
            error_rate(found, texts),
            percent([lattice.oracle(text) for lattice, text in zip(lattices, texts)]),
            f"{sum(each.num_arcs for each in lattices) / sum(map(len, scores)):.1f}",
            area_under_roc([each.confidences for each in found], is_right),
            area_under_roc(means, is_right),
        )

    header("Frames of one utterance", "Time", "Arcs", "Peak memory")
    np.save(args.folder / "verses.npy", np.concatenate(scores))
    for copies in 1, 10:
        arguments = map(str, (args.folder / "bigram", args.folder / "verses.npy", copies))
        printed = subprocess.check_output([sys.executable, "-c", LONG_UTTERANCE, *arguments])
        frames, seconds, arcs, megabytes = map(float, printed.split())
        row(f"{frames:,.0f}", duration(seconds), f"{arcs:,.0f}", f"{megabytes:.0f} MB")


if __name__ == "__main__":
    main()
