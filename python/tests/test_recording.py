"""The transducer calls and Swoosh under torch.compile, torch.jit.trace and the capture of CUDA graphs."""

import io
import math

import pytest
import torch

import ctcgraph
import ctcgraph.torch as ct
from ctcgraph import k2
from devices import check_operator


def batch(device, seed, n=3, t=8, u=4):
    """`lm`, `am`, the symbols and the boundary."""
    generator = torch.Generator().manual_seed(seed)
    lm, am = (torch.randn(n, rows, 6, generator=generator) for rows in (u + 1, t))
    symbols = torch.randint(1, 6, (n, u), generator=generator)
    ends = [
        torch.randint(low, high + 1, (n, 1), generator=generator) for low, high in ((1, u), (u, t))
    ]
    boundary = torch.cat([torch.zeros(n, 2, dtype=torch.int64), *ends], dim=1)
    return (
        lm.to(device).requires_grad_(),
        am.to(device).requires_grad_(),
        symbols.to(device),
        boundary.to(device),
    )


def pruned(lm, am, symbols, boundary):
    simple, posteriors = k2.rnnt_loss_smoothed(
        lm, am, symbols, 0, 0.25, 0.1, boundary, reduction="none", return_grad=True
    )
    ranges = k2.get_rnnt_prune_ranges(*posteriors, boundary, 3)
    repeated, picked = k2.do_rnnt_pruning(am, lm, ranges)
    logits = k2.swoosh_r(repeated + picked)
    return simple + k2.rnnt_loss_pruned(logits, symbols, ranges, 0, boundary, reduction="none")


def full(lm, am, symbols, boundary):
    logits = am[:, :, None] + lm[:, None]
    own = ct.rnnt_loss(logits, symbols, boundary[:, 3], boundary[:, 2], 0, reduction="none")
    return own + k2.rnnt_loss(logits, symbols, 0, boundary, "constrained", 0.1, "none")


def in_two_steps(lm, am, symbols, boundary):
    px, _ = k2.get_rnnt_logprobs(lm, am, symbols, 0, boundary=boundary)
    _, py = k2.get_rnnt_logprobs_joint(am[:, :, None] * lm[:, None], symbols, 0, boundary=boundary)
    return k2.mutual_information_recursion(px, py, boundary)


def activations(lm, am, *_):
    values, derivatives = k2.swoosh_l_forward_and_deriv(am)
    return (
        k2.swoosh_l(lm).sum(1) + (k2.swoosh_r_forward(am) * values * derivatives * am).sum(1)
    ).sum(1)


def ctc(lm, am, symbols, boundary):
    own = ct.ctc_loss(
        am.transpose(0, 1), symbols, boundary[:, 3], boundary[:, 2], zero_infinity=True
    )
    return own + ct.graph_loss(GRAPHS, am + lm[:, :1], boundary[:, 3])


GRAPHS = ctcgraph.ctc_graphs([[1, 2]])
STEPS = [pruned, full, in_two_steps, activations]


def results(function, inputs):
    losses = function(*inputs)
    return losses.detach(), *torch.autograd.grad((losses * losses.detach().sin()).sum(), inputs[:2])


@pytest.mark.parametrize("step", STEPS)
def test_it_compiles_whole_and_for_any_shape(device, step):
    traces = []

    def backend(graph, inputs):
        traces.append(graph)
        return torch._dynamo.lookup_backend("aot_eager")(graph, inputs)

    torch.compiler.reset()
    compiled = torch.compile(step, fullgraph=True, backend=backend)
    for seed, sizes in enumerate([(3, 8, 4), (3, 8, 4), (2, 11, 5), (4, 9, 7)]):
        inputs = batch(device, seed, *sizes)
        torch.testing.assert_close(results(compiled, inputs), results(step, inputs))
    assert len(traces) == 2, "one trace for the first shape, and one for any"


def test_compiled_code_names_bad_input_and_cannot_widen_ranges(device):
    torch.compiler.reset()
    compiled = torch.compile(pruned, fullgraph=True, backend="aot_eager")
    lm, am, symbols, boundary = batch(device, 0)
    with pytest.raises(ValueError, match="utterance 0 has the symbol"):
        compiled(lm, am, symbols + 6, boundary)
    boundary[1] = torch.tensor([0, 0, 4, 1])
    with pytest.raises(
        ValueError, match="s_range is 3, but some utterance has a path only from 5 on"
    ):
        compiled(lm, am, symbols, boundary)


# The one constant is the handle of the graphs.
@pytest.mark.filterwarnings(
    "error::torch.jit.TracerWarning",
    "ignore:torch.as_tensor results",
    "ignore:.*torch.jit.*:DeprecationWarning",
)
@pytest.mark.parametrize("step", [*STEPS, ctc])
def test_a_trace_follows_its_inputs(device, step):
    with torch.no_grad():
        traced = torch.jit.trace(step, batch(device, 0), check_trace=False)
    if device.type != "standin":
        torch.jit.save(traced, saved := io.BytesIO())
        traced = torch.jit.load(io.BytesIO(saved.getvalue()))
    for inputs in batch(device, 1), batch(device, 2, 2, 11, 5):
        torch.testing.assert_close(results(traced, inputs), results(step, inputs))


