"""Runs a program with `import k2` answered by ctcgraph.k2, in the processes that it starts too.

usage: python -m ctcgraph.k2 [--torch-losses] SCRIPT [ARGUMENT ...]
       python -m ctcgraph.k2 [--torch-losses] -m MODULE [ARGUMENT ...]

  --torch-losses  Also run PyTorch's ctc_loss, and torchaudio's rnnt_loss and forced_align, through
                  ctcgraph, as ctcgraph.torch.install() does
"""

from __future__ import annotations

import os
import runpy
import sys
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType

from ._install import TORCH_LOSSES, install_for_launcher

# It holds a `k2.py` that installs the layer, and a `kaldifeat.py`.
SHIM = str(Path(__file__).with_name("_shim"))


def main() -> None:
    arguments = sys.argv[1:]
    if arguments[:1] == ["--torch-losses"]:
        os.environ[TORCH_LOSSES] = arguments.pop(0)
    is_module = arguments[:1] == ["-m"]
    if len(arguments) <= is_module or arguments[is_module].startswith("-"):
        print(__doc__, end="")
        sys.exit(0 if arguments[:1] in (["-h"], ["--help"]) else 2)
    sys.argv = arguments[is_module:]
    if not is_module:
        if not os.path.isfile(sys.argv[0]):
            sys.exit(f"error: {sys.argv[0]}: no such file")
        # Python would have put the script's folder first, in place of the working directory.
        is_working_directory = sys.path[0] in ("", os.getcwd())
        sys.path[:is_working_directory] = [os.path.dirname(os.path.realpath(sys.argv[0]))]
    # New interpreters read the variable, and `multiprocessing` hands on `sys.path`.
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [SHIM, os.environ.get("PYTHONPATH")]))
    sys.path.insert(1, SHIM)
    install_for_launcher()
    if not is_module:
        _run_script(os.path.abspath(sys.argv[0]))
    elif find_spec(sys.argv[0].partition(".")[0]):
        runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
    else:
        sys.exit(f"error: there is no module {sys.argv[0]}")


def _run_script(path: str) -> None:
    """Unlike with `runpy`, the script stays `__main__`, so its classes still pickle at exit."""
    script = sys.modules["__main__"] = ModuleType("__main__")
    script.__file__ = path
    exec(compile(Path(path).read_bytes(), path, "exec", dont_inherit=True), vars(script))  # noqa: S102


if __name__ == "__main__":
    main()
