"""`ctcgraph.torch`, against PyTorch and torchaudio."""

import json
import math
import pickle

import pytest
import torch
import torchaudio.functional
from torch.nn import functional

import ctcgraph
import ctcgraph.torch as ct
from ctcgraph import ctc_graphs

# The third utterance has no path, and the fourth no target.
TARGETS = torch.tensor([[0, 1, 1, 3], [2, 2, 9, 9], [1, 1, 1, 9], [9, 9, 9, 9]])
LENGTHS = torch.tensor([12, 7, 4, 5]), torch.tensor([4, 2, 3, 0])


def noise(*shape, dtype=torch.float64):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(0)).to(dtype)


def loss_and_gradient(function, scores, *arguments, **options):
    leaf = scores.detach().requires_grad_()
    loss = function(leaf if options.get("logits") else leaf.log_softmax(-1), *arguments, **options)
    loss.backward(noise(loss.numel()).view_as(loss).to(loss))
    return loss.detach(), leaf.grad


@pytest.mark.parametrize("logits", [False, True])
@pytest.mark.parametrize("topology", ["standard", "modified", "compact", "minimal"])
def test_gradcheck(topology, logits):
    chains = ctc_graphs([[1, 2, 2], [ctcgraph.WILDCARD, 3], []], topology)
    for graphs in (chains, ctcgraph.FsaVec(chains)):
        assert torch.autograd.gradcheck(
            lambda x, graphs=graphs: ct.graph_loss(graphs, x, [6, 4, 3], logits=logits),
            noise(3, 6, 4).requires_grad_(),
        )


@pytest.mark.parametrize("logits", [False, True])
@pytest.mark.parametrize("blank", [0, 2, 4])
@pytest.mark.parametrize("zero_infinity", [False, True])
@pytest.mark.parametrize("reduction", ["none", "mean", "sum"])
def test_ctc_loss_equals_pytorchs(reduction, zero_infinity, blank, logits):
    for rows in ([0, 1, 2, 3], [0, 1, 3]):
        targets = (TARGETS + (blank <= TARGETS))[rows]
        lengths = [each[rows] for each in LENGTHS]
        arguments = noise(12, len(rows), 5), targets, *lengths, blank, reduction, zero_infinity
        loss, gradient = loss_and_gradient(functional.ctc_loss, *arguments)
        if 2 in rows:
            assert gradient[:, 2].isnan().any() != zero_infinity
            gradient[:, 2] = 0
        ours = loss_and_gradient(ct.ctc_loss, *arguments, logits=logits)
        torch.testing.assert_close(ours, (loss, gradient), rtol=1e-10, atol=1e-10)


@pytest.mark.parametrize("dtype", [torch.uint8, torch.int16, torch.int32, torch.int64])
def test_every_layout_of_targets_and_lengths(dtype):
    scores, padded = noise(12, 4, 5).log_softmax(2), TARGETS + 1
    expected = torch.nn.CTCLoss(reduction="none")(scores, padded, *LENGTHS)
    joined = torch.cat([row[:length] for row, length in zip(padded, LENGTHS[1])])
    torch.testing.assert_close(ct.ctc_loss(scores, joined.float(), *LENGTHS, 0, "none"), expected)
    for targets in (padded, joined):
        for form in (lambda x: x.to(dtype), lambda x: x.tolist(), lambda x: tuple(x)):
            ours = ct.CTCLoss(reduction="none")(scores, targets.to(dtype), *map(form, LENGTHS))
            torch.testing.assert_close(ours, expected)


@pytest.mark.parametrize("reduction", ["none", "mean"])
@pytest.mark.parametrize("lengths", [(torch.tensor(11), torch.tensor(4)), ((11,), (4,))])
def test_one_utterance_needs_no_batch(lengths, reduction):
    arguments = noise(12, 5), TARGETS[0] + 1, *lengths, 0, reduction
    expected = loss_and_gradient(functional.ctc_loss, *arguments)
    torch.testing.assert_close(loss_and_gradient(ct.ctc_loss, *arguments), expected)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"reduction": "max"}, "not one of"),
        ({"target_lengths": [5, 2, 3, 0]}, "cannot have the lengths"),
        ({"target_lengths": [4, 2, 3, -1]}, "cannot be -1"),
        ({"targets": torch.tensor([1]), "target_lengths": [1]}, "1 targets for 4 utterances"),
        ({"input_lengths": [13, 1, 1, 1]}, "13"),
        ({"blank": 5}, "5"),
        ({"blank": 1}, "blank"),
    ],
)
def test_bad_arguments_are_refused(change, message):
    arguments = {"targets": TARGETS + 1, "input_lengths": LENGTHS[0], "target_lengths": LENGTHS[1]}
    with pytest.raises(ValueError, match=message):
        ct.ctc_loss(noise(12, 4, 5), **{**arguments, **change})


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_is_scored_in_single(dtype):
    scores, targets = noise(12, 4, 5, dtype=dtype), (TARGETS + 1, *LENGTHS, 0, "none")
    loss, gradient = loss_and_gradient(ct.ctc_loss, scores, *targets, logits=True)
    expected = loss_and_gradient(ct.ctc_loss, scores.float(), *targets, logits=True)
    torch.testing.assert_close((loss, gradient), (expected[0], expected[1].to(dtype)))


