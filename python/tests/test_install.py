"""After `ctcgraph.torch.install()`, unedited code runs our losses. Each test has a process of its own."""

import subprocess
import sys
from pathlib import Path

import pytest

# It says nothing of ctcgraph.
USERS_CODE = """
import torch, torchaudio
from torch.nn.functional import ctc_loss
from torchaudio.functional import forced_align

torch.manual_seed(0)
logits, targets = torch.randn(1, 9, 3, 5, requires_grad=True), torch.tensor([[1, 2]], dtype=torch.int32)
lengths = torch.tensor([9], dtype=torch.int32), torch.tensor([2], dtype=torch.int32)
module = torch.nn.CTCLoss()

def run():
    log_probs = logits[:, :, 0].log_softmax(2)
    ctc = log_probs.transpose(0, 1), targets, *lengths
    losses = [
        ctc_loss(*ctc),
        torch.nn.functional.ctc_loss(*ctc, reduction="sum"),
        module(*ctc),
        torchaudio.functional.rnnt_loss(logits, targets, *lengths, 0),
        torchaudio.transforms.RNNTLoss(0)(logits, targets, *lengths),
    ]
    gradients = [torch.autograd.grad(each, logits, retain_graph=True) for each in losses]
    return losses, gradients, forced_align(log_probs.detach(), targets)
"""


def python(*arguments):
    command = [sys.executable, *map(str, arguments)]
    ran = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)
    assert ran.returncode == 0, ran.stderr
    return ran.stdout


def test_every_name_runs_ours_and_still_compiles():
    python(
        "-c",
        USERS_CODE
        + """
import ctcgraph.torch as ct

def their_operators(work):
    with torch.profiler.profile() as profile:
        results = work()
    return results, {e.name for e in profile.events() if e.name.startswith(("aten::_ctc", "torchaudio"))}

before, theirs = their_operators(run)
assert len(theirs) >= 3, theirs
ct.install()
ct.install()
after, theirs = their_operators(run)
assert not theirs, theirs
torch.testing.assert_close(after, before)

inputs = logits[0, :, :1].log_softmax(2), targets, *lengths
for other in torch.compile(module, fullgraph=True, backend="aot_eager"), torch.jit.script(module):
    torch.testing.assert_close(other(*inputs), before[0][0])
torch.jit.script(torchaudio.transforms.RNNTLoss())
""",
    )


def test_transformers_trains_through_ours():
    pytest.importorskip("transformers")
    python(
        "-c",
        """
import torch, transformers
sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}
model = transformers.Wav2Vec2ForCTC(transformers.Wav2Vec2Config(conv_dim=[8] * 7, **sizes)).eval()
batch = {"input_values": torch.randn(2, 4000), "labels": torch.tensor([[5, 6, 6], [7, -100, -100]])}

def step():
    loss = model(**batch).loss
    return loss, torch.autograd.grad(loss, model.lm_head.weight), type(loss.grad_fn).__name__

*theirs, their_node = step()
import ctcgraph.torch
ctcgraph.torch.install()
*ours, our_node = step()
torch.testing.assert_close(ours, theirs, rtol=1e-4, atol=1e-4)
assert our_node == "_DifferentiableBackward" != their_node
""",
    )


def test_torchaudio_is_not_needed():
    python(
        "-c",
        "import sys; sys.modules['torchaudio'] = None; import ctcgraph.torch as ct; ct.install()",
    )


@pytest.mark.parametrize(
    ("flags", "module"),
    [((), "torch.nn.functional"), (("--torch-losses",), "ctcgraph.torch._loss")],
)
def test_the_launchers_flag_reaches_spawned_processes(tmp_path, flags, module):
    (tmp_path / "train.py").write_text("""
import k2, torch

def train(rank):
    print(torch.nn.functional.ctc_loss.__module__, flush=True)

if __name__ == "__main__":
    train(0)
    torch.multiprocessing.spawn(train)
""")
    assert python("-m", "ctcgraph.k2", *flags, tmp_path / "train.py").split() == [module] * 2


def test_transformers_transducers_train_through_ours():
    pytest.importorskip("transformers")
    python(
        "-c",
        f"import sys; sys.path.append({str(Path(__file__).parent)!r})"
        + """
import torch
import ctcgraph.torch as ct
from parakeet import tiny_transducer

def step(model):
    torch.manual_seed(0)
    labels = torch.tensor([[1, 4, 3], [5, 4, 4]])
    mask = (torch.arange(80) < torch.tensor([[80], [60]])).long()
    read = torch.nn.functional.pad(labels, (1, 0), value=model.config.blank_token_id)
    with torch.profiler.profile() as profile:
        loss = model(torch.randn(2, 80, 80), mask, read, labels=labels).loss
    ours = {e.name for e in profile.events()} & {"tdt_loss", "rnnt_loss"}
    return ours, loss, torch.autograd.grad(loss, model.joint.head.bias)

models = [tiny_transducer(kind) for kind in ("RNNT", "TDT")]
before = list(map(step, models))
ct.install()
after = list(map(step, models))
assert [it[0] for it in before + after] == [set(), set(), {"rnnt_loss"}, {"tdt_loss"}]
torch.testing.assert_close([it[1:] for it in after], [it[1:] for it in before], rtol=1e-4, atol=1e-4)
""",
    )
