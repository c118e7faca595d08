"""The TDT loss, FastEmit and the fused joiner on each device, against enumeration and the peers."""

import json
import math
import random
from functools import partial

import pytest
import torch
from torch.nn import functional

import ctcgraph.torch as ct
from ctcgraph.torch import _fused
from devices import check_operator
from test_transducer import FRAMES, SYMBOLS, TARGETS, noise, step

DURATIONS = [0, 1, 2, 4]
LENGTHS = FRAMES, SYMBOLS


def enumerated(token_logits, duration_logits, durations, sigma=0.0):
    """Each utterance's loss, as a sum over a list of all its paths."""
    losses = []
    scores = token_logits.log_softmax(3) - sigma, duration_logits.log_softmax(3)
    for tokens, of_durations, target, frames, symbols in zip(*scores, TARGETS, *LENGTHS):
        paths, unfinished = [], [(0, 0, 0)]
        while unfinished:
            t, u, score = unfinished.pop()
            for taken, own in zip(durations, of_durations[t, u]):
                if u < symbols and t + taken < frames:
                    unfinished.append((t + taken, u + 1, score + own + tokens[t, u, target[u]]))
                if taken > 0 and t + taken < frames:
                    unfinished.append((t + taken, u, score + own + tokens[t, u, 0]))
                elif taken > 0 and t + taken == frames and u == symbols:
                    paths.append(score + own + tokens[t, u, 0])
        losses.append(-torch.stack(paths).logsumexp(0) if paths else tokens.new_tensor(math.inf))
    return torch.stack(losses)


def our_loss(tokens, of_durations, durations=DURATIONS, sigma=0.0):
    return ct.tdt_loss(tokens, of_durations, TARGETS, *LENGTHS, 0, durations, sigma, "none")


