"""Answering to the names of pyctcdecode and kenlm."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from importlib.metadata import Distribution, DistributionFinder
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from . import alphabet, constants, decoder, kenlm, language_model


def install() -> None:
    """Makes `import pyctcdecode` give this module, and `import kenlm` work if kenlm is missing.

    Call it before importing transformers, which looks for both only once. It holds for this process
    and its forks. A spawned process runs the main script's imports again, so that is the place for it.
    """
    package = sys.modules[__name__.rpartition(".")[0]]
    if sys.modules.get("pyctcdecode") is package:
        return
    if sys.modules.get("pyctcdecode") is not None:
        raise RuntimeError(
            "pyctcdecode has been imported already: call ctcgraph.pyctcdecode.install() before that"
        )
    sys.modules["pyctcdecode"] = package
    for module in (alphabet, constants, decoder, language_model):
        sys.modules["pyctcdecode." + module.__name__.rpartition(".")[2]] = module
    if sys.modules.get("kenlm") is None and find_spec("kenlm") is None:
        sys.modules["kenlm"] = kenlm
    sys.meta_path.append(_Versions({"pyctcdecode": package.__version__, "kenlm": "0.2.0"}))


class _Version(Distribution):
    def __init__(self, name: str, version: str) -> None:
        self._metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"

    def read_text(self, filename: str) -> str | None:
        return self._metadata if filename == "METADATA" else None

    def locate_file(self, path: str | os.PathLike[str]) -> Any:
        return Path(__file__).parent / path


class _Versions(DistributionFinder):
    """Transformers 4 takes a package for missing unless `importlib.metadata` has its version."""

    def __init__(self, versions: dict[str, str]) -> None:
        self._versions = versions

    def find_spec(self, *_: object) -> None:
        return None

    def find_distributions(
        self, context: DistributionFinder.Context | None = None
    ) -> Iterator[Distribution]:
        if context is not None and context.name in self._versions:
            yield _Version(context.name, self._versions[context.name])
