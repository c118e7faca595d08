"""Holds the kernels' machine code (SASS) to its budgets, which needs no GPU.

Run it as `scripts/ptx`, which installs NVIDIA's tools. The CTC recursion is a chain of dependent
frames, so the instructions of one frame are the best measure of its speed short of running it.
"""

from __future__ import annotations

import argparse
import re
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import product
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
NVIDIA = Path(sysconfig.get_path("purelib")) / "nvidia"

OLDEST = "sm_70"
# The most instructions for one frame of the chain kernel, with one slot for each thread.
BUDGETS = {"sm_89": 100, "sm_90": 85, "sm_120": 100}
# The most for one step of the transducer's forward recursion, with one symbol for each thread.
TRANSDUCER_BUDGET = 175
# src/cuda/context.rs leaves this much beside the dynamic shared memory.
STATIC_SHARED_BYTES = 1024
# PyTorch's wheel has no code for sm_89, and such a GPU runs that for sm_86.
PYTORCH_ARCHITECTURES = {"sm_89": "sm_86"}
PYTORCH_KERNEL = "ctc_loss_log_alpha_gpu_kernelIfl"  # For float scores and int64 targets.
# All that the losses run for each frame of f32 or 16-bit scores, but for the f64 fallback.
SINGLE_PRECISION = re.compile(r"\w+_(f32|f16|bf16)|graph_loss|shared_graph_\w+")
DOUBLE_OPCODE = re.compile(r"D(ADD|MUL|FMA|SETP|MNMX).*|.*\.(F64|RCP64H|RSQ64H).*")


@dataclass
class Instruction:
    address: int
    opcode: str
    operands: str


Code = list[Instruction]


def run(*command: str | Path) -> str:
    tools = f"{NVIDIA}/cuda_nvcc/bin:{NVIDIA}/cu13/bin"
    result = subprocess.run(
        command, env={"PATH": tools}, capture_output=True, text=True, check=False
    )
    if result.returncode != 0:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{result.stderr}")
    return result.stdout + result.stderr


def parse(listing: str) -> dict[str, Code]:
    """The kernels in what `cuobjdump -sass` printed."""
    line = re.compile(r"/\*([0-9a-f]{4,})\*/\s+(?:@\S+\s+)?([A-Z][\w.]*)([^;]*);")
    _, *parts = re.split(r"Function : (\S+)", listing)
    return {
        name: [Instruction(int(at, 16), opcode, rest) for at, opcode, rest in line.findall(text)]
        for name, text in zip(parts[::2], parts[1::2])
    }


def count(code: Code, opcode: str) -> int:
    return sum(re.fullmatch(rf"{opcode}(\..*)?", each.opcode) is not None for each in code)


def frame_loop(code: Code) -> Code:
    """The shortest loop that has a barrier and an exponential."""
    loops = []
    for branch in (each for each in code if each.opcode.startswith("BRA")):
        start = int(re.findall(r"0x[0-9a-f]+", branch.operands)[-1], 16)
        loops.append([each for each in code if start <= each.address <= branch.address])
    return min((loop for loop in loops if count(loop, "BAR") and count(loop, "MUFU.EX2")), key=len)


def pytorch_loop(library: Path, architecture: str) -> Code:
    architecture = PYTORCH_ARCHITECTURES.get(architecture, architecture)
    sections = run("cuobjdump", "-ltext", "-arch", architecture, library)
    name = re.findall(rf"_Z\w*{PYTORCH_KERNEL}\w*", sections)[0]
    listing = run("cuobjdump", "-sass", "-arch", architecture, "-fun", name, library)
    return frame_loop(parse(listing)[name])


def chain_faults(code: Code, architecture: str, pytorch: Path) -> Iterator[str]:
    # The loop is unrolled, and takes one exponential for each frame and slot.
    loop = frame_loop(code)
    frames = count(loop, "MUFU.EX2")
    instructions, barriers = len(loop) / frames, count(loop, "BAR") / frames
    print(
        f"{architecture}: a frame of the chain kernel has {instructions:g} instructions and "
        f"{barriers:g} barrier; PyTorch's has {len(pytorch_loop(pytorch, architecture))}"
    )
    if instructions > BUDGETS[architecture]:
        yield f"a frame has {instructions:g} instructions, and may have {BUDGETS[architecture]}"
    if barriers != 1:
        yield f"a frame has {barriers:g} barriers, and should have one"


def transducer_faults(code: Code, architecture: str) -> Iterator[str]:
    loop = frame_loop(code)
    print(f"{architecture}: a step of the transducer recursion has {len(loop)} instructions")
    if len(loop) > TRANSDUCER_BUDGET:
        yield f"a step has {len(loop)} instructions, and may have {TRANSDUCER_BUDGET}"
    if count(loop, "BAR") != 1:
        yield f"a step has {count(loop, 'BAR')} barriers, and should have one"


def faults(ptx: Path, architecture: str, pytorch: Path) -> Iterator[str]:
    with tempfile.NamedTemporaryFile(suffix=".cubin") as cubin:
        report = run("ptxas", "--verbose", f"-arch={architecture}", ptx, "-o", cubin.name)
        local_memory = re.findall(r"properties for (\S+)\s+(\d+ bytes stack frame.*)", report)
        if len(local_memory) < ptx.read_text().count(".entry "):
            yield f"ptxas did not report on every kernel:\n{report}"
        yield from (f"{name}: {use}" for name, use in local_memory if re.search("[1-9]", use))
        static = max(map(int, re.findall(r"(\d+) bytes smem", report)), default=0)
        if static > STATIC_SHARED_BYTES:
            yield f"a kernel has {static} bytes of static shared memory"
        # The disassembler no longer reads the oldest architecture.
        if architecture not in BUDGETS or not SINGLE_PRECISION.search(report):
            return
        kernels = parse(run("cuobjdump", "-sass", cubin.name))
    for name in filter(SINGLE_PRECISION.fullmatch, kernels):
        doubles = {each.opcode for each in kernels[name] if DOUBLE_OPCODE.fullmatch(each.opcode)}
        if doubles:
            yield f"{name} has f64 instructions: {', '.join(sorted(doubles))}"
    if "chain_loss_f32" in kernels:
        yield from chain_faults(kernels["chain_loss_f32"], architecture, pytorch)
    if "transducer_f32" in kernels:
        yield from transducer_faults(kernels["transducer_f32"], architecture)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pytorch", type=Path, help="PyTorch's libtorch_cuda.so, to compare with")
    pytorch = parser.parse_args().pytorch

    def check(ptx: Path, architecture: str) -> list[str]:
        place = f"{ptx.relative_to(ROOT)} on {architecture}"
        return [f"{place}: {fault}" for fault in faults(ptx, architecture, pytorch)]

    jobs = product(sorted((ROOT / "ptx").iterdir()), [OLDEST, *BUDGETS])
    with ThreadPoolExecutor() as pool:
        found = [fault for each in pool.map(check, *zip(*jobs)) for fault in each]
    if found:
        sys.exit("\n".join(found))
    print(f"No kernel spills registers on {', '.join([OLDEST, *BUDGETS])}.")


if __name__ == "__main__":
    main()
