"""Compiles each kernel file under src/ to its PTX in ptx/, with no CUDA toolkit.

Run it as `scripts/ptx`, which installs the compiler. NVRTC does not always give the same PTX for the
same source, so a rebuild cannot tell whether a file is stale. Each file therefore starts with a digest
of the compiler, its options, the sources and the PTX itself, and only stale files are compiled.
"""

import argparse
import ctypes
import hashlib
import re
import sys
import sysconfig
from importlib.metadata import version
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
NVIDIA = Path(sysconfig.get_path("purelib")) / "nvidia"
# Without the last, NVRTC takes a generic lambda for host code.
OPTIONS = (b"--gpu-architecture=compute_70", b"--std=c++17", b"--device-as-default-execution-space")


def load_nvrtc() -> ctypes.CDLL:
    libraries = NVIDIA / "cuda_nvrtc" / "lib"
    # NVRTC opens its built-ins by name, which works only once they are loaded.
    ctypes.CDLL(str(next(libraries.glob("libnvrtc-builtins.so*"))))
    return ctypes.CDLL(str(next(libraries.glob("libnvrtc.so*"))))


def compile_to_ptx(nvrtc: ctypes.CDLL, source: Path) -> bytes:
    program = ctypes.c_void_p()

    def result(what: str) -> bytes:
        size = ctypes.c_size_t()
        getattr(nvrtc, f"nvrtcGet{what}Size")(program, ctypes.byref(size))
        text = ctypes.create_string_buffer(size.value)
        getattr(nvrtc, f"nvrtcGet{what}")(program, text)
        return text.value

    nvrtc.nvrtcCreateProgram(
        ctypes.byref(program), source.read_bytes(), source.name.encode(), 0, None, None
    )
    options = [*OPTIONS, b"-I" + bytes(source.parent)]
    status = nvrtc.nvrtcCompileProgram(
        program, len(options), (ctypes.c_char_p * len(options))(*options)
    )
    log = result("ProgramLog").decode()
    if status != 0 or log.strip():  # A warning fails too.
        sys.exit(f"{source}: NVRTC says:\n{log}")
    return result("PTX")


def target_of(source: Path) -> Path:
    """src/score/ctc/cuda/chain.cu has ptx/score_ctc_chain.ptx."""
    *folders, name = source.relative_to(ROOT / "src").with_suffix(".ptx").parts
    return ROOT / "ptx" / "_".join([*(each for each in folders if each != "cuda"), name])


def with_includes(source: Path) -> bytes:
    text = source.read_bytes()
    included = re.findall(r'^#include "(.+)"', text.decode(), re.MULTILINE)
    return text + b"".join(with_includes(source.parent / name) for name in included)


def stamped(source: Path, ptx: bytes) -> bytes:
    compiler = version("nvidia-cuda-nvrtc-cu11").encode()
    digest = hashlib.sha256(b"\0".join([compiler, *OPTIONS, with_includes(source), ptx]))
    name = source.relative_to(ROOT).as_posix()
    return f"// scripts/ptx made this of {name}. Digest: {digest.hexdigest()}\n".encode() + ptx


def is_current(source: Path) -> bool:
    target = target_of(source)
    committed = target.read_bytes() if target.exists() else b""
    return committed == stamped(source, committed.partition(b"\n")[2])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="fail if any PTX is stale")
    check = parser.parse_args().check

    sources = sorted((ROOT / "src").rglob("*.cu"))
    stale = [source for source in sources if not is_current(source)]
    orphans = set((ROOT / "ptx").iterdir()) - set(map(target_of, sources))
    if check and (stale or orphans):
        names = sorted(path.name for path in (*map(target_of, stale), *orphans))
        sys.exit(f"stale in ptx/: {', '.join(names)}; run scripts/ptx")
    for orphan in orphans:
        orphan.unlink()
    for source in stale:
        target_of(source).write_bytes(stamped(source, compile_to_ptx(load_nvrtc(), source)))
        print(f"compiled {source.relative_to(ROOT)}")


if __name__ == "__main__":
    main()
