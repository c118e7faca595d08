"""The compilers whose targets are words, with every pronunciation and optional silence."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import torch

import ctcgraph
from ctcgraph import k2
from ctcgraph._pickles import Versioned
from ctcgraph.k2._loss import WRITES_WORDS
from ctcgraph.k2._sources import Compiled
from ctcgraph.k2._tensors import to_numpy, torch_device

from ._lexicon import Lexicon, UniqLexicon, native_table, word_ids


class CtcTrainingGraphCompiler(Versioned):
    """Spells texts through the L of a lang directory.

    With `need_repeat_flag`, graphs mark the arcs that hold a token, for the delay penalty.
    """

    def __init__(
        self,
        lexicon: Lexicon,
        device: str | torch.device,
        oov: str = "<UNK>",
        need_repeat_flag: bool = False,
    ) -> None:
        self.L_inv = lexicon.L_inv.to(device)
        self.word_table = lexicon.word_table
        self.oov_id = self.word_table[oov]
        self.ctc_topo = k2.ctc_topo(max(lexicon.tokens), device=device)
        self.device = device
        self._need_repeat_flag = need_repeat_flag
        self._compiler = _compiler(lexicon, oov)

    def compile(self, texts: Iterable[str]) -> k2.Fsa:
        """The graph of each text, which reads a class for each frame and writes words."""
        graphs = self._compiler.compile(self._compiler.encode(texts, warn=False))
        fsa = _word_graphs(graphs, "cpu")
        if self._need_repeat_flag:
            sources, destinations = fsa.arcs.values()[:, :2].unbind(1)
            fsa._is_repeat_token_ = (sources == destinations) & (fsa.labels > 0)
        return fsa._shown_on(torch_device(self.device))

    def texts_to_ids(self, texts: Iterable[str]) -> list[list[int]]:
        """The word ids of each text."""
        return word_ids(texts, self.word_table, self.oov_id)

    def convert_transcript_to_fsa(self, texts: Iterable[str]) -> k2.Fsa:
        """For each text, the graph that reads its tokens and writes its words."""
        return _spelled(self.L_inv, self.texts_to_ids(texts))


class MmiTrainingGraphCompiler(Versioned):
    """Builds the graphs of LF-MMI from a lang directory with `P.fst.txt`, a model of tokens."""

    def __init__(
        self,
        lang_dir: str | os.PathLike[str],
        uniq_filename: str = "uniq_lexicon.txt",
        device: str | torch.device = "cpu",
        oov: str = "<UNK>",
        sos_id: int = 1,
        eos_id: int = 1,
    ) -> None:
        self.lang_dir = Path(lang_dir)
        self.lexicon = UniqLexicon(lang_dir, uniq_filename)
        self.device = torch.device(device)
        self.L_inv = self.lexicon.L_inv.to(device)
        self.oov_id = self.lexicon.word_table[oov]
        self.sos_id, self.eos_id = sos_id, eos_id
        self._compiler = _compiler(self.lexicon, oov)
        self.build_ctc_topo_P()

    def build_ctc_topo_P(self) -> None:
        """Reads P, and sets `ctc_topo_P` to the topology composed with it."""
        model = ctcgraph.Fsa.read(self.lang_dir / "P.fst.txt", labels="ids")
        self._mmi = ctcgraph.MmiCompiler(self._compiler, model)
        self._denominator = self._mmi.denominator()
        self.ctc_topo_P = k2.Fsa._lazy(Compiled(self._denominator, single=True), self.device)

    def compile(self, texts: Iterable[str], replicate_den: bool = True) -> tuple[k2.Fsa, k2.Fsa]:
        """The numerator of each text, and the denominator: one for each text, or one for all."""
        numerators = self._mmi.numerators(self._compiler.encode(texts, warn=False))
        denominators = Compiled(self._denominator, copies=len(numerators) if replicate_den else 1)
        return _word_graphs(numerators, self.device), k2.Fsa._lazy(denominators, self.device)

    def build_transcript_fsa(self, texts: Iterable[str]) -> k2.Fsa:
        """For each text, the graph that reads its tokens and writes its words."""
        return _spelled(self.L_inv, word_ids(texts, self.lexicon.word_table, self.oov_id))

    def texts_to_ids(self, texts: Iterable[str]) -> list[list[int]]:
        """The token ids of each text, by the one pronunciation of each word."""
        return self.lexicon.texts_to_token_ids(texts).tolist()


def _word_graphs(graphs: ctcgraph.FsaVec, device: str | torch.device) -> k2.Fsa:
    fsa = k2.Fsa._lazy(Compiled(graphs), device)
    setattr(fsa, WRITES_WORDS, True)
    return fsa


def _compiler(lexicon: Lexicon, oov: str) -> ctcgraph.GraphCompiler:
    """Uses only what icefall's own `Lexicon` has too."""
    inverted = k2.Fsa.from_dict(lexicon.L_inv.as_dict())
    (acceptor,) = inverted.arcs.native().to_graphs()
    tokens = to_numpy(inverted.aux_labels[inverted.labels >= 0])
    inputs, outputs = (
        np.where(ids == 0, ctcgraph.EPSILON, ids) for ids in (tokens, acceptor.inputs)
    )
    graph = ctcgraph.Fsa(
        acceptor.final_scores,
        acceptor.sources,
        acceptor.destinations,
        inputs,
        outputs,
        acceptor.scores,
    )
    tables = native_table(lexicon.token_table), native_table(lexicon.word_table)
    vocabulary = ctcgraph.Vocabulary.from_fsa(graph, *tables)
    return ctcgraph.GraphCompiler(vocabulary, oov=oov, case="keep", special_tokens=False)


def _spelled(inverted: k2.Fsa, words: list[list[int]]) -> k2.Fsa:
    return k2.arc_sort(k2.compose(inverted.invert(), k2.linear_fsa(words, inverted.device)))
