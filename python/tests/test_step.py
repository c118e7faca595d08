"""A training step on each device, against PyTorch's in float64 on the CPU."""

import math
import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.nn import functional

import ctcgraph
import ctcgraph.torch as ct
from devices import check_operator, needs_a_real_gpu

# The third utterance has no path, and the fourth no target.
TARGETS = torch.tensor([[1, 2, 2, 4], [3, 3, 9, 9], [2, 2, 2, 9], [9, 9, 9, 9]])
FRAMES, TOKENS = torch.tensor([12, 7, 4, 5]), torch.tensor([4, 2, 3, 0])
LISTS = [row[:count].tolist() for row, count in zip(TARGETS, TOKENS)]


@pytest.mark.skipif("STAND_IN_DRIVER" not in os.environ, reason="needs scripts/test-python")
def test_on_the_stand_in_driver():
    environment = {**os.environ, "LD_LIBRARY_PATH": os.environ["STAND_IN_DRIVER"]}
    command = [
        sys.executable,
        "-m",
        "pytest",
        "--quiet",
        "--tb=short",
        Path(__file__).parent,
        "-m",
        "gpu",
    ]
    subprocess.run(command, env=environment, check=True)


def noise(*shape):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(0))


def step(function, scores):
    """The losses, and the gradient of a weighted sum of them."""
    leaf = scores.detach().requires_grad_()
    losses = function(leaf)
    assert losses.device == leaf.device
    losses.backward(noise(losses.numel()).view_as(losses).to(losses))
    assert leaf.grad.dtype == leaf.dtype
    return losses.detach().cpu().double(), leaf.grad.cpu().double()


def pytorchs(scores, targets=TARGETS, frames=FRAMES, tokens=TOKENS, reduction="none", **options):
    def loss(logits):
        inputs = map(torch.as_tensor, (targets, frames, tokens))
        return functional.ctc_loss(logits.log_softmax(2), *inputs, 0, reduction, **options)

    losses, gradient = step(loss, scores.cpu().double())
    return losses, gradient.nan_to_num(0)


def assert_close(ours, expected, gradient_error=1e-5):
    torch.testing.assert_close(ours[0], expected[0], rtol=1e-5, atol=1e-5, equal_nan=True)
    torch.testing.assert_close(ours[1], expected[1], rtol=0, atol=gradient_error, equal_nan=True)


def placements(chains, device):
    """Both kernels, with the graphs on the host and on every GPU."""
    is_gpu = device.type != "cpu"
    for graphs in (chains, ctcgraph.FsaVec(chains)):
        yield from map(graphs.to, ctcgraph.devices() if is_gpu else ["cpu"])


def graph_loss(graphs, frames, logits, **options):
    return ct.graph_loss(graphs, logits.transpose(0, 1), frames, logits=True, **options)


@pytest.mark.parametrize("validate", [True, False])
@pytest.mark.parametrize(
    ("dtype", "error"),
    [(torch.float16, 2e-3), (torch.bfloat16, 2e-2), (torch.float32, 1e-5), (torch.float64, 1e-10)],
)
def test_graphs_in_every_type_and_layout(device, dtype, error, validate):
    time_first = noise(12, 4, 5).to(device, dtype)
    batch_first = time_first.transpose(0, 1).contiguous().transpose(0, 1)
    for graphs in placements(ctcgraph.ctc_graphs(LISTS), device):
        for scores in (time_first, batch_first):
            ours = step(partial(graph_loss, graphs, FRAMES.to(device), validate=validate), scores)
            assert_close(ours, pytorchs(scores), error)


@pytest.mark.parametrize("validate", [True, False])
@pytest.mark.parametrize("reduction", ["none", "mean", "sum"])
@pytest.mark.parametrize("integers", [torch.int16, torch.int32, torch.int64])
def test_targets_in_every_form(device, integers, reduction, validate):
    scores, joined = noise(12, 4, 5).to(device), torch.tensor([t for row in LISTS for t in row])
    options = {"reduction": reduction, "zero_infinity": True}
    module = ct.CTCLoss(**options, validate=validate)
    for targets in (TARGETS, TARGETS.T.contiguous().T, joined):
        for form in (lambda x: x.to(device, integers), lambda x: x.tolist()):
            inputs = targets.to(device, integers), form(FRAMES), form(TOKENS)
            ours = step(lambda x, inputs=inputs: module(x.log_softmax(2), *inputs), scores)
            assert_close(ours, pytorchs(scores, **options))


