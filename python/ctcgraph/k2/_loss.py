"""k2's CTC loss, with nothing pruned."""

from __future__ import annotations

from typing import Literal

import torch

from ctcgraph.torch._tensors import upload

from ._arcs import Arcs
from ._dense import DenseFsaVec
from ._fsa import Fsa
from ._lattice import intersect_dense

Reduction = Literal["none", "mean", "sum"]
# An attribute of graphs whose `aux_labels` mark the starts of words, and not of tokens.
WRITES_WORDS = "_writes_words_"


def ctc_loss(
    decoding_graph: Fsa,
    dense_fsa_vec: DenseFsaVec,
    output_beam: float = 10,
    delay_penalty: float = 0.0,
    reduction: Reduction = "sum",
    use_double_scores: bool = True,
    target_lengths: torch.Tensor | None = None,
) -> torch.Tensor:
    """Minus the log of the sum over all paths of each graph, as float32. It is exact.

    `output_beam` and `use_double_scores` have no effect. `mean` divides each loss by its entry in
    `target_lengths`. An arc that starts a token at frame t of T gains `delay_penalty * (T//2 - t)`.
    """
    if reduction not in ("none", "mean", "sum"):
        raise ValueError(f"reduction is {reduction!r}, but must be 'none', 'mean' or 'sum'")
    if delay_penalty > 0:
        decoding_graph, dense_fsa_vec = _delayed(
            decoding_graph._on_host(), dense_fsa_vec, delay_penalty
        )
    lattice = intersect_dense(decoding_graph, dense_fsa_vec, output_beam)
    losses = -lattice.get_tot_scores(use_double_scores=False, log_semiring=True)
    if reduction != "mean":
        return losses.sum() if reduction == "sum" else losses
    if target_lengths is None:
        raise ValueError("the reduction 'mean' needs target_lengths")
    return (losses / upload(target_lengths, losses.device)).mean()


def _delayed(graph: Fsa, dense: DenseFsaVec, penalty: float) -> tuple[Fsa, DenseFsaVec]:
    """Arcs that start a token read it from a second copy of the classes, which has the penalty."""
    batch = dense._batch()
    _, frames, classes = batch.log_probs.shape
    if (graph.labels >= classes).any():
        raise ValueError(f"the scores have {classes} classes, but the graph reads one beyond them")
    repeats = getattr(graph, "_is_repeat_token_", None)
    writes_tokens = isinstance(getattr(graph, "aux_labels", None), torch.Tensor)
    if repeats is None and (not writes_tokens or hasattr(graph, WRITES_WORDS)):
        raise ValueError(
            "a delay penalty needs to know which arcs start a token: compile a word graph with "
            "need_repeat_flag=True, or give aux_labels that are tokens and not ragged"
        )
    starts = (graph.labels > 0) & (graph.aux_labels > 0 if repeats is None else ~repeats)
    rows = graph.arcs.rows.clone()
    rows[starts, 2] += classes

    lengths = torch.tensor(batch.lengths, dtype=torch.int64, device="cpu")
    gains = penalty * (lengths[:, None] // 2 - torch.arange(frames, device="cpu"))
    gained = batch.log_probs + upload(gains[:, :, None], dense.device)
    log_probs = torch.cat([batch.log_probs.to(gained.dtype), gained], dim=2)
    segments = lengths.new_tensor([[row, 0, batch.lengths[row]] for row in batch.rows])
    delayed = Fsa._of(Arcs(graph.arcs.batch, rows, graph.arcs.single), {"scores": graph.scores})
    return delayed, DenseFsaVec(log_probs, segments)


class CtcLoss(torch.nn.Module):
    """`ctc_loss` as a module."""

    def __init__(
        self, output_beam: float, reduction: Reduction = "sum", use_double_scores: bool = True
    ) -> None:
        super().__init__()
        self.output_beam = output_beam
        self.reduction = reduction
        self.use_double_scores = use_double_scores

    def forward(
        self,
        decoding_graph: Fsa,
        dense_fsa_vec: DenseFsaVec,
        delay_penalty: float = 0.0,
        target_lengths: torch.Tensor | None = None,
    ) -> torch.Tensor:
        return ctc_loss(
            decoding_graph,
            dense_fsa_vec,
            self.output_beam,
            delay_penalty,
            self.reduction,
            self.use_double_scores,
            target_lengths,
        )
