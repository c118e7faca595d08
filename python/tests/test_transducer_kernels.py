"""The pruned loss's kernels and Swoosh against plain PyTorch in float64, around each of their limits.

A warp has 32 lanes, a block 256 threads, and a pack 16 bytes.
"""

import math
from functools import partial

import pytest
import torch
from torch.nn import functional

from ctcgraph import k2

NARROW = torch.float16, torch.bfloat16


def noise(*shape, spread=2):
    return spread * torch.randn(*shape, generator=torch.Generator().manual_seed(sum(shape)))


def with_gradients(function, *inputs):
    """The results, and the gradients of a weighted sum of what is finite in them."""
    leaves = [each.detach().requires_grad_() for each in inputs]
    results = function(*leaves)
    results = results if isinstance(results, tuple) else (results,)
    weights = [
        (noise(*each.shape).to(each.device) * each.isfinite()).to(each.dtype) for each in results
    ]
    return [
        each.detach().cpu() for each in (*results, *torch.autograd.grad(results, leaves, weights))
    ]


def assert_matches(ours, reference, device, *inputs, tolerance=2e-5):
    """In float32 and in float64, and a rerun gives the same bits."""
    expected = with_gradients(reference, *(each.double() for each in inputs))
    for dtype, error in (torch.float32, tolerance), (torch.float64, 1e-10):
        placed = [each.to(device, dtype) for each in inputs]
        found = with_gradients(ours, *placed)
        for own, other in zip(found, expected, strict=True):
            scale = other[other.isfinite()].abs().max().item() if other.isfinite().any() else 0
            torch.testing.assert_close(own.double(), other, rtol=0, atol=error * max(scale, 1))
    assert all(map(torch.equal, found, with_gradients(ours, *placed)))


def smoothed_scores(lm, am, symbols, lm_only, am_only):
    """`px` and `py` of the modified type, from the whole [B, T, S + 1, C] tensor."""
    unigram = lm.log_softmax(2).logsumexp((0, 1))
    terms = [
        (1 - lm_only - am_only, am[:, :, None] + lm[:, None]),
        (lm_only, lm[:, None].expand(-1, am.shape[1], -1, -1)),
        (am_only, (am + unigram)[:, :, None].expand(-1, -1, lm.shape[1], -1)),
    ]
    scores = sum(scale * logits.log_softmax(3) for scale, logits in terms if scale)
    tokens = scores[:, :, :-1].gather(3, symbols[:, None, :, None].expand(-1, am.shape[1], -1, 1))
    return tokens[..., 0].mT, scores[..., 0].mT


def check_smoothed(device, lm, am, scales):
    symbols = torch.arange(2 * (lm.shape[1] - 1)).view(2, -1) * 7 // 3 % lm.shape[2]
    ours = partial(
        k2.get_rnnt_logprobs_smoothed,
        symbols=symbols,
        termination_symbol=0,
        lm_only_scale=scales[0],
        am_only_scale=scales[1],
        rnnt_type="modified",
    )
    assert_matches(ours, lambda lm, am: smoothed_scores(lm, am, symbols, *scales), device, lm, am)


@pytest.mark.parametrize("scales", [(0, 0), (0.25, 0), (0.2, 0.3), (0, 1)])
@pytest.mark.parametrize(
    ("u", "t", "classes"), [(0, 1, 2), (3, 32, 31), (31, 3, 32), (32, 33, 33), (2, 43, 257)]
)
def test_smoothed_scores(device, u, t, classes, scales):
    check_smoothed(device, noise(2, u + 1, classes), noise(2, t, classes), scales)


@pytest.mark.parametrize("scales", [(0, 0), (0.2, 0.3)])
@pytest.mark.parametrize("lead", [45, 55, 60, 65, 120, 330, 345])
def test_sums_that_underflow_in_the_matrix_product_are_exact(device, lead, scales):
    """The product holds leads of about 58 in float32, and 340 in float64."""
    lm, am = noise(2, 4, 35), noise(2, 37, 35)
    lm[..., 2] += lead
    am[:, ::3, 34] += lead
    check_smoothed(device, lm, am, scales)


def test_the_loss_of_rows_that_favour_different_classes(device):
    am, lm, symbols = torch.zeros(1, 4, 3), torch.zeros(1, 3, 3), torch.tensor([[1, 2]])
    am[..., 1], lm[..., 2] = 120, 120
    options = {"symbols": symbols, "termination_symbol": 0, "reduction": "none"}
    full = lambda lm, am: k2.rnnt_loss(am[:, :, None] + lm[:, None], **options)
    assert_matches(partial(k2.rnnt_loss_simple, **options), full, device, lm, am)


@pytest.mark.parametrize("am_only", [0, 0.1])
def test_padding_may_hold_anything(device, am_only):
    lm, am, symbols = noise(2, 4, 5), noise(2, 6, 5), torch.tensor([[1, 2, 3], [4, -7, 99]])
    boundary = torch.tensor([[0, 0, 3, 6], [0, 0, 1, 4]])
    loss = partial(
        k2.rnnt_loss_smoothed,
        symbols=symbols,
        termination_symbol=0,
        am_only_scale=am_only,
        boundary=boundary,
        reduction="none",
    )
    clean = with_gradients(loss, lm.to(device), am.to(device))
    am[1, 4], am[1, 5] = math.nan, -math.inf
    # As in k2, the unigram counts the padding of `lm`.
    lm[1, 2:] = lm[1, 2:] if am_only else math.inf
    assert all(map(torch.equal, with_gradients(loss, lm.to(device), am.to(device)), clean))
    am[1, 3] = math.nan
    assert loss(lm.to(device), am.to(device)).isnan().tolist() == [False, True]


