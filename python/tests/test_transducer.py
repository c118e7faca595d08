"""The transducer losses and Swoosh on each device, against enumeration, torchaudio and the formulas."""

import math
from functools import partial
from itertools import combinations

import numpy as np
import pytest
import torch
from torch.nn import functional
from torchaudio.functional import rnnt_loss as torchaudio_loss

import ctcgraph
import ctcgraph.torch as ct
from ctcgraph import k2

TYPES = "regular", "modified", "constrained"
# The second has more symbols than frames, and the third none.
TARGETS = torch.tensor([[1, 3, 3], [2, 1, 2], [-1, 99, 0], [3, 0, 0]])
FRAMES, SYMBOLS = torch.tensor([4, 2, 3, 1]), torch.tensor([3, 3, 0, 1])
BOUNDARY = torch.stack([0 * FRAMES, 0 * FRAMES, SYMBOLS, FRAMES], dim=1)
# Its window rises by one symbol at the second frame.
RANGES = (torch.tensor([0, 1, 1, 1])[:, None] + torch.arange(3)).repeat(4, 1, 1)


def noise(*shape, dtype=torch.float64):
    return 2 * torch.randn(*shape, dtype=dtype, generator=torch.Generator().manual_seed(len(shape)))


def step(function, *inputs):
    """The losses, and the gradients of a weighted sum of those that are finite."""
    leaves = [each.detach().requires_grad_() for each in inputs]
    losses = function(*leaves)
    weights = torch.linspace(-1, 2, len(losses), device=losses.device) * losses.isfinite()
    gradients = torch.autograd.grad(losses, leaves, weights.to(losses.dtype))
    return [each.detach().cpu() for each in (losses, *gradients)]


def enumerated(log_probs, rnnt_type="regular", penalty=0.0):
    """Each utterance's loss, as a sum over the positions that its tokens can have in a path."""
    losses = []
    for scores, target, frames, symbols in zip(
        log_probs, TARGETS, FRAMES.tolist(), SYMBOLS.tolist()
    ):
        steps, paths = frames + symbols * (rnnt_type == "regular"), []
        for positions in combinations(range(steps - (rnnt_type == "regular")), symbols):
            t, u, path = 0, 0, 0
            for position in range(steps):
                if position in positions:
                    path += scores[t, u, target[u]] + penalty * ((frames - 1) / 2 - t)
                    u += 1
                if position not in positions or rnnt_type == "constrained":
                    path += scores[t, u, 0]
                t += position not in positions or rnnt_type != "regular"
            paths += [path] * bool(path > -math.inf)
        losses.append(-torch.stack(paths).logsumexp(0) if paths else scores.new_tensor(math.inf))
    return torch.stack(losses)


def our_loss(logits, **options):
    return ct.rnnt_loss(
        logits, TARGETS, FRAMES, SYMBOLS, **{"blank": 0, "reduction": "none", **options}
    )


@pytest.mark.parametrize("rnnt_type", TYPES)
def test_k2s_losses_are_the_sum_over_all_paths(device, rnnt_type):
    options = 0, BOUNDARY, rnnt_type, 0.3, "none"
    logits, lm, am = noise(4, 4, 4, 5), noise(4, 4, 5), noise(4, 4, 5).flip(1)

    def expected(logits):
        return enumerated(logits.log_softmax(3), rnnt_type, 0.3)

    found = step(lambda x: k2.rnnt_loss(x, TARGETS, *options), logits.to(device))
    torch.testing.assert_close(found, step(expected, logits))
    found = step(
        lambda lm, am: k2.rnnt_loss_simple(lm, am, TARGETS, *options), lm.to(device), am.to(device)
    )
    torch.testing.assert_close(
        found, step(lambda lm, am: expected(am[:, :, None] + lm[:, None]), lm, am)
    )
    assert found[0][1].isinf() == (rnnt_type != "regular")


