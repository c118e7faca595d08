"""A model's labels, in the form that pyctcdecode stores in `alphabet.json`."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Iterable

from .._native import Tokenizer
from ..errors import _warn

BPE_TOKEN = "▁"
UNK_TOKEN = "⁇"
UNK_BPE_TOKEN = BPE_TOKEN + UNK_TOKEN + BPE_TOKEN


def _bracketed(inside: str) -> re.Pattern[str]:
    return re.compile(rf"[<\[]{inside}[>\]]$", re.IGNORECASE)


SPECIAL_TOKEN_PTN = _bracketed(".+")
BLANK_TOKEN_PTN = _bracketed("pad")
UNK_TOKEN_PTN = _bracketed("unk")


class Alphabet:
    """The label of each class. The blank is `""`, and a space or `▁` separates words."""

    def __init__(self, labels: list[str], is_bpe: bool) -> None:
        self._labels, self._is_bpe = labels, is_bpe

    @property
    def labels(self) -> list[str]:
        return list(self._labels)

    @property
    def is_bpe(self) -> bool:
        return self._is_bpe

    @classmethod
    def build_alphabet(cls, labels: Iterable[str]) -> Alphabet:
        """Takes labels as models list them.

        `<pad>` is the blank, or else `_`, or else a class after the last. `|` is the space unless
        there is one. WordPiece's `##` is rewritten in SentencePiece's way.
        """
        labels = list(labels)
        if repeated := [label for label, count in Counter(labels).items() if count > 1]:
            raise ValueError(f"the alphabet has duplicate entries, such as {repeated[0]!r}")
        is_word_piece = any(label.startswith("##") for label in labels)
        is_bpe = is_word_piece or any(label.startswith(BPE_TOKEN) for label in labels)
        if is_bpe and any(" " in label for label in labels):
            raise ValueError("the labels are pieces, so none of them may contain a space")

        renamed = dict.fromkeys(filter(BLANK_TOKEN_PTN.match, labels), "")
        if not is_bpe:
            renamed |= {} if renamed or "" in labels else {"_": ""}
            renamed |= {} if " " in labels else {"|": " "}
        unknown = UNK_BPE_TOKEN if is_bpe else UNK_TOKEN
        renamed |= dict.fromkeys(filter(UNK_TOKEN_PTN.match, labels), unknown)
        labels = [
            renamed.get(label, _as_sentence_piece(label) if is_word_piece else label)
            for label in labels
        ]
        return cls(labels if "" in labels else [*labels, ""], is_bpe)

    def dumps(self) -> str:
        return json.dumps({"labels": self._labels, "is_bpe": self._is_bpe})

    @classmethod
    def loads(cls, s: str) -> Alphabet:
        fields = json.loads(s)
        if not isinstance(fields, dict) or fields.keys() != {"labels", "is_bpe"}:
            raise ValueError("an alphabet is a JSON object with the keys labels and is_bpe alone")
        return cls(**fields)

    def _tokenizer(self) -> Tokenizer:
        if "" not in self._labels:
            raise ValueError('the alphabet has no blank, which is the label ""')
        return Tokenizer(self.labels, delimiter=" " if " " in self._labels else None)


def verify_alphabet_coverage(alphabet: Alphabet, unigrams: Iterable[str]) -> None:
    """Warns if the labels lack over a fifth of the letters of `unigrams`."""
    letters = set("".join(unigrams))
    if 5 * len(letters - set("".join(alphabet.labels))) > len(letters):
        _warn("the labels lack many letters of the unigrams")


def _as_sentence_piece(label: str) -> str:
    if label.startswith("##"):
        return label[2:]
    is_special = label in ("", BPE_TOKEN, UNK_BPE_TOKEN) or SPECIAL_TOKEN_PTN.match(label)
    return label if is_special else BPE_TOKEN + label
