"""Beam search over a graph with a stateless transducer, which icefall calls fast beam search."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import astuple, dataclass

import torch

from ctcgraph._native import RnntStream, RnntStreams
from ctcgraph.torch._tensors import upload

from ._arcs import FINAL, NO_FRAME, Arcs
from ._attributes import Attributes, cat, is_per_arc, select
from ._fsa import Fsa
from ._tensors import Device, pick, splits_of, take, to_numpy, to_torch
from .ragged import RaggedShape


def trivial_graph(max_token: int, device: Device = None) -> Fsa:
    """The graph that allows any string of the tokens from 1 to `max_token`."""
    if max_token < 0:
        raise ValueError(f"max_token is {max_token}, but the blank alone has the id 0")
    rows = torch.zeros(max_token + 1, 4, dtype=torch.int32, device="cpu")
    rows[:, 2] = torch.arange(1, max_token + 2, device="cpu")
    rows[-1, 1], rows[-1, 2] = 1, FINAL
    return Fsa(rows, rows[:, 2].clone()).to(device)


@dataclass
class RnntDecodingConfig:
    """The model's classes and tokens of context, and the limits on each frame of each stream."""

    vocab_size: int
    decoder_history_len: int
    beam: float
    max_states: int
    max_contexts: int


class RnntDecodingStream:
    """One utterance, which may be decoded in chunks."""

    def __init__(self, fsa: Fsa) -> None:
        self.fsa, self.device, fsa = fsa, fsa.device, fsa._on_host()

        def start() -> RnntStream:
            if fsa.arcs.batch.dim0 != 1:
                raise ValueError(f"a stream takes one graph, not a batch of {fsa.arcs.batch.dim0}")
            if (fsa.labels == NO_FRAME).any():
                raise ValueError("a transducer's graph cannot have arcs that take no frame")
            return RnntStream(fsa.arcs.native())

        fsa._watch_for_edits()
        self.stream = fsa._derive("transducer", start).copy()


class RnntDecodingStreams:
    """Streams that take their frames together. The search runs on the CPU."""

    def __init__(
        self, src_streams: Sequence[RnntDecodingStream], config: RnntDecodingConfig
    ) -> None:
        if not src_streams or len(set(map(id, src_streams))) < len(src_streams):
            raise ValueError("there must be at least one stream, and none may be given twice")
        self.src_streams, self.num_streams = list(src_streams), len(src_streams)
        self.device, self._config = src_streams[0].device, RnntDecodingConfig(*astuple(config))
        self.streams = RnntStreams([each.stream for each in src_streams], *astuple(config))

    def get_contexts(self) -> tuple[RaggedShape, torch.Tensor]:
        """The shape [stream][context], and each context's tokens, [contexts, decoder_history_len]."""
        counts, tokens = map(to_torch, self.streams.contexts())
        contexts = upload(tokens.view(-1, self._config.decoder_history_len), self.device)
        return RaggedShape(splits_of(counts)).to(self.device), contexts

    def advance(self, logprobs: torch.Tensor) -> None:
        """Takes a frame, given the joiner's log-probabilities [contexts, vocab_size]."""
        if logprobs.shape[1:] != (self._config.vocab_size,):
            expected = f"[contexts, {self._config.vocab_size}]"
            raise ValueError(f"logprobs must be {expected}, not {list(logprobs.shape)}")
        self.streams.advance(to_numpy(logprobs.float().contiguous().view(-1)))

    def terminate_and_flush_to_streams(self) -> None:
        """Does nothing, since each stream always holds its own state."""

    def format_output(
        self,
        num_frames: Sequence[int],
        allow_partial: bool = False,
        log_probs: torch.Tensor | None = None,
        t2s2c_shape: RaggedShape | None = None,
    ) -> Fsa:
        """The lattice of so many frames of each stream, with the attributes of its graph.

        As in k2, the last frame adds no token and no score. With `allow_partial`, a path need not
        end the graph if none does. Given all that `advance` took as `log_probs`, and its shape
        [frame][stream][context], the scores have a gradient.
        """
        if len(num_frames) != self.num_streams:
            raise ValueError(f"there are {len(num_frames)} lengths for {self.num_streams} streams")
        arrays, origins = self.streams.lattices(list(map(int, num_frames)), allow_partial)
        arcs = Arcs.of_arrays(arrays, False)
        graph_arcs, frames, contexts = map(to_torch, origins)
        graphs, each_arcs = (
            [s.fsa._on_host() for s in self.src_streams],
            graph_arcs.split(arcs.arc_splits.diff().tolist()),
        )
        lattice = Fsa._of(arcs, _attributes(graphs, each_arcs))
        if isinstance(outputs := getattr(lattice, "aux_labels", None), torch.Tensor):
            lattice.aux_labels = outputs.masked_fill(lattice.labels == FINAL, FINAL)
        if log_probs is not None:
            if t2s2c_shape is None or t2s2c_shape.tot_size(2) != len(log_probs):
                raise ValueError("t2s2c_shape must have a context for each row of log_probs")
            streams = take(t2s2c_shape._on_host(1), frames) + RaggedShape(arcs.arc_splits).row_ids(
                1
            )
            rows = (take(t2s2c_shape._on_host(2), streams) + contexts).long()
            read = pick(log_probs, rows, lattice.labels.clamp(min=0)).masked_fill(
                lattice.labels < 0, 0
            )
            lattice.scores = lattice.scores + (read - read.detach())
        return lattice._shown_on(self.device)


def _attributes(graphs: Sequence[Fsa], arcs: Sequence[torch.Tensor]) -> Attributes:
    """Those of each graph's `arcs`. Where a graph lacks one that another has, it has the filler."""
    if all(graph is graphs[0] for graph in graphs):
        return select(graphs[0]._attributes, torch.cat(list(arcs)))
    union = {name: value for graph in graphs for name, value in graph._attributes.items()}
    parts = []
    for graph, own in zip(graphs, arcs):
        lacking = {
            k: v for k, v in union.items() if k not in graph._attributes or not is_per_arc(v)
        }
        parts.append(
            {**select(lacking, torch.full_like(own, -1)), **select(graph._attributes, own)}
        )
    return cat(parts)