@pytest.mark.parametrize("is_hat", [False, True])
@pytest.mark.parametrize("rnnt_type", TYPES)
def test_the_pruned_loss_is_the_sum_over_the_paths_in_its_ranges(device, rnnt_type, is_hat):
    def expected(logits):
        blank, log_probs = logits[..., :1], logits.log_softmax(3)
        if is_hat:
            tokens = logits[..., 1:].log_softmax(3) + functional.logsigmoid(-blank)
            log_probs = torch.cat([functional.logsigmoid(blank), tokens], dim=3)
        nodes = RANGES[..., None].expand_as(logits)
        return enumerated(
            logits.new_full((4, 4, 4, 5), -math.inf).scatter(2, nodes, log_probs), rnnt_type
        )

    options = 0, BOUNDARY, rnnt_type, 0, "none", is_hat
    found = step(
        lambda x: k2.rnnt_loss_pruned(x, TARGETS, RANGES, *options), noise(4, 4, 3, 5).to(device)
    )
    torch.testing.assert_close(found, step(expected, noise(4, 4, 3, 5)))


def test_gradcheck(device):
    lm, am, logits = (
        noise(*shape).to(device).requires_grad_() for shape in ((4, 4, 4), (4, 4, 4), (4, 4, 4, 4))
    )
    check = partial(torch.autograd.gradcheck, fast_mode=True)
    assert check(our_loss, logits)
    assert check(
        lambda lm, am: k2.rnnt_loss_smoothed(lm, am, TARGETS, 0, 0.2, 0.3, BOUNDARY), (lm, am)
    )
    assert check(
        lambda x: k2.get_rnnt_logprobs_joint(x, TARGETS.clamp(0, 3), 0, "modified"), logits
    )
    assert check(k2.mutual_information_recursion, (lm[:, :3], am))
    assert check(k2.swoosh_l, lm) and check(k2.swoosh_r, lm)


@pytest.mark.parametrize("options", [{}, {"blank": 0, "clamp": 0.05}, {"fused_log_softmax": False}])
def test_it_equals_torchaudio(device, options):
    generator = torch.Generator().manual_seed(0)
    logits, targets = (
        noise(3, 45, 38, 21, dtype=torch.float32),
        torch.randint(1, 20, (3, 37), generator=generator),
    )
    inputs = [
        each.int() for each in (targets, torch.tensor([45, 9, 30]), torch.tensor([20, 37, 1]))
    ]
    expected = step(lambda x: torchaudio_loss(x, *inputs, reduction="none", **options), logits)
    module = ct.RNNTLoss(reduction="none", **options)
    found = step(lambda x: module(x, *(each.to(device) for each in inputs)), logits.to(device))
    torch.testing.assert_close(found, expected, rtol=1e-5, atol=3e-4)
    mean = ct.rnnt_loss(logits.to(device), *inputs, **options)
    assert mean.device.type == device.type and mean.item() == pytest.approx(
        expected[0].mean().item()
    )


def test_a_long_grid_keeps_its_precision(device):
    px, py = noise(1, 520, 41) - 6, noise(1, 521, 40).flip(2) - 6
    alpha = torch.cat([py.new_zeros(1), py[0, 0].cumsum(0)])
    for tokens, blanks in zip(px[0], py[0, 1:]):
        stays = torch.cat([py.new_zeros(1), blanks.cumsum(0)])
        alpha = (alpha + tokens - stays).logcumsumexp(0) + stays
    exact = k2.mutual_information_recursion(px, py, return_grad=True)
    found = k2.mutual_information_recursion(
        px.float().to(device), py.float().to(device), return_grad=True
    )
    assert exact[0].item() == pytest.approx(alpha[-1].item(), rel=1e-12)
    torch.testing.assert_close(
        found, exact, rtol=1e-6, atol=2e-5, check_device=False, check_dtype=False
    )


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_no_path_and_bad_scores_leave_the_other_utterances_untouched(device, dtype):
    logits = noise(4, 4, 4, 5).to(dtype)
    logits[0, 1, 1, 3] = -math.inf
    clean = step(our_loss, logits.to(device))
    torch.testing.assert_close(clean, step(lambda x: enumerated(x.log_softmax(3)), logits))
    logits[1, :, :, 1], logits[2, 0, 0, 4], logits[3, 1:], logits[3, :, 2:] = (
        -math.inf,
        math.nan,
        math.nan,
        math.inf,
    )
    leaf = logits.to(device).requires_grad_()
    losses = our_loss(leaf)
    losses.backward(torch.linspace(-1, 2, 4).to(losses) + torch.tensor([0, 1, 0, 0], device=device))
    assert losses[1] == math.inf and not leaf.grad[1].any()
    assert losses[2].isnan() and leaf.grad[2, 0, 0].isnan().all()
    assert torch.equal(losses[::3].cpu(), clean[0][::3]) and torch.equal(
        leaf.grad[::3].cpu(), clean[1][::3]
    )