def test_a_sum_hands_back_one_weight_for_all(device):
    graphs, scores = ctcgraph.ctc_graphs([[1, 2]]), noise(12, 4, 5).to(device)
    ours = step(lambda x: graph_loss(graphs, FRAMES, x).sum(), scores)
    targets = torch.tensor([[1, 2]] * 4)
    assert_close(ours, pytorchs(scores, targets, FRAMES, [2] * 4, "sum"))


def test_a_negated_view_is_read_as_its_values(device):
    scores = noise(12, 4, 5).to(device)
    negated = torch.complex(scores, -scores).conj().imag
    assert negated.is_neg()
    ours = step(partial(graph_loss, ctcgraph.ctc_graphs(LISTS), FRAMES), negated)
    assert_close(ours, pytorchs(scores))


def test_graphs_that_had_too_few_frames_can_be_scored_again(device):
    scores = noise(12, 4, 5).to(device)
    for graphs in placements(ctcgraph.ctc_graphs(LISTS), device):
        assert graph_loss(graphs, None, scores[:1]).isinf().tolist() == [True, True, True, False]
        assert_close(step(partial(graph_loss, graphs, FRAMES), scores), pytorchs(scores))


@pytest.mark.parametrize(
    ("which", "value"), [(0, 5), (0, 0), (0, -1), (0, 2**40), (1, 13), (1, -1), (2, 5), (2, -1)]
)
def test_unchecked_bad_input_gives_its_utterance_nan(device, which, value):
    scores, inputs = noise(12, 4, 5).to(device), [x.clone() for x in (TARGETS, FRAMES, TOKENS)]
    inputs[which][1] = value
    inputs = [each.to(device) for each in inputs]
    with pytest.raises(ValueError):
        ct.ctc_loss(scores, *inputs)
    options = {"reduction": "none", "zero_infinity": True}
    ours = step(lambda x: ct.ctc_loss(x, *inputs, **options, logits=True, validate=False), scores)
    losses, gradient = pytorchs(scores, **options)
    losses[1], others = math.nan, [0, 2, 3]
    assert_close((ours[0], ours[1][:, others]), (losses, gradient[:, others]))


def test_an_unchecked_label_beyond_the_classes_gives_nan(device):
    scores = noise(12, 2, 5).to(device)
    for graphs in placements(ctcgraph.ctc_graphs([[1], [5]]), device):
        with pytest.raises(ctcgraph.ScoreError, match="5"):
            graph_loss(graphs, None, scores)
        assert graph_loss(graphs, None, scores, validate=False).isnan().tolist() == [False, True]


def test_alignments_are_the_cpus(device):
    chains = ctcgraph.ctc_graphs(LISTS)
    for dtype in (torch.float16, torch.bfloat16, torch.float32, torch.float64):
        scores = noise(4, 12, 5).to(device, dtype)
        expected = [each.path.tolist() for each in ctcgraph.align(chains, scores, FRAMES)]
        for graphs in placements(chains, device):
            assert [each.path.tolist() for each in ct.align(graphs, scores, FRAMES)] == expected


@pytest.fixture(params=["speech", "verses"])
def clips(request, speech, outside_data):
    """Transcripts, and a real model's scores for each."""
    if request.param == "speech":
        return speech.texts, [row[:length] for row, length in zip(speech.scores, speech.lengths)]
    texts = ctcgraph.corpus.read_transcripts(outside_data("verses/text"))
    with np.load(outside_data("verses/scores.npz")) as scores:
        return list(texts.values()), [scores[key] for key in texts]