def batch(n, t, u, classes):
    """Targets without class 0, and ragged lengths of which the first fill the grid."""
    generator = torch.Generator().manual_seed(t + u)
    targets = torch.randint(1, classes, (n, u), generator=generator)
    frames, symbols = (
        torch.randint(most // 2, most + 1, (n,), generator=generator) for most in (t, u)
    )
    frames[0], symbols[0] = t, u
    return targets, frames, symbols


@pytest.mark.parametrize("durations", [DURATIONS, [1], [2, 0, 1], [1, 3], [0, 2], [0, 1, 500]])
def test_the_tdt_loss_is_the_sum_over_all_paths(device, durations):
    logits = noise(4, 4, 4, 5), noise(4, 4, 4, len(durations)).flip(1)
    found = step(
        partial(our_loss, durations=durations, sigma=0.05), *(it.to(device) for it in logits)
    )
    torch.testing.assert_close(
        found, step(partial(enumerated, durations=durations, sigma=0.05), *logits)
    )


@pytest.mark.parametrize("reduction", ["mean", "mean_batch", "mean_volume", "sum", "none"])
def test_it_equals_transformers_on_slices_of_one_tensor(device, reduction):
    theirs = pytest.importorskip("transformers.loss.loss_tdt").tdt_loss
    logits, integers = noise(3, 21, 36, 12, dtype=torch.float32), batch(3, 21, 35, 7)

    def losses(loss, logits):
        arguments = *integers, 0, [0, 1, 2, 3, 4], 0.02, reduction
        return loss(logits[..., :7], logits[..., 7:], *arguments).reshape(-1)

    found = step(partial(losses, ct.tdt_loss), logits.to(device))
    # Its gradient is NaN at nodes that no path reaches.
    expected = step(partial(losses, theirs), logits)
    torch.testing.assert_close(found[0], expected[0])
    torch.testing.assert_close(found[1], expected[1].nan_to_num(), rtol=1e-3, atol=1e-4)
    assert all(map(torch.equal, found, step(partial(losses, ct.tdt_loss), logits.to(device))))


def test_long_targets_and_extreme_logits_keep_their_precision(device):
    integers, logits = batch(2, 12, 530, 3), 40 * noise(2, 12, 531, 7)

    def losses(logits):
        return ct.TDTLossNumba(0, DURATIONS, "none")(logits, *integers)

    found, exact = step(losses, logits.float().to(device)), step(losses, logits.float().double())
    torch.testing.assert_close([it.double() for it in found], exact, rtol=1e-5, atol=2e-3)


@pytest.mark.parametrize("name", ["rnnt", "rnnt with FastEmit", "tdt", "tdt with FastEmit"])
def test_the_modules_equal_nemos(device, fixtures, name):
    recorded = json.loads((fixtures / "nemo/losses.json").read_text())
    case, integers = recorded[name], map(torch.tensor, recorded["integers"])
    module = (ct.TDTLossNumba if "tdt" in name else ct.RNNTLossNumba)(**case["options"])
    logits = torch.tensor(recorded["logits"]).to(device).requires_grad_()
    loss = module(logits, *integers)
    loss.sum().backward()
    found = loss.detach().cpu(), logits.grad.cpu()
    expected = torch.tensor(case["loss"]), torch.tensor(case["gradient"])
    torch.testing.assert_close(found, expected, rtol=1e-5, atol=1e-5)


def test_omega_takes_the_rnnt_loss_for_some_batches():
    logits, module = noise(4, 4, 4, 9), ct.TDTLossNumba(0, DURATIONS, "sum", omega=0.5)
    random.seed(0)
    found = {round(module(logits, TARGETS, *LENGTHS).item(), 6) for _ in range(12)}
    rnnt = ct.rnnt_loss(logits[..., :5], TARGETS, *LENGTHS, 0, reduction="sum")
    assert found == {round(it.item(), 6) for it in (rnnt, our_loss(*logits.split(5, 3)).sum())}


@pytest.mark.parametrize("bad", [math.nan, math.inf])
@pytest.mark.parametrize("side", [0, 1])
def test_a_bad_logit_spoils_only_its_own_utterance_and_padding_none(device, side, bad):
    logits = [noise(4, 4, 4, 5), noise(4, 4, 4, 4)]
    clean = step(our_loss, *logits)
    logits[side][0, 1, 1, 1] = logits[side][1, 2:] = logits[side][2, :, 1:] = bad
    found = step(our_loss, *(it.to(device) for it in logits))
    assert found[0][0].isnan() and found[1][0].isnan().all() and found[2][0].isnan().all()
    torch.testing.assert_close(found[0][1:], clean[0][1:])
    torch.testing.assert_close([it[1:] for it in found[1:]], [it[1:] for it in clean[1:]])


@pytest.mark.parametrize("durations", [[], [0], [1, 1], [-1, 1], [1 << 16], list(range(33))])
def test_bad_durations_are_refused(durations):
    with pytest.raises(ValueError, match="durations"):
        our_loss(noise(4, 4, 4, 5), noise(4, 4, 4, len(durations)), durations)


def test_the_tdt_loss_is_an_operator_that_never_waits(gpu, waits_of, capture):
    logits = [noise(4, 4, 4, size, dtype=torch.float32).to(gpu).requires_grad_() for size in (5, 4)]

    def train():
        loss = ct.tdt_loss(*logits, TARGETS, *LENGTHS, 0, DURATIONS)
        return loss, *torch.autograd.grad(loss, logits)

    expected = train()
    assert waits_of(train) == 0
    found, replay = capture(train)
    replay()
    torch.testing.assert_close([it.cpu() for it in found], [it.cpu() for it in expected])
    # What it keeps of padding is not defined.
    whole = TARGETS.clamp(1, 4), torch.full((4,), 3), torch.full((4,), 4)
    options = 0, DURATIONS, 0.0, 0.0, 0.0, True
    check_operator(torch.ops.ctcgraph.tdt_loss, *logits, *whole, *options)


def test_the_tdt_loss_compiles_whole():
    logits = noise(4, 4, 4, 5), noise(4, 4, 4, 4)
    compiled = torch.compile(our_loss, fullgraph=True, backend="aot_eager")
    torch.testing.assert_close(step(compiled, *logits), step(our_loss, *logits))


def joiner_inputs(n, t, u, units, classes, spread=2.0):
    generator = torch.Generator().manual_seed(0)
    shapes = (n, t, units), (n, u + 1, units), (classes, units), (classes,)
    encoder, predictor, weight, bias = (torch.randn(it, generator=generator) for it in shapes)
    return encoder, predictor, weight * spread / units**0.5, bias


def plain(
    encoder, predictor, weight, bias, *integers, activation="relu", durations=None, **options
):
    hidden = getattr(torch, activation)(encoder[:, :, None] + predictor[:, None])
    module = partial(ct.TDTLossNumba, durations=durations) if durations else ct.RNNTLossNumba
    return module(0, reduction="none", **options)(
        functional.linear(hidden, weight, bias), *integers
    )


def both(integers, **options):
    def fused(*floats):
        return ct.joiner_loss(*floats, *integers, reduction="none", **options)

    return fused, lambda *floats: plain(*floats, *integers, **options)


@pytest.mark.parametrize("activation", ["relu", "tanh"])
@pytest.mark.parametrize(
    "options", [{}, {"fastemit_lambda": 0.1}, {"durations": DURATIONS, "sigma": 0.05}]
)
def test_the_fused_joiner_equals_the_plain_one_and_reads_no_padding(
    device, monkeypatch, activation, options
):
    monkeypatch.setattr(_fused, "CHUNK_VALUES", {False: 1, True: 1})
    monkeypatch.setattr(_fused, "MIN_CHUNK_ROWS", 7)
    floats = [it.double() for it in joiner_inputs(4, 4, 3, 37, 9)]
    fused, unfused = both((TARGETS, *LENGTHS), activation=activation, **options)
    expected = step(unfused, *floats)
    floats[0][1, 2:] = floats[1][2, 1:] = math.nan
    found = step(fused, *(it.to(device) for it in floats))
    torch.testing.assert_close(found, expected)
    assert all(map(torch.equal, found, step(fused, *(it.to(device) for it in floats))))


def test_a_hidden_layer_may_be_wider_than_a_block(device):
    floats, (fused, unfused) = joiner_inputs(1, 2, 1, 1100, 3), both(batch(1, 2, 1, 3))
    torch.testing.assert_close(
        step(fused, *(it.to(device) for it in floats)), step(unfused, *floats)
    )


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
@pytest.mark.parametrize("durations", [None, DURATIONS])
@pytest.mark.parametrize("spread", [0.3, 4.0])
def test_the_fused_gradient_has_at_most_twice_the_plain_error(dtype, durations, spread):
    floats = joiner_inputs(2, 60, 20, 48, 30, spread)
    fused, unfused = both(batch(2, 60, 20, 26), durations=durations)
    exact = step(unfused, *(it.double() for it in floats))[1:]

    def error(loss):
        found = step(torch.autocast("cpu", dtype, dtype != torch.float32)(loss), *floats)[1:]
        return max((own - other).norm() / other.norm() for own, other in zip(found, exact))

    assert error(fused) <= 2 * error(unfused)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_the_fused_joiner_takes_16_bit_inputs(device, dtype):
    floats = [it.to(dtype) for it in joiner_inputs(4, 4, 3, 19, 9)]
    fused, unfused = both((TARGETS, *LENGTHS), durations=DURATIONS)
    found, expected = step(fused, *(it.to(device) for it in floats)), step(unfused, *floats)
    torch.testing.assert_close(found, expected, rtol=0.03, atol=0.05)


def test_the_backward_pass_skips_unlikely_nodes(monkeypatch):
    counts, chunks = [], _fused._Joiner.chunks
    monkeypatch.setattr(_fused._Joiner, "chunks", lambda *it: counts.append(it[-1]) or chunks(*it))
    _, frames, symbols = integers = batch(2, 120, 40, 30)
    step(both(integers)[0], *joiner_inputs(2, 120, 40, 16, 30, spread=6.0))
    assert counts[0] == (frames * (symbols + 1)).sum() and counts[1] < counts[0] / 4


@pytest.mark.parametrize("activation", ["relu", "tanh"])
def test_dropout_has_the_same_mask_in_both_passes(device, activation):
    def loss(*floats, seed=0):
        torch.manual_seed(seed)
        return ct.joiner_loss(*floats, TARGETS, *LENGTHS, activation=activation, dropout=0.3)

    floats = [it.double().to(device).requires_grad_() for it in joiner_inputs(4, 4, 3, 9, 5)]
    assert torch.autograd.gradcheck(loss, floats, fast_mode=True)
    assert loss(*floats).item() != loss(*floats, seed=1).item()


def test_dropout_drops_its_share_and_scales_the_others(device):
    """With one node and no token, a row of the weight's gradient is the hidden layer times a number."""
    ones, weight = (
        torch.ones(1, 1, 4000).to(device),
        torch.zeros(2, 4000).to(device).requires_grad_(),
    )
    ct.joiner_loss(
        ones, ones, weight, None, torch.zeros(1, 0).long(), [1], [0], dropout=0.2
    ).backward()
    hidden = 2 * weight.grad[1].cpu()
    assert hidden.unique().tolist() == [0, 2.5] and (hidden == 0).sum() == pytest.approx(
        800, abs=80
    )


def test_the_fused_joiner_reads_once_in_each_pass(gpu, waits_of):
    floats = [it.to(gpu).requires_grad_() for it in joiner_inputs(4, 4, 3, 8, 9)]
    integers, losses = [it.to(gpu) for it in (TARGETS, *LENGTHS)], []

    def forward():
        losses.append(ct.joiner_loss(*floats, *integers, dropout=0.1, durations=DURATIONS))

    forward()
    assert waits_of(forward) == 1 and waits_of(losses[1].backward) == 1


@pytest.mark.parametrize("durations", [None, DURATIONS])
def test_a_small_model_trains_to_the_same_loss_either_way(durations):
    def train(loss):
        floats = [it.requires_grad_() for it in joiner_inputs(3, 20, 6, 16, 12, spread=0.3)]
        optimizer, history = torch.optim.Adam(floats, 0.03), []
        for _ in range(80):
            optimizer.zero_grad()
            history.append(loss(*floats).mean())
            history[-1].backward()
            optimizer.step()
        return history[0].item(), history[-1].item()

    (first, fused), (_, unfused) = map(train, both(batch(3, 20, 6, 8), durations=durations))
    assert fused == pytest.approx(unfused, rel=0.02) and fused < first / 50


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"weight": torch.zeros(9, 7)}, r"shapes must be .* not .* weight \[9, 7\]"),
        ({"targets": TARGETS[:, :2]}, "targets must have the shape"),
        ({"encoder_lengths": [5, 1, 1, 1]}, "utterance 0 spans"),
        ({"blank": 1}, "contains the blank"),
        ({"blank": 5, "durations": DURATIONS}, "no blank 5"),
        ({"activation": "gelu"}, "not one of relu, tanh"),
        ({"dropout": 2}, "dropout"),
        ({"sigma": 0.1}, "needs durations"),
        ({"fastemit_lambda": -1}, "fastemit_lambda"),
    ],
)
def test_the_fused_joiner_refuses_bad_arguments(change, message):
    names = "encoder", "predictor", "weight", "bias", "targets", "encoder_lengths", "target_lengths"
    arguments = dict(zip(names, (*joiner_inputs(4, 4, 3, 8, 9), TARGETS, *LENGTHS)))
    with pytest.raises(ValueError, match=message):
        ct.joiner_loss(**arguments | change)
