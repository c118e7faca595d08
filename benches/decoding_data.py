"""Seeded synthetic inputs for decoding.py."""

from __future__ import annotations

import json
import random
import string
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

SENTENCE_WORDS = 20


def write_model(
    folder: Path, tokens: Iterable[str], orders: Sequence[Sequence[str]], *options: str
) -> list[object]:
    """Writes the tokens and these n-grams with random scores, and gives the options of `hlg`."""
    table, model = folder / "tokens.txt", folder / "model.arpa"
    table.write_text("".join(f"{token} {i}\n" for i, token in enumerate(tokens)), encoding="utf-8")
    rng = random.Random(0)
    with model.open("w", encoding="utf-8") as out:
        out.write("\\data\\\n")
        out.writelines(f"ngram {n}={len(ngrams)}\n" for n, ngrams in enumerate(orders, 1))
        for n, ngrams in enumerate(orders, 1):
            out.write(f"\n\\{n}-grams:\n")
            for ngram in ngrams:
                backoff = f"\t{-rng.random():.5f}" if n < len(orders) else ""
                out.write(f"{-4 * rng.random():.5f}\t{ngram}{backoff}\n")
        out.write("\n\\end\\\n")
    return ["--tokens", table, "--arpa", model, *options]


def random_words(count: int, alphabet: Sequence[str], lengths: range) -> list[str]:
    rng = random.Random(0)
    words: dict[str, None] = {}
    while len(words) < count:
        words["".join(rng.choices(alphabet, k=rng.choice(lengths)))] = None
    return list(words)


def write_trigram_model(folder: Path, words: int, ngrams: int) -> list[object]:
    """The first so many n-grams of a text whose words follow Zipf's law."""
    names = ["<s>", "</s>", *random_words(words, string.ascii_uppercase, range(3, 10))]
    weights = 1 / np.arange(1, words + 1)
    shape = (ngrams // SENTENCE_WORDS, SENTENCE_WORDS)
    text = 2 + np.random.default_rng(0).choice(words, shape, p=weights / weights.sum())
    text[:, 0], text[:, -1] = 0, 1
    base = len(names)
    bigrams = text[:, :-1] * base + text[:, 1:]
    trigrams = bigrams[:, :-1] * base + text[:, 2:]

    found = [np.unique(codes, return_index=True) for codes in (bigrams, trigrams)]
    sentences = [first // (SENTENCE_WORDS - n) for n, (_, first) in enumerate(found, 1)]
    last = np.sort(np.concatenate(sentences))[ngrams - base]
    pairs, triples = (codes[at < last].tolist() for (codes, _), at in zip(found, sentences))
    orders = [
        names,
        [f"{names[c // base]} {names[c % base]}" for c in pairs],
        [f"{names[c // base**2]} {names[c // base % base]} {names[c % base]}" for c in triples],
    ]
    tokens = ["<blk>", "|", *string.ascii_uppercase]
    return write_model(folder, tokens, orders, "--delimiter", "|", "--delimiter-at", "after")


def write_character_model(folder: Path) -> list[object]:
    """A unigram model in which every character both starts and ends a word: the worst case."""
    characters = [chr(0x4E00 + i) for i in range(4333)]
    words = characters + random_words(10_000 - len(characters), characters, range(2, 5))
    tokens = ["<blk>", "<sos/eos>", "<unk>", *characters]
    return write_model(folder, tokens, [["<s>", "</s>", *words]])


def spoken_pieces(lm: Path, scratch: Path) -> Path:
    """Peaked, noisy scores for sentences in pieces, for want of a real model's."""
    ids = {s: int(i) for s, i in map(str.split, (lm / "tokens.bpe.txt").open(encoding="utf-8"))}
    lexicon = {w: p for w, *p in map(str.split, (lm / "lexicon.bpe.txt").open(encoding="utf-8"))}
    folder = scratch / "pieces"
    folder.mkdir()
    rng = np.random.default_rng(0)
    for number, sentence in enumerate(json.loads((lm / "sentences.json").read_text())[:5]):
        path = []
        for piece in (piece for word in sentence["text"].split() for piece in lexicon[word]):
            path += [ids[piece]] * rng.integers(1, 3) + [0] * rng.integers(1, 5)
        logits = rng.normal(0, 2, (len(path), len(ids)))
        logits[:, 0] += 8
        logits[np.arange(len(path)), path] = 18
        scores = logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)
        np.save(folder / f"{number}.npy", scores.astype(np.float32))
    return folder
