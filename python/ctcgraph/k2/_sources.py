"""What stands for a graph's arcs until somebody reads them."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, Union

import torch

import ctcgraph

from ._arcs import Arcs
from ._attributes import Attributes, select

# The key of a graph's `ctcgraph.FsaVec` among the values derived from its arcs.
GRAPHS = "graphs"


@dataclass(frozen=True)
class Compiled:
    """Graphs of the package, which are scored as they are."""

    graphs: ctcgraph.FsaVec
    single: bool = False
    acceptor: bool = False
    # How often a batch of one graph repeats it.
    copies: int = 1

    @property
    def shape(self) -> tuple[int | None, ...]:
        if not self.single:
            return len(self.graphs) * self.copies, None, None
        return self.graphs.num_states + (self.graphs.num_states > 0), None

    def has(self, name: str) -> bool:
        return name == "aux_labels" and not self.acceptor

    def build(self) -> tuple[Arcs, Attributes]:
        graphs = self.graphs if self.copies == 1 else self.graphs.select([0] * self.copies)
        arcs, aux_labels = Arcs.of_graphs(graphs, self.single)
        return arcs, {} if self.acceptor else {"aux_labels": aux_labels}


@dataclass(frozen=True)
class CtcTopology:
    """A topology as a rule. The standard one would have an arc for each pair of classes."""

    max_token: int
    modified: bool

    @property
    def shape(self) -> tuple[int | None, ...]:
        return self.max_token + 2, None

    @property
    def graphs(self) -> ctcgraph.FsaVec:
        fsa = ctcgraph.ctc_topo(self.max_token + 1, "modified" if self.modified else "standard")
        return ctcgraph.FsaVec([fsa])

    def has(self, name: str) -> bool:
        return name == "aux_labels"

    def build(self) -> tuple[Arcs, Attributes]:
        return Compiled(self.graphs, single=True).build()


@dataclass(frozen=True, eq=False)
class Copies:
    """A batch that repeats one graph, as LF-MMI does its denominator at each step.

    A loss scores that graph itself, so it is arranged for the GPU once.
    """

    # Nothing changes these two.
    arcs: Arcs
    attributes: Attributes
    # What has been derived from those arcs, shared with the graph that they are of.
    derived: dict[Hashable, Any]
    # 0 for a copy, and -1 for an empty graph. They may be on a GPU, where they are not read.
    indexes: torch.Tensor

    @property
    def shape(self) -> tuple[int | None, ...]:
        return len(self.indexes), None, None

    @property
    def graphs(self) -> ctcgraph.FsaVec:
        if GRAPHS not in self.derived:
            self.derived[GRAPHS] = self.arcs.native().to_graphs()
        graphs: ctcgraph.FsaVec = self.derived[GRAPHS]
        return graphs

    def has(self, name: str) -> bool:
        return name in self.attributes

    def build(self) -> tuple[Arcs, Attributes]:
        arcs, positions = self.arcs.take(self.indexes)
        return arcs, select(self.attributes, positions)

    def totals(self, of_copies: torch.Tensor) -> torch.Tensor:
        """Makes the totals of the empty graphs -inf. Another index fails as it does in PyTorch."""
        if self.indexes.device.type == "cpu":
            return of_copies
        choices = torch.stack([torch.full_like(of_copies, -torch.inf), of_copies])
        rows = self.indexes.to(of_copies.device).long() + 1
        return choices.gather(0, rows.expand(1, len(of_copies)))[0]


Source = Union[Compiled, CtcTopology, Copies]
