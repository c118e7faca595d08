"""Compiles each kernel file under src/ to the PTX beside it, with no CUDA toolkit.

Run it as `scripts/ptx`, which installs the compiler. With --check it changes nothing, and fails if
any PTX is stale.
"""

import argparse
import ctypes
import sys
import sysconfig
from difflib import unified_diff
from itertools import islice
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="fail if any PTX is stale")
    check = parser.parse_args().check

    nvrtc = load_nvrtc()
    for source in sorted((ROOT / "src").rglob("*.cu")):
        target = source.with_suffix(".ptx")
        name = target.relative_to(ROOT)
        ptx = compile_to_ptx(nvrtc, source)
        if not check:
            target.write_bytes(ptx)
        elif not target.exists() or target.read_bytes() != ptx:
            committed = target.read_text().splitlines() if target.exists() else []
            changes = unified_diff(committed, ptx.decode().splitlines(), lineterm="")
            print(*islice(changes, 30), sep="\n")
            sys.exit(f"{name} is stale: run scripts/ptx")
        print(f"{name} is current")


if __name__ == "__main__":
    main()
