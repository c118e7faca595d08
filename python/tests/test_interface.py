"""A program that follows the release's manual keeps working."""

import numpy as np
import pytest
import torch

import ctcgraph
import ctcgraph.torch
from interface import breaks, describe, shown

SIGNATURE = "p.f(a, /, b, c=1, *, d='x', **options)"


@pytest.fixture
def released(fixtures):
    return (fixtures / "interface/python.txt").read_text(encoding="utf-8").splitlines()


def test_every_released_name_and_signature_is_offered(released):
    assert breaks(released, describe(ctcgraph)) == []


def test_a_snapshot_has_only_what_the_manual_shows():
    kept = ["p.C", "p.C derives from Error", "p.C().__len__", "p.f(a, b=1)"]
    others = ["p.C derives from Base", "p.C().g()", "p.D().f()", "p.g"]
    assert shown(kept + others, "A `p.C` is an `Error`, not a Base or a g.\n```\nf(1)\n```") == kept


def test_the_keywords_that_signatures_do_not_show_are_accepted(fixtures, phones):
    spelling = {"on_oov": "skip", "case": "upper", "punctuation": "drop", "whitespace": "unicode"}
    units = {"unit": "char", "blank": "_", "oov": "?", "delimiter": "|", "delimiter_at": "after"}
    tokenizer = ctcgraph.Tokenizer(["?", "_", "|", "A"], **units, **spelling)
    assert tokenizer.encode(["a,"]).tolist() == [[3, 2]]
    compiler = ctcgraph.GraphCompiler(phones.vocabulary, oov="<UNK>", **spelling)
    assert compiler.encode(["cat,"]).tolist() == [[phones.vocabulary.words["CAT"]]]

    reading = {"encoding": "utf-8", "level": 1, "keys": "stem", "scp_dialect": "htk"}
    assert "ss-0880" in ctcgraph.corpus.Features(fixtures / "librivox/chunk_dots.scp", **reading)

    search = {"beam": 9.0, "min_active": 1, "max_active": 9, "prefer_complete": True}
    decoder, scores = ctcgraph.Decoder(ctcgraph.ctc_topo(2)), np.log([[[0.1, 0.9]]])
    assert ctcgraph.torch.decode(decoder, torch.tensor(scores), **search)[0].ids == [1]


@pytest.mark.parametrize(
    ("current", "fault"),
    [
        ("p.g(a, /, b, c=1, *, d='x', **options)", "this is gone"),
        ("p.f(a, /, b, *, d='x', **options)", "c is not accepted"),
        ("p.f(a, /, b, c=1, *, e='x', **options)", "d is not accepted"),
        ("p.f(a, b, /, c=1, *, d='x', **options)", "b is not a keyword"),
        ("p.f(a, /, b, *, c=1, d='x', **options)", "c is not argument 3"),
        ("p.f(a, /, b, e=0, c=1, *, d='x', **options)", "c is not argument 3"),
        ("p.f(a, /, b, c=2, *, d='x', **options)", "c does not default to 1"),
        ("p.f(a, /, b, c=1, *, d, **options)", "d does not default to 'x'"),
        ("p.f(a, /, b, c=1, *, d='x', e, **options)", "e is required"),
        ("p.f(a, /, b, c=1, *, d='x')", "**options is gone"),
    ],
)
def test_a_planted_change_of_signature_is_found(current, fault):
    assert breaks([SIGNATURE], [current]) == [f"p.f(): {fault}"]


@pytest.mark.parametrize(
    "current",
    [
        "p.f(a, /, b, c=1, e=0, *, f=0, d='x', **options)",
        "p.f(renamed, b, c=1, d='x', **keywords)",
        "p.f(a, /, b=0, c=None, *, d='x', **options)",
    ],
)
def test_a_signature_may_accept_more(current):
    assert breaks([SIGNATURE], [current, "p.g(a)"]) == []


@pytest.mark.parametrize(
    ("owner", "name", "subject"),
    [
        (ctcgraph.Fsa, "scores", "ctcgraph.Fsa().scores"),
        (ctcgraph.Fsa, "read", "ctcgraph.Fsa.read()"),
        (ctcgraph.FsaVec, "to", "ctcgraph.FsaVec().to()"),
        (ctcgraph.Corpus, "__iter__", "ctcgraph.Corpus().__iter__"),
        (ctcgraph.torch.CTCLoss, "__init__", "ctcgraph.torch.CTCLoss().blank"),
        (ctcgraph.errors, "DataError", "ctcgraph.errors.DataError"),
    ],
)
def test_a_planted_removal_is_found(released, monkeypatch, owner, name, subject):
    monkeypatch.delattr(owner, name)
    assert f"{subject}: this is gone" in breaks(released, describe(ctcgraph))