def test_autocast():
    layer, results = torch.nn.Linear(3, 5), []
    for function in (functional.ctc_loss, ct.ctc_loss):
        with torch.autocast("cpu", torch.bfloat16):
            scores = layer(noise(12, 4, 3).float())
            assert scores.dtype == torch.bfloat16
            loss = function(scores.float().log_softmax(2), TARGETS + 1, *LENGTHS, 0, "mean", True)
            fused = ct.ctc_loss(scores, TARGETS + 1, *LENGTHS, 0, "mean", True, logits=True)
        torch.testing.assert_close(fused, loss)
        results.append(torch.autograd.grad(loss, layer.weight))
    torch.testing.assert_close(*results, rtol=0.02, atol=0.01)


@pytest.mark.parametrize("time_first", [False, True])
def test_grad_takes_the_gradient_without_a_copy(time_first):
    leaf, addresses = noise(5, 5, 4).requires_grad_(), []
    scores = leaf.transpose(0, 1) if time_first else leaf.view_as(leaf)
    scores.register_hook(lambda gradient: addresses.append(gradient.data_ptr()))
    ct.graph_loss(ctc_graphs([[1]]), scores).sum().backward()
    assert addresses == [leaf.grad.data_ptr()]


def test_backward_sees_what_forward_saw():
    graphs, leaf = ctc_graphs([[1]]), noise(1, 5, 3).requires_grad_()
    scores, lengths = leaf * 1, torch.tensor([4])
    loss = ct.graph_loss(graphs, scores, lengths, logits=True)
    first = torch.autograd.grad(loss, leaf, retain_graph=True)
    lengths -= 2
    torch.testing.assert_close(torch.autograd.grad(loss, leaf, retain_graph=True), first)
    scores += 1
    with pytest.raises(RuntimeError, match="inplace"):
        loss.backward()
    with torch.inference_mode():
        assert ct.graph_loss(graphs, leaf * 1, [4], logits=True) == loss


@pytest.mark.parametrize("shape", [(0, 3, 2), (2, 0, 2)])
def test_empty_tensors(shape):
    leaf = torch.zeros(shape, requires_grad=True)
    loss = ct.graph_loss(ctc_graphs([[]] * shape[0]), leaf)
    loss.sum().backward()
    assert (loss.tolist(), leaf.grad.shape) == ([0] * shape[0], shape)


def test_mmi_equals_k2s(phones):
    rows = json.loads((phones.lang / "mmi.json").read_text())
    with pytest.warns(ctcgraph.DataWarning, match="DOG"):
        graphs = phones.mmi.numerators([row["text"] for row in rows]), phones.mmi.denominator()
    leaf, lengths = torch.tensor(phones.scores, requires_grad=True), [r["frames"] for r in rows]
    loss = ct.mmi_loss(*graphs, leaf, lengths, den_scale=0.5)
    expected = [0.5 * row["denominator"] - (row["numerator"] or -math.inf) for row in rows]
    assert loss.tolist() == pytest.approx(expected, rel=1e-5)
    loss.sum().backward()
    assert loss.isinf().any() and leaf.grad.flatten(1).any(1).tolist() == loss.isfinite().tolist()
    few = leaf[:1, :7].detach().double().requires_grad_()
    assert torch.autograd.gradcheck(
        lambda x: ct.mmi_loss(graphs[0][:1], graphs[1], x), few, fast_mode=True
    )


