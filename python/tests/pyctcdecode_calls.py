"""Calls whose results from pyctcdecode 0.5.0 are in fixtures/ngram/pyctcdecode.json.

Run as a script where pyctcdecode is installed, it prints them.
"""

import json
import tempfile
from pathlib import Path

import numpy as np

MODEL = str(Path(__file__).parents[2] / "fixtures/ngram/tiny.arpa")
LETTERS = ["<pad>", "<unk>", "|", *"acehmnorst"]
PIECES = ["<unk>", "▁the", "▁c", "▁r", "▁s", "at", "a", "t"]
ALPHABETS = [
    LETTERS,
    PIECES,
    ["_", " ", "|", "a"],
    ["[PAD]", "[UNK]", "a", "##a", "_"],
    ["你", "好"],
]


def probabilities(labels, frames):
    """In a frame such as `a/b`, the first label has 0.6 and the second 0.4."""
    matrix = np.full((len(frames.split()), len(labels)), 1e-12)
    for row, frame in zip(matrix, frames.split()):
        names = [{"_": "", "|": " "}.get(name, name) for name in frame.split("/")]
        row[[labels.index(name) for name in names]] = [0.6, 0.4] if len(names) == 2 else 1
    return matrix / matrix.sum(axis=1, keepdims=True)


def beams(decoder, frames, as_input=np.log, **options):
    found = decoder.decode_beams(
        as_input(probabilities(decoder._alphabet.labels, frames)), **options
    )
    return [[text, words, float(am), float(total)] for text, _, words, am, total in found]


def results(pyctcdecode):
    build, spoken = pyctcdecode.build_ctcdecoder, "_ t h h/_ e | r/c a _/a t | | s/r a t _"
    letters = build(LETTERS, MODEL, alpha=0.8, beta=0.3)
    found = {
        "alphabets": [pyctcdecode.Alphabet.build_alphabet(labels).dumps() for labels in ALPHABETS],
        "letters": beams(letters, spoken),
        "probabilities": beams(letters, spoken, np.array),
        "logits": beams(letters, spoken, lambda matrix: np.log(matrix) + 7),
        "hotwords": beams(letters, spoken, hotwords=["rat sat"], hotword_weight=2.0),
        "no model": beams(build(LETTERS), "c/m a _/a t | ⁇"),
        "pieces": beams(build(PIECES, MODEL), "▁the _ ▁r/▁c at _ ▁s a _/a t"),
        "no spaces": beams(build(["你", "好"]), "_ 你/好 _ 好"),
    }
    letters.reset_params(alpha=0.25, beta=2.0, lm_score_boundary=False)
    found["reset"] = beams(letters, spoken)
    with tempfile.TemporaryDirectory() as folder:
        letters.save_to_dir(folder)
        found["files"] = sorted(str(p.relative_to(folder)) for p in Path(folder).rglob("*"))
        found["attrs"] = Path(folder, "language_model/attrs.json").read_text()
        found["loaded"] = beams(type(letters).load_from_dir(folder), spoken)
    return json.loads(json.dumps(found))


if __name__ == "__main__":
    import pyctcdecode

    print(json.dumps(results(pyctcdecode), ensure_ascii=False))
