"""Made-up scores and language models whose right result is plain to see."""

import math
from collections import Counter

import numpy as np

LETTERS = ["<blk>", "|", *"ABCDEFGHIJKLMNOPQRSTUVWXYZ'"]


def spoken(steps, labels=LETTERS, blank=0):
    """A frame for each step and a blank after it. A step is a label, or their probabilities."""
    rows = np.full((2 * len(steps), max(len(labels), blank + 1)), 1e-7)
    rows[1::2, blank] = 1
    for row, step in zip(rows[::2], steps):
        for label, probability in (step if isinstance(step, dict) else {step: 1}).items():
            row[labels.index(label)] = probability
    return np.log(rows / rows.sum(1, keepdims=True)).astype(np.float32)


def write_bigram(path, sentences):
    """A model in which any pair that the sentences lack is rare."""
    sentences = [["<s>", *words, "</s>"] for words in sentences]
    words = Counter(word for sentence in sentences for word in sentence)
    pairs = Counter(pair for sentence in sentences for pair in zip(sentence, sentence[1:]))
    total = sum(words.values())
    lines = ["\\data\\", f"ngram 1={len(words)}", f"ngram 2={len(pairs)}", "\\1-grams:"]
    lines += [f"{math.log10(count / total)}\t{word}\t-2" for word, count in words.items()]
    lines += [
        "\\2-grams:",
        *(f"{math.log10(n / words[a])}\t{a} {b}" for (a, b), n in pairs.items()),
    ]
    path.write_text("\n".join([*lines, "\\end\\\n"]), encoding="utf-8")
    return path
