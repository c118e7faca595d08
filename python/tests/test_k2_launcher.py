"""`python -m ctcgraph.k2`, and the script that lists the names that recipes lack."""

import subprocess
import sys
from pathlib import Path

import pytest

# A transducer's training step on two processes. It says nothing of ctcgraph.
TRAIN = """
import os, sys
import k2.version, torch, torch.distributed as dist
from sibling import SYMBOLS

def train(rank, store):
    dist.init_process_group("gloo", init_method=f"file://{store}", rank=rank, world_size=2)
    torch.manual_seed(rank)
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(3, 4))
    k2.rnnt_loss(k2.swoosh_l(model(torch.randn(1, 5, 3, 3))), torch.tensor(SYMBOLS), 0).backward()
    with open(f"{store}.{rank}", "w") as out:
        print(k2.__name__, model.module.bias.grad.tolist(), file=out)
    dist.destroy_process_group()

if __name__ == "__main__" and "RANK" in os.environ:
    train(int(os.environ["RANK"]), sys.argv[1])
elif __name__ == "__main__":
    torch.multiprocessing.spawn(train, (sys.argv[1],), nprocs=2)
"""
TORCHRUN = "-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2"


def python(*arguments):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)


@pytest.mark.parametrize("starter", [(), TORCHRUN])
def test_spawned_processes_get_the_layer(tmp_path, starter):
    (tmp_path / "train.py").write_text(TRAIN)
    (tmp_path / "sibling.py").write_text("SYMBOLS = [[1, 2]]")
    ran = python("-m", "ctcgraph.k2", *starter, tmp_path / "train.py", tmp_path / "store")
    assert ran.returncode == 0, ran.stderr
    first, second = ((tmp_path / f"store.{rank}").read_text() for rank in (0, 1))
    assert first == second and first.startswith("ctcgraph.k2 [")


def test_the_status_is_the_scripts(tmp_path):
    (tmp_path / "exit.py").write_text("import sys; sys.exit(int(sys.argv[2]))")
    assert python("-m", "ctcgraph.k2", tmp_path / "exit.py", "--help", 7).returncode == 7
    assert "usage" in python("-m", "ctcgraph.k2").stdout


def test_the_script_is_main_to_the_end(tmp_path, monkeypatch):
    (tmp_path / "late.py").write_text(
        "import atexit, os, pickle\nclass Own: pass\nos.chdir('/')\n"
        "atexit.register(lambda: print(os.path.exists(__file__), bool(pickle.dumps(Own()))))"
    )
    monkeypatch.chdir(tmp_path)
    assert python("-m", "ctcgraph.k2", "late.py").stdout == "True True\n"
    assert "error: there is no module absent" in python("-m", "ctcgraph.k2", "-m", "absent").stderr


def test_the_names_that_a_recipe_lacks_are_found_through_its_imports(tmp_path):
    files = {
        "icefall/__init__.py": "from .utils import used",
        "icefall/utils.py": "def used(): inner()\ndef inner(): k2.Fsa.deep\ndef unused(): k2.never",
        "egs/a/ASR/net/train.py": "import model\nfrom icefall import used\nk2.ragged.cat",
        "egs/a/ASR/net/model.py": "from k2 import absent, Fsa",
        "egs/b/ASR/net/decode.py": "k2.trivial_graph(3).to('cpu')",
        "egs/c/TTS/net/train.py": "import torch",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert python(
        Path(__file__).parents[2] / "scripts/k2_names.py", tmp_path
    ).stdout.splitlines() == [
        "egs/a/ASR/net: k2.Fsa.deep k2.absent",
        "egs/b/ASR/net: lacks none",
        "1 of 2 recipes (50%) lack no name",
    ]