def test_real_speech_from_text_to_gradient(device, clips, wav2vec2):
    texts, rows = clips
    scores = torch.nn.utils.rnn.pad_sequence(list(map(torch.from_numpy, rows))).float().to(device)
    ids, frames = wav2vec2.encode(texts), list(map(len, rows))
    targets = torch.tensor([token for target in ids.tolist() for token in target])
    expected = pytorchs(scores, targets, frames, list(map(len, ids.tolist())))
    assert expected[0].isfinite().all()
    is_gpu = device.type != "cpu"
    chains = ctcgraph.ctc_graphs(ids, device=f"cuda:{device.index}" if is_gpu else "cpu")
    assert_close(step(lambda x: graph_loss(chains, frames, x), scores), expected, 1e-4)
    for graphs in (chains, ctcgraph.FsaVec(chains)):
        loss = partial(ct.graph_loss, graphs, lengths=frames)
        ours = step(lambda x, loss=loss: loss(x.log_softmax(2).transpose(0, 1)), scores)
        assert_close(ours, expected, 1e-4)


@pytest.mark.parametrize("logits", [False, True])
def test_a_warm_step_on_a_gpu_is_four_launches_and_nothing_else(stand_in, gpu, logits):
    graphs, options = (
        ctcgraph.ctc_graphs(LISTS, device="cuda:0"),
        {"logits": logits, "validate": False},
    )
    leaf = noise(12, 4, 5).to(gpu).requires_grad_()
    targets, frames, tokens = (each.to(gpu) for each in (TARGETS, FRAMES, TOKENS))
    for loss in (
        lambda: ct.ctc_loss(leaf, targets, frames, tokens, **options),
        lambda: ct.graph_loss(graphs, leaf.transpose(0, 1), frames, **options),
        lambda: ct.graph_loss(graphs, leaf.transpose(0, 1), **options),
    ):
        for _ in ("cold", "warm"):
            stand_in.take_counts()
            loss().sum().backward()
        counts = stand_in.take_counts()
        del counts["fallback_barriers"]
        assert counts == {"launches": 4}


def test_an_unchecked_step_on_a_gpu_can_be_captured(gpu, capture):
    leaf = torch.zeros(12, 4, 5, device=gpu, requires_grad=True)
    targets, frames, tokens = (torch.ones_like(x, device=gpu) for x in (TARGETS, FRAMES, TOKENS))
    chains = ctcgraph.ctc_graphs(LISTS, device="cuda")
    general, weights = ctcgraph.FsaVec(chains), noise(4).to(gpu)
    options = {"logits": True, "validate": False}

    def run():
        losses = [graph_loss(graphs, frames, leaf, validate=False) for graphs in (chains, general)]
        losses.append(ct.ctc_loss(leaf, targets, frames, tokens, reduction="none", **options))
        return [(each.detach(), *torch.autograd.grad(each, leaf, weights)) for each in losses]

    results, replay = capture(run)
    for tensor, values in zip((targets, frames, tokens), (TARGETS, FRAMES, TOKENS)):
        tensor.copy_(values)
    for scale in (1, 3):
        leaf.data.copy_(noise(12, 4, 5) * scale)
        replay()
        for result in results:
            assert_close([each.cpu().double() for each in result], pytorchs(leaf))


@needs_a_real_gpu
def test_cuda_is_pytorchs_current_device(gpu):
    assert ctcgraph.ctc_graphs(LISTS, device="cuda").device == str(gpu)


@needs_a_real_gpu
@pytest.mark.parametrize("library", ["cupy", "jax.numpy"])
def test_other_libraries_arrays_are_copied_to_the_host(library, monkeypatch):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    module = pytest.importorskip(library, reason=f"needs {library} for the GPU")
    scores, graphs = noise(4, 12, 5).numpy(), ctcgraph.ctc_graphs(LISTS)
    ours = ctcgraph.loss(graphs, module.asarray(scores), module.asarray(FRAMES.numpy()))
    np.testing.assert_equal(ours, ctcgraph.loss(graphs, scores, FRAMES))


@pytest.fixture
def traces():
    """The graphs that `compiled` has traced."""
    torch.compiler.reset()
    return []


