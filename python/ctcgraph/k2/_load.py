"""Opening stored graphs. `torch.load` may run code from a file, so it has no part in this."""

from __future__ import annotations

import io
import math
import os
import pickle
import pickletools
import zipfile
from collections import OrderedDict
from pathlib import Path
from typing import Any

import torch

import ctcgraph
from ctcgraph._native import MAX_UNPACK_RATIO, SPARE_UNPACK_BYTES

from ._fsa import Fsa
from ._tensors import Device
from .ragged import STORED_MODULE, RaggedTensor
from .symbol_table import SymbolTable


def load(path: str | os.PathLike[str], device: Device = None) -> Fsa:
    """Opens what `torch.save` wrote of `Fsa.as_dict()`, or an HLG.fst, and runs no code from it.

    A name that ends in `.fst` or `.fst.gz` is OpenFst's binary form, whose input labels are classes
    plus one. Its arcs that take no frame get the label -2.
    """
    if Path(path).name.endswith((".fst", ".fst.gz")):
        graph = ctcgraph.Fsa.read(path, "fst", labels="shifted", output_labels="epsilon-zero")
        return Fsa._of_graph(graph).to(device)
    with _open(path) as file:
        try:
            with zipfile.ZipFile(file) as archive:
                stored = _Unpickler(archive).load()
            if not isinstance(stored, dict) or "arcs" not in stored:
                raise ValueError("it holds no dictionary with arcs")
            fsa = Fsa.from_dict(stored)
        # A damaged pickle can raise nearly anything.
        except Exception as cause:
            error = ctcgraph.FormatError(f"{path}: not a graph saved by torch.save: {cause}")
            error.path = os.fspath(path)
            raise error from cause
    return fsa.to(device)


def _open(path: str | os.PathLike[str]) -> io.BufferedReader:
    try:
        return open(path, "rb")
    except OSError as cause:
        is_missing = isinstance(cause, FileNotFoundError)
        kind = ctcgraph.MissingFileError if is_missing else ctcgraph.FileError
        error = kind(f"{path}: {cause.strerror}")
        error.path = os.fspath(path)
        raise error from cause


def _tensor(
    storage: torch.Tensor, offset: int, shape: list[int], strides: list[int], *_: object
) -> torch.Tensor:
    # With a stride of 0, a few bytes could stand for a tensor that fills the memory.
    if math.prod(shape) > len(storage):
        raise ValueError(f"a tensor of shape {list(shape)} has only {len(storage)} values")
    return storage.as_strided(shape, strides, offset)


_ALLOWED: dict[tuple[str, str], object] = {
    ("collections", "OrderedDict"): OrderedDict,
    ("torch._utils", "_rebuild_tensor_v2"): _tensor,
    ("torch", "BoolStorage"): torch.bool,
    ("torch", "IntStorage"): torch.int32,
    ("torch", "LongStorage"): torch.int64,
    ("torch", "FloatStorage"): torch.float32,
    ("torch", "DoubleStorage"): torch.float64,
    (STORED_MODULE, "RaggedTensor"): RaggedTensor,
    ("k2.symbol_table", "SymbolTable"): SymbolTable,
    (SymbolTable.__module__, "SymbolTable"): SymbolTable,
}


class _Unpickler(pickle.Unpickler):
    """Reads PyTorch's archive, whose one folder has a pickle and the bytes of each tensor."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self._folder = archive.namelist()[0].partition("/")[0]
        data = self._read("data.pkl")
        # The unpickler would size its buffers by the lengths and the memo indices in the file.
        for operation, argument, _ in pickletools.genops(data):
            if operation.name in ("PUT", "LONG_BINPUT", "FRAME") and int(argument or 0) > len(data):
                raise pickle.UnpicklingError(
                    f"it has {operation.name} {argument} in {len(data)} bytes"
                )
        super().__init__(io.BytesIO(data))

    def _read(self, name: str) -> bytes:
        member = self._archive.getinfo(f"{self._folder}/{name}")
        if member.file_size > MAX_UNPACK_RATIO * member.compress_size + SPARE_UNPACK_BYTES:
            raise ValueError(f"{name} unpacks to more than {MAX_UNPACK_RATIO} times its size")
        return self._archive.read(member)

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) not in _ALLOWED:
            raise pickle.UnpicklingError(f"it asks for {module}.{name}, which no graph needs")
        return _ALLOWED[module, name]

    def persistent_load(self, pid: Any) -> torch.Tensor:
        _, dtype, key, *_ = pid
        data = bytearray(self._read(f"data/{key}"))
        return (
            torch.frombuffer(data, dtype=dtype)
            if data
            else torch.empty(0, dtype=dtype, device="cpu")
        )