@pytest.mark.parametrize("blank", [0, 4])
@pytest.mark.parametrize("dtype", [torch.int32, torch.int64])
def test_forced_align_equals_torchaudios(dtype, blank):
    scores = noise(2, 12, 5, dtype=torch.float32).log_softmax(2)
    targets, lengths = (TARGETS + (blank == 0))[:2].to(dtype), [each[:2] for each in LENGTHS]
    paths, values = ct.forced_align(scores, targets, *lengths, blank)
    for row, (frames, tokens) in enumerate(zip(*lengths)):
        one = scores[row : row + 1, :frames], targets[row : row + 1, :tokens]
        path, value = torchaudio.functional.forced_align(*one, blank=blank)
        torch.testing.assert_close(ct.forced_align(*one, blank=blank), (path, value))
        torch.testing.assert_close((paths[row, :frames], values[row, :frames]), (path[0], value[0]))
        theirs = torchaudio.functional.merge_tokens(path[0], value[0], blank)
        ours = ct.merge_tokens(paths[row], values[row], blank)
        assert [vars(span) for span in ours] == [pytest.approx(vars(span)) for span in theirs]
    with pytest.raises(ctcgraph.ScoreError, match="utterance 1"):
        ct.forced_align(scores, targets, [12, 2], lengths[1], blank)


@pytest.mark.filterwarnings("ignore:torchaudio")
def test_forced_aligns_scores_have_a_gradient_and_its_spans_can_be_moved():
    scores, targets = noise(1, 12, 5, dtype=torch.float32).requires_grad_(), torch.tensor([[1, 2]])
    gradients = [
        torch.autograd.grad(module.forced_align(scores, targets)[1].sum(), scores)
        for module in (ct, torchaudio.functional)
    ]
    torch.testing.assert_close(*gradients)
    [span] = ct.merge_tokens(torch.tensor([0, 3, 3]), torch.ones(3))
    span.end += 100
    assert len(span) == 102


@pytest.mark.filterwarnings("ignore:.*torch.jit.*:DeprecationWarning")
def test_torchscript_compiles_the_modules():
    inputs = noise(12, 4, 5).log_softmax(2), TARGETS + 1, *map(torch.as_tensor, LENGTHS)
    module = ct.CTCLoss(reduction="sum", zero_infinity=True)
    torch.testing.assert_close(torch.jit.script(module)(*inputs), module(*inputs))
    integers = (torch.tensor(each, dtype=torch.int32) for each in ([[1, 2]], [4], [2]))
    inputs = noise(1, 4, 3, 5, dtype=torch.float32), *integers
    torch.testing.assert_close(torch.jit.script(ct.RNNTLoss(0))(*inputs), ct.RNNTLoss(0)(*inputs))
    with pytest.raises(TypeError, match="TorchScript"):
        torch.jit.script(ct.CTCLoss(logits=True))


def test_decoding_takes_any_tensor():
    scores = noise(2, 9, 4, dtype=torch.bfloat16).requires_grad_()
    found = ct.decode(ctcgraph.Decoder(ctcgraph.ctc_topo(4)), scores, beam=math.inf, logits=True)
    assert [each.ids for each in found] == [h.ids for h in ctcgraph.decode_greedy(scores)]


@pytest.mark.filterwarnings("ignore")
def test_a_compiled_step_has_the_same_gradient():
    def step(scores):
        return ct.ctc_loss(scores * 2, TARGETS + 1, *LENGTHS, zero_infinity=True) * 3

    compiled = torch.compile(step, backend="aot_eager")
    scores = noise(12, 4, 5)
    torch.testing.assert_close(loss_and_gradient(compiled, scores), loss_and_gradient(step, scores))


@pytest.mark.filterwarnings("ignore")
def test_inductor_compiles_a_whole_step():
    def step(scores, graphs):
        plain = ct.ctc_loss(scores * 2, TARGETS + 1, *LENGTHS, zero_infinity=True)
        return plain + ct.graph_loss(graphs, scores.transpose(0, 1), LENGTHS[0]).sum()

    arguments = noise(12, 4, 5), ctc_graphs([[1, 2]])
    ours = loss_and_gradient(torch.compile(step, fullgraph=True), *arguments)
    torch.testing.assert_close(ours, loss_and_gradient(step, *arguments))


def test_a_module_that_was_pickled_without_validate_validates():
    module = ct.CTCLoss()
    del module.validate
    with pytest.raises(ValueError, match="13"):
        pickle.loads(pickle.dumps(module))(noise(12, 1, 5), TARGETS[:1] + 1, [13], [4])
