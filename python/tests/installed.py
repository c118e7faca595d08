"""What `scripts/wheel-check` runs in each new environment."""

import importlib.util
import sys
from pathlib import Path

import numpy as np

import ctcgraph

assert "torch" not in sys.modules
assert {"py.typed", "_native.pyi"} <= {p.name for p in Path(ctcgraph.__file__).parent.iterdir()}
assert (Path(ctcgraph.__file__).parent / "k2/_shim/k2.py").is_file()
tokenizer = ctcgraph.Tokenizer(ctcgraph.SymbolTable(["<blk>", "a", "b"]))
graphs = ctcgraph.ctc_graphs(tokenizer.encode(["abb"]))
loss, _ = ctcgraph.loss(graphs, np.zeros((1, 4, 3), np.float32), logits=True)
assert np.allclose(loss, 4 * np.log(3))  # One path of 3⁴.
print(f"Python {sys.version.split()[0]}, NumPy {np.__version__}: the loss is right")

if importlib.util.find_spec("torch"):
    import torch

    import ctcgraph.torch as ct

    leaf = torch.randn(9, 2, 3, dtype=torch.float64, requires_grad=True)
    targets = torch.tensor([[1, 2, 2], [2, 1, 0]]), torch.tensor([9, 7]), torch.tensor([3, 2])
    results = []
    for function in (ct.ctc_loss, torch.nn.functional.ctc_loss):
        loss = function(leaf.log_softmax(2), *targets)
        results.append((loss, *torch.autograd.grad(loss, leaf)))
    assert all(torch.allclose(ours, theirs) for ours, theirs in zip(*results))
    paths, scores = ct.forced_align(leaf.transpose(0, 1).bfloat16(), *targets)
    assert [span.token for span in ct.merge_tokens(paths[0], scores[0])] == [1, 2, 2]
    print(f"PyTorch {torch.__version__}: the loss and the gradient equal its own")
