"""k2's text, with the arcs in the order in which they stand and any number of labels on each."""

from __future__ import annotations

from collections.abc import Sequence

import torch

from ._arcs import FINAL, NO_FRAME, Arcs
from ._attributes import Attributes
from .ragged import RaggedTensor


def aux_names(acceptor: bool | None, count: int | None, names: Sequence[str] | None) -> list[str]:
    """The names of the columns after the label, from k2's three ways to give them."""
    if names is None:
        wanted = int(acceptor is False) if count is None else count
        names = [f"aux_labels{number if number > 1 else ''}" for number in range(1, wanted + 1)]
    if count not in (None, len(names)) or acceptor not in (None, not names):
        raise ValueError("acceptor, num_aux_labels and aux_label_names disagree")
    return list(names)


def parse(text: str, names: Sequence[str]) -> tuple[Arcs, Attributes]:
    width = 3 + len(names)
    integers: list[list[int]] = []
    scores: list[float] = []
    num_states = None
    for number, line in enumerate(text.removeprefix("\ufeff").splitlines(), 1):
        if not (fields := line.split()):
            continue
        try:
            if num_states is not None:
                raise ValueError("the line of the last state must end the text")
            if len(fields) == 1:
                num_states = _int32(fields[0]) + 1
            elif len(fields) in (width, width + 1):
                integers.append([_int32(field) for field in fields[:width]])
                scores.append(float(fields[width]) if fields[width:] else 0.0)
            else:
                columns = " ".join(["source destination label", *names])
                raise ValueError(f"expected `{columns} [score]`; `acceptor` sets the columns")
        except ValueError as error:
            raise ValueError(f"line {number}, {line.strip()!r}: {error}") from None
    if integers and num_states is None:
        raise ValueError("the text must end with a line that names the last state")
    table = torch.tensor(integers, dtype=torch.int32).reshape(-1, width)
    bits = torch.tensor(scores, dtype=torch.float32).view(torch.int32)
    arcs = Arcs._of_rows(torch.column_stack([table[:, :3], bits]), num_states)
    return arcs, {name: table[:, column].clone() for column, name in enumerate(names, 3)}


def _int32(field: str) -> int:
    if abs(number := int(field)) >= 2**31:
        raise ValueError(f"{number} does not fit in 32 bits")
    return number


def write(arcs: Arcs, attributes: Attributes, openfst: bool) -> str:
    if openfst and (arcs.labels == NO_FRAME).any():
        raise ValueError("in this text, an arc that takes no frame would read as a blank")
    plain, ragged = [], []
    for _, value in sorted(attributes.items()):
        if isinstance(value, RaggedTensor):
            ragged.append([" ".join(map(str, ["[", *row, "]"])) for row in value.tolist()])
        elif isinstance(value, torch.Tensor) and value.dtype == torch.int32:
            plain.append(value.tolist())
    lines = []
    for row, score, *more in zip(arcs.rows[:, :3].tolist(), arcs.scores.tolist(), *plain, *ragged):
        fields = row[:1] if openfst and row[2] == FINAL else row + more
        lines.append(" ".join([*map(str, fields), f"{-score if openfst else score:g}"]))
    if not openfst and (num_states := arcs.shape().dim0):
        lines.append(str(num_states - 1))
    return "".join(line + "\n" for line in lines)