def compiled(function, traces):
    def backend(graph, inputs):
        traces.append(graph)
        return torch._dynamo.lookup_backend("aot_eager")(graph, inputs)

    return torch.compile(function, fullgraph=True, backend=backend)


@pytest.mark.parametrize("validate", [True, False])
@pytest.mark.parametrize("reduction", ["none", "mean"])
def test_ctc_loss_compiles_whole(device, traces, reduction, validate):
    options = {"reduction": reduction, "zero_infinity": True}
    module = compiled(ct.CTCLoss(**options, logits=True, validate=validate), traces)
    for count in (4, 3, 2):
        scores, inputs = noise(12, count, 5), [x[:count] for x in (TARGETS, FRAMES, TOKENS)]
        placed = [each.to(device) for each in inputs]
        ours = step(lambda x, placed=placed: module(x, *placed), scores.to(device))
        assert_close(ours, pytorchs(scores, *inputs, **options))
    assert len(traces) == 2, "one trace for the first shape, and one for any"


def test_lengths_in_lists_are_no_constants(device, traces):
    graphs, scores = ctcgraph.ctc_graphs(LISTS), noise(12, 4, 5).to(device)
    loss = compiled(graph_loss, traces)
    for first in range(7, 13):
        frames = [first, 19 - first, 4, 5]
        assert_close(step(partial(loss, graphs, frames), scores), pytorchs(scores, frames=frames))
    assert len(traces) <= 2


def test_no_path_keeps_a_zero_gradient_whatever_its_weight(device, traces):
    for loss in (graph_loss, compiled(graph_loss, traces)):
        leaf = noise(12, 4, 5).to(device).requires_grad_()
        losses = loss(ctcgraph.ctc_graphs(LISTS), FRAMES, leaf)
        losses.backward(torch.tensor([1, 1, math.nan, 1]).to(losses))
        assert leaf.grad.isfinite().all() and not leaf.grad[:, 2].any()


def test_graph_loss_is_traced_once_for_any_graphs(device, traces):
    loss, scores = compiled(graph_loss, traces), noise(12, 4, 5).to(device)
    for order in ([0, 1, 2, 3], [3, 1, 0, 2]):
        chains = ctcgraph.ctc_graphs([LISTS[row] for row in order])
        for graphs in (chains, ctcgraph.FsaVec(chains)):
            expected = pytorchs(scores, TARGETS[order], FRAMES, TOKENS[order])
            assert_close(step(partial(loss, graphs, FRAMES), scores), expected)
    assert len(traces) == 1


def test_mmi_loss_compiles_whole(device, traces, phones):
    numerators, scores = phones.mmi.numerators(["THE CAT"]), torch.tensor(phones.scores[:1])
    for denominator in (phones.mmi.denominator(), phones.mmi.denominator()[0]):
        expected = step(partial(ct.mmi_loss, numerators, denominator), scores.to(device))
        loss = partial(compiled(ct.mmi_loss, traces), numerators, denominator)
        assert_close(step(loss, scores.to(device)), expected)


def test_a_compiled_loss_needs_no_gradient(device, traces):
    scores = noise(12, 4, 5).to(device)
    losses = compiled(graph_loss, traces)(ctcgraph.ctc_graphs(LISTS), FRAMES.tolist(), scores)
    torch.testing.assert_close(losses.cpu().double(), pytorchs(scores)[0], rtol=1e-5, atol=1e-5)


def test_the_operators_keep_pytorchs_rules(device):
    scores = noise(12, 4, 5).to(device).transpose(0, 1).requires_grad_()
    handle, options = torch.as_tensor(ctcgraph.ctc_graphs(LISTS)._handle), (True, True, True)
    for operator, inputs in (
        (torch.ops.ctcgraph.ctc_loss, (TARGETS, FRAMES, TOKENS, 0, *options, "mean", True)),
        (torch.ops.ctcgraph.graph_loss, (handle, FRAMES, *options, "none", True)),
    ):
        check_operator(operator, scores, True, *inputs)