def best_ranges(px, py, boundary, width):
    """For each frame the best start, and then the nearest starts that leave a path."""
    (_, symbols, columns), frames = px.shape, py.shape[2]
    kept = (
        py.unfold(1, width, 1).sum(3)
        - functional.pad(px, (0, 0, 1, 0))[:, : symbols + 2 - width, :frames]
    )
    rise, all_starts = width - 1 if columns > frames else 1, kept.argmax(1).tolist()
    for starts, (_, _, last_symbol, last_frame) in zip(all_starts, boundary.tolist()):
        starts[last_frame - 1 :] = [max(last_symbol + 1 - width, 0)] * (frames - last_frame + 1)
        for frame in reversed(range(frames - 1)):
            starts[frame] = min(starts[frame], starts[frame + 1])
        for frame in reversed(range(frames - 1)):
            starts[frame] = max(starts[frame], starts[frame + 1] - rise)
        starts[:] = [min(start, frame * rise) for frame, start in enumerate(starts)]
    return torch.tensor(all_starts)[:, :, None] + torch.arange(width)


@pytest.mark.parametrize("is_regular", [True, False])
@pytest.mark.parametrize("frames", [9, 32, 33, 256, 257, 530])
def test_ranges(device, frames, is_regular):
    # Whole numbers have exact sums, and many ties. A slope makes the best start rise with the frame.
    slope = -(torch.arange(10.0)[:, None] - torch.linspace(0, 9, frames)).abs()
    px, py = noise(2, 9, frames + is_regular).round(), (noise(2, 10, frames) + 2 * slope).round()
    boundary = torch.tensor([[0, 0, 9, frames], [0, 0, 5, frames - 3]])
    for width, dtype in (2, torch.float32), (4, torch.float64), (10, torch.bfloat16):
        found = k2.get_rnnt_prune_ranges(
            px.to(device, dtype), py.to(device, dtype), boundary, width
        )
        assert torch.equal(found.cpu(), best_ranges(px, py, boundary, width))


def picked(lm, ranges):
    return lm[torch.arange(len(lm))[:, None, None], ranges]


@pytest.mark.parametrize(
    ("frames", "dim"),
    [(0, 4), (3, 1), (16, 3), (17, 4), (40, 33), (5, 129), (5, 512), (5, 516), (3, 0)],
)
def test_picked_rows(device, frames, dim):
    # In no order, and with one node that is picked in every frame.
    ranges = torch.arange(2 * frames * 2).view(2, frames, 2) * 5 % 7 * torch.tensor([1, 0])

    def reference(am, lm):
        return am[:, :, None].expand(-1, -1, 2, -1), picked(lm, ranges)

    ours = partial(k2.do_rnnt_pruning, ranges=ranges.to(device))
    assert_matches(ours, reference, device, noise(2, frames, 3), noise(2, 8, dim))


def swoosh(x, shift=4, offset=0.035):
    return functional.softplus(x - shift, threshold=99) - 0.08 * x - offset


@pytest.mark.parametrize("length", [0, 1, 2047, 2048, 2049, 8193])
@pytest.mark.parametrize("start", [0, 1])
def test_swoosh_around_a_block_and_an_aligned_address(device, length, start):
    ours, reference = (lambda x, f=f: f(x[start:]) for f in (k2.swoosh_l, swoosh))
    assert_matches(ours, reference, device, noise(start + length, spread=6), tolerance=2e-7)


def plain_pruned_scores(logits, symbols, ranges):
    scores = logits.log_softmax(3)
    tokens = functional.pad(symbols, (0, 1))[torch.arange(2)[:, None, None], ranges]
    pairs = scores.gather(3, tokens[..., None])[..., 0], scores[..., 0]
    px, py = (scores.new_full((2, 9, 7), -math.inf).scatter(2, ranges, each).mT for each in pairs)
    return px[:, :-1], py


SYMBOLS = torch.arange(12).view(2, 6) * 3 + 1
RANGES = (torch.arange(9) // 2)[:, None].repeat(2, 1, 1) + torch.arange(3)
# Ours, the same in plain PyTorch, and the shapes of their inputs.
PAIRS = {
    "swoosh": (k2.swoosh_l, swoosh, [(5000,)]),
    "smoothed": (
        lambda lm, am: k2.get_rnnt_logprobs_smoothed(
            lm, am, SYMBOLS, 0, 0.2, 0.1, None, "modified"
        ),
        lambda lm, am: smoothed_scores(lm, am, SYMBOLS, 0.2, 0.1),
        [(2, 7, 40), (2, 9, 40)],
    ),
    "picked rows": (
        lambda lm: k2.do_rnnt_pruning(lm.new_zeros(2, 9, 1), lm, RANGES)[1],
        lambda lm: picked(lm, RANGES),
        [(2, 7, 264)],
    ),
    "pruned": (
        lambda logits: k2.get_rnnt_logprobs_pruned(logits, SYMBOLS, RANGES, 0, None, "modified"),
        lambda logits: plain_pruned_scores(logits, SYMBOLS, RANGES),
        [(2, 9, 3, 41)],
    ),
}


@pytest.mark.parametrize("dtype", NARROW)
@pytest.mark.parametrize("name", PAIRS)
def test_16_bits_err_at_most_twice_as_much_as_plain_pytorch(device, name, dtype):
    ours, plain, shapes = PAIRS[name]
    inputs = [noise(*shape).to(dtype) for shape in shapes]
    exact = with_gradients(plain, *(each.double() for each in inputs))
    found = with_gradients(ours, *(each.to(device) for each in inputs))
    for own, peer, right in zip(found, with_gradients(plain, *inputs), exact, strict=True):
        assert torch.equal(own.isfinite(), right.isfinite())
        own, peer = ((each - right)[right.isfinite()].abs().max() for each in (own, peer))
        assert own <= 2 * peer