@pytest.mark.filterwarnings("ignore")
def test_a_trace_of_a_graph_loss_passes_pytorchs_check():
    graphs, inputs = ctcgraph.ctc_graphs([[3]]), torch.randn(2, 1, 5, 4)
    traced = torch.jit.trace(lambda x: ct.graph_loss(graphs, x), inputs[0])
    torch.testing.assert_close(traced(inputs[1]), ct.graph_loss(graphs, inputs[1]))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "call",
    [
        lambda x, y: ct.forced_align(x, y)[1],
        lambda x, y: torch.tensor(ct.merge_tokens(y[0], y[0].float())[0].score),
        lambda x, y: k2.index_select(x[0, 0], y[0].int()),
        lambda x, y: torch.tensor(ct.align(GRAPHS, x)[0].score),
        lambda x, y: torch.from_numpy(ctcgraph.loss(GRAPHS, x)[0]),
        lambda x, y: k2.RaggedTensor(y).remove_values_eq(1).pad("constant", 0),
        lambda x, y: k2.DenseFsaVec(x, torch.tensor([[0, 0, 8]])).duration,
    ],
)
def test_what_a_trace_would_keep_as_a_constant_is_refused(call):
    _, am, symbols, _ = batch("cpu", 0)
    with pytest.raises(RuntimeError, match=r"torch\.jit\.trace cannot record"):
        torch.jit.trace(call, (am, symbols))


@pytest.mark.parametrize("step", STEPS)
def test_a_captured_step_reads_nothing_and_follows_its_inputs(gpu, capture, step):
    inputs = batch(gpu, 0)
    captured, replay = capture(lambda: results(step, [*inputs[:2], inputs[2] + 0, inputs[3] + 0]))
    for seed in 1, 2:
        for tensor, values in zip(inputs, batch(gpu, seed)):
            tensor.data.copy_(values)
        replay()
        torch.testing.assert_close(
            captured, results(step, batch("cpu", seed)), check_device=False, rtol=1e-4, atol=1e-4
        )


@pytest.mark.parametrize("step", [pruned, full, in_two_steps])
@pytest.mark.parametrize(
    ("which", "place", "value"),
    [(2, 0, 6), (2, 0, -1), (2, 0, 2**40), (3, 2, 5), (3, 3, 9), (3, 3, -1), (3, 2, -(2**40))],
)
def test_bad_input_to_a_captured_step_gives_its_utterance_nan(
    gpu, capture, step, which, place, value
):
    inputs = batch(gpu, 0)
    (losses, _, of_am), replay = capture(lambda: results(step, inputs))
    expected, _, expected_of_am = results(step, batch("cpu", 0))
    inputs[which][1, place] = value
    replay()
    expected[1], expected_of_am[1] = math.nan, math.nan
    torch.testing.assert_close(
        (losses.cpu(), of_am.cpu()),
        (expected, expected_of_am),
        equal_nan=True,
        rtol=1e-4,
        atol=1e-4,
    )


def test_captured_ranges_that_are_too_narrow_or_are_no_runs_give_nan(gpu, capture):
    lm, am, symbols, boundary = batch(gpu, 0)
    ranges = torch.arange(5, device=gpu).repeat(3, 8, 1)

    def step():
        logits = sum(k2.do_rnnt_pruning(am, lm, ranges))
        own = k2.rnnt_loss_pruned(logits, symbols, ranges, 0, boundary, reduction="none")
        return own, pruned(lm, am, symbols, boundary)

    (of_given, of_found), replay = capture(step)
    ranges[0, 2, 1], ranges[2, 7, 4], boundary[1, 2], boundary[1, 3] = 0, 5, 4, 1
    replay()
    assert [of_given.isnan().tolist(), of_found.isnan().tolist()] == [
        [True, False, True],
        [False, True, False],
    ]


def test_the_operators_keep_pytorchs_rules(device):
    lm, am, symbols, boundary = batch(device, 0)
    logits, operators = (am[:, :, None] + lm[:, None]).detach().requires_grad_(), torch.ops.ctcgraph
    px, py = (
        each.detach().requires_grad_()
        for each in k2.get_rnnt_logprobs(lm, am, symbols, 0, "modified")
    )
    ranges = k2.get_rnnt_prune_ranges(px, py, boundary, 3)
    check_operator(operators.prune_ranges, px.detach(), py.detach(), boundary, 3)
    check_operator(operators.recursion, px, py, boundary, True, True)
    check_operator(operators.pick_rows, lm, ranges, True)
    check_operator(operators.swoosh, lm, True, True, True)
    check_operator(
        operators.simple_loss, lm, am, symbols, None, 0, 0.1, 0.1, "regular", "sum", 0.0, True, True
    )
    check_operator(
        operators.rnnt_loss,
        logits,
        symbols,
        None,
        None,
        None,
        None,
        0,
        "softmax",
        "regular",
        "sum",
        0.0,
        0.0,
        0.01,
        True,
    )
