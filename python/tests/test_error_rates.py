"""References as people write them."""

import json
import random
import re
from pathlib import Path

import numpy as np
import pytest

import ctcgraph
from spoken import LETTERS, spoken

WRITTEN = "“Don\u2019t,” said the well-known cat."
HEARD = "DON'T SAID THE WELL KNOWN CAT"


@pytest.fixture
def decode(command):
    def run(references, heard, flags=""):
        Path("tokens.json").write_text(json.dumps(LETTERS))
        Path("text").write_text(
            "".join(f"u{n} {text}\n" for n, text in enumerate(references)), "utf-8"
        )
        np.savez(
            "scores", **{f"u{n}": spoken(text.replace(" ", "|")) for n, text in enumerate(heard)}
        )
        command(
            f"decode --tokens tokens.json --emissions scores.npz --reference text --errors errors {flags}"
        )
        return Path("errors").read_text("utf-8")

    return run


def test_what_the_model_cannot_write_is_no_error(decode):
    assert decode([WRITTEN], [HEARD]).startswith("u0 %WER 0.00 [ 0 / 6,")
    assert decode([WRITTEN], [HEARD], "--compare exact").startswith("u0 %WER 120.00")
    assert decode(["Room 101, café"], ["ROOM CAFE"]).startswith("u0 %WER 66.67")


def test_what_it_can_write_counts():
    cased = ctcgraph.Tokenizer(["<blk>", "|", *"HhiI,"])
    assert ctcgraph.word_errors(["Hi, hi!"], ["hi hi"], tokenizer=cased).substitutions == 1
    assert ctcgraph.word_errors(["Hi, hi!"], ["hi hi"], compare="plain").rate == 0
    assert ctcgraph.word_errors([WRITTEN], [HEARD], tokenizer=ctcgraph.Tokenizer(LETTERS)).rate == 0


def test_word_errors_warns_when_the_style_matters():
    with pytest.warns(ctcgraph.DataWarning, match="6 of the 6 errors .* tokenizer"):
        ctcgraph.word_errors([WRITTEN], [HEARD])
    assert ctcgraph.word_errors([WRITTEN], [HEARD], compare="exact").rate == 1.2
    assert ctcgraph.word_errors(["A B."], ["A C"]).rate == 0.5


def test_the_report_aligns_words_and_counts_errors(decode):
    assert decode(["a big cat sat", "the cat"], ["A CUT SAT DOWN", "THE CUT"]).splitlines() == [
        "u0 %WER 75.00 [ 3 / 4, 0 ins, 0 del, 3 sub ]",
        "ref: A BIG CAT SAT",
        "hyp: A CUT SAT DOWN",
        "       S   S   S",
        "",
        "u1 %WER 50.00 [ 1 / 2, 0 ins, 0 del, 1 sub ]",
        "ref: THE CAT",
        "hyp: THE CUT",
        "         S",
        "",
        "%WER 66.67 [ 4 / 6, 0 ins, 0 del, 4 sub ]",
        "",
        "Substitutions:",
        "      1 BIG -> CUT",
        "      1 CAT -> CUT",
        "      1 CAT -> SAT",
        "      1 SAT -> DOWN",
        "",
        "Deletions:",
        "",
        "Insertions:",
    ]


def test_each_alignment_has_the_errors_that_are_counted(decode):
    rng = random.Random(0)
    texts = [
        [" ".join(rng.choices("ABC", k=rng.randint(1, 60))) for _ in range(60)] for _ in range(2)
    ]
    for block, said, heard in zip(decode(*texts).split("\n\n"), *texts):
        title, *rows = (line[5:] if n else line for n, line in enumerate(block.splitlines()))
        pairs = list(zip(rows[0].split(), rows[1].split()))
        sides = [" ".join(word for word in side if word != "*") for side in zip(*pairs)]
        kinds = (
            [a == "*" for a, _ in pairs],
            [b == "*" for _, b in pairs],
            ["*" not in p and p[0] != p[1] for p in pairs],
        )
        assert sides == [said, heard]
        assert list(map(sum, kinds)) == list(map(int, re.findall(r"(\d+) (?:ins|del|sub)", title)))