@pytest.mark.parametrize("shape", [(0, 3, 2, 4), (2, 0, 1, 4), (2, 3, 1, 4)])
def test_empty_axes(device, shape):
    n, t, width, _ = shape
    targets = torch.ones(n, width - 1, dtype=torch.int32)
    found = step(
        lambda x: ct.rnnt_loss(x, targets, [t] * n, [0] * n, reduction="none"),
        torch.zeros(shape, device=device),
    )
    assert found[0].tolist() == pytest.approx([t * math.log(4)] * n)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_16_bit_inputs_are_computed_in_float32_under_autocast_too(device, dtype):
    def pruned_step(lm, am):
        simple, posteriors = k2.rnnt_loss_smoothed(
            lm, am, TARGETS, 0, boundary=BOUNDARY, reduction="none", return_grad=True
        )
        ranges = k2.get_rnnt_prune_ranges(*posteriors, BOUNDARY, 3)
        logits = k2.swoosh_r(k2.do_rnnt_pruning(am, lm, ranges)[1])
        return simple + k2.rnnt_loss_pruned(logits, TARGETS, ranges, 0, BOUNDARY, reduction="none")

    for function, *inputs in (
        (our_loss, noise(4, 4, 4, 37)),
        (pruned_step, noise(4, 4, 5), noise(4, 4, 5).flip(0)),
    ):
        narrow = [each.to(device, dtype) for each in inputs]
        with torch.autocast(device.type, dtype):
            losses, *gradients = step(function, *narrow)
        expected, *wide = step(function, *(each.float() for each in narrow))
        torch.testing.assert_close(losses, expected)
        torch.testing.assert_close(
            gradients, [each.to(dtype) for each in wide], rtol=0.02, atol=0.02
        )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda x: ct.rnnt_loss(x, TARGETS, [4, 5, 3, 1], SYMBOLS),
            "utterance 1 spans the frames 0 to 5",
        ),
        (
            lambda x: ct.rnnt_loss(x, TARGETS, FRAMES, [3, 3, 0, -1]),
            "utterance 3 .* symbols 0 to -1",
        ),
        (lambda x: ct.rnnt_loss(x, TARGETS, FRAMES, [3, 3, 1, 1]), "utterance 2 has the symbol -1"),
        (lambda x: our_loss(x, blank=2), "utterance 1 contains the blank"),
        (lambda x: our_loss(x, blank=5), "no blank 5"),
        (lambda x: our_loss(x[:, :, :3]), r"targets must have the shape \[4, 2\]"),
        (lambda x: our_loss(x, reduction="all"), "reduction"),
        (lambda x: k2.rnnt_loss(x, TARGETS, 0), "utterance 2 has the symbol -1"),
        (lambda x: k2.rnnt_loss(x, TARGETS, 0, BOUNDARY, "other"), "rnnt_type"),
        (
            lambda x: k2.rnnt_loss_simple(x[0], x[1], TARGETS + 4, 0, BOUNDARY),
            "utterance 0 has the symbol 5",
        ),
        (
            lambda x: k2.rnnt_loss_pruned(x[:, :, :3], TARGETS, RANGES + 1, 0, BOUNDARY),
            "utterance 0 at frame 1",
        ),
        (
            lambda x: k2.mutual_information_recursion(x[0, :, :3], x[1], BOUNDARY.flip(1)),
            "utterance 0",
        ),
        (lambda x: k2.mutual_information_recursion(x[0], x[1]), "px must be"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call(noise(4, 4, 4, 5))


def test_ranges_that_are_too_narrow_are_widened():
    lm, am = noise(4, 4, 5), noise(4, 4, 5).flip(1)
    _, posteriors = k2.rnnt_loss_simple(lm, am, TARGETS, 0, BOUNDARY, return_grad=True)
    with pytest.warns(ctcgraph.DataWarning, match="from 2 to 3"):
        ranges = k2.get_rnnt_prune_ranges(*posteriors, BOUNDARY, 2)
    logits = sum(k2.do_rnnt_pruning(am, lm, ranges))
    assert k2.rnnt_loss_pruned(logits, TARGETS, ranges, 0, BOUNDARY).isfinite()
    assert k2.get_rnnt_prune_ranges(*posteriors, BOUNDARY, 9).shape == (4, 4, 4)


def test_numpy_gets_the_same_loss():
    logits = noise(4, 4, 4, 5).requires_grad_()
    expected = our_loss(logits)
    expected.sum().backward()
    lists = [row[:count].tolist() for row, count in zip(TARGETS, SYMBOLS)]
    for targets, *options in (
        (TARGETS.numpy(), SYMBOLS, 0),
        (lists, None, 0),
        (ctcgraph.TokenIds(lists),),
    ):
        losses, gradient = ctcgraph.rnnt_loss(logits.detach().numpy(), targets, FRAMES, *options)
        np.testing.assert_array_equal(losses, expected.detach())
        np.testing.assert_array_equal(gradient, logits.grad)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
@pytest.mark.parametrize(("side", "shift", "offset"), [("l", 4, 0.035), ("r", 1, 0.313261687)])
def test_swoosh_is_its_formula(device, dtype, side, shift, offset):
    extremes = torch.tensor([-1e4, 1e4, math.nan])
    x = torch.cat([torch.linspace(-25, 30, 9001), extremes]).to(dtype).view(2, -1).T
    wide = x.double()
    expected = (
        torch.logaddexp(0 * wide, wide - shift) - 0.08 * wide - offset,
        torch.sigmoid(wide - shift) - 0.08,
    )
    found = getattr(k2, f"swoosh_{side}_forward_and_deriv")(x.to(device))
    limit = 1e-14 if dtype == torch.float64 else 3e-7
    torch.testing.assert_close(
        found,
        expected,
        rtol=limit,
        atol=limit,
        equal_nan=True,
        check_device=False,
        check_dtype=False,
    )
    leaf = x.to(device).requires_grad_()
    y = getattr(k2, f"swoosh_{side}")(leaf)
    y.sum().backward()
    torch.testing.assert_close(
        (y, leaf.grad), (found[0], found[1].to(dtype)), rtol=0, atol=0, equal_nan=True
    )
    dropped = getattr(k2, f"swoosh_{side}")(leaf, 0.5)[:99]
    assert 50 < (dropped == 0).sum() < 150 and ((dropped == 0) | (dropped == 2 * y[:99])).all()


def test_a_decoded_lattice_has_a_gradient_and_each_graphs_attributes():
    graphs = k2.trivial_graph(2), k2.trivial_graph(2)
    graphs[1].lm_scores = torch.ones(3)
    streams = k2.RnntDecodingStreams(
        list(map(k2.RnntDecodingStream, graphs)), k2.RnntDecodingConfig(3, 1, 99, 99, 99)
    )
    frames, counts, scores = noise(4, 3).float().log_softmax(1).requires_grad_(), [], []
    for frame in frames:
        shape, contexts = streams.get_contexts()
        counts.append([[0] * count for count in shape.row_splits(1).diff().tolist()])
        scores.append(frame.expand(len(contexts), 3))
        streams.advance(scores[-1])
    lattice = streams.format_output([4, 3], False, torch.cat(scores), k2.RaggedTensor(counts).shape)
    lattice.get_tot_scores(True, True).sum().backward()
    torch.testing.assert_close(frames.grad, frames.exp() * torch.tensor([[2], [2], [1], [0]]))
    assert not lattice[0].lm_scores.any() and torch.equal(
        lattice[1].lm_scores > 0, lattice[1].labels > 0
    )
    with pytest.raises(ValueError, match="only 4 have been decoded"):
        streams.format_output([5, 3])
    with pytest.raises(ValueError, match="must have the shape"):
        streams.advance(frames[:1])


@pytest.mark.parametrize("symbols", [None, [[1, 2]]])
def test_symbols_must_be_a_tensor(symbols):
    lm, am, ranges = torch.zeros(1, 3, 4), torch.zeros(1, 5, 4), torch.arange(3).repeat(1, 5, 1)
    with pytest.raises(TypeError, match="symbols must be a tensor"):
        k2.rnnt_loss_simple(lm, am, symbols, 0)
    with pytest.raises(TypeError, match="symbols must be a tensor"):
        k2.rnnt_loss_pruned(torch.zeros(1, 5, 3, 4), symbols, ranges, 0, None)
