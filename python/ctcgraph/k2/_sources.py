"""What stands for a graph's arcs until somebody reads them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Union

import ctcgraph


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

    def expanded(self) -> Compiled:
        if self.copies == 1:
            return self
        return Compiled(self.graphs.select([0] * self.copies), acceptor=self.acceptor)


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

    def expanded(self) -> Compiled:
        return Compiled(self.graphs, single=True)


Source = Union[Compiled, CtcTopology]
