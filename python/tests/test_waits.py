"""What a training step asks of the host: its waits for the GPU, its operators and its Python calls.

The calls are those that icefall's transducer, CTC and LF-MMI recipes make.
"""

import sys
from pathlib import Path

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

import ctcgraph
import ctcgraph.torch as ct
from ctcgraph import icefall, k2

LISTS = [[1, 3, 3, 2], [2, 1], [], [4, 4, 1]]
FRAMES = [9, 7, 3, 8]
TEXTS = ["THE CAT", "CAT", "THE CAT THE"]
SEGMENTS = torch.tensor([[1, 0, 14], [2, 0, 12], [0, 0, 11]], dtype=torch.int32)
READS = {
    "cpu": lambda x: x.cpu(),
    "item": lambda x: x.sum().item(),
    "tolist": lambda x: x.tolist(),
    "bool": lambda x: bool(x.any()),
    "nonzero": lambda x: x.nonzero(),
    "mask": lambda x: x[x > 0],
    "upload": lambda x: torch.ones(3).to(x.device),
    "our driver": lambda x: ctcgraph.ctc_graphs(LISTS, device=f"cuda:{x.device.index}")[0],
}


def noise(device, *shape):
    values = torch.randn(*shape, generator=torch.Generator().manual_seed(sum(shape)))
    return values.to(device).requires_grad_()


def pruned_step(device, am_only_scale=0.0, integers_on=None):
    """The four calls, forward and backward. Fixed tensors stand for the joiner between them."""
    leaves = lm, am, decoded, encoded, logits = [
        noise(device, *shape)
        for shape in ((4, 5, 6), (4, 9, 6), (4, 5, 8), (4, 9, 8), (4, 9, 3, 6))
    ]
    padded = k2.RaggedTensor(LISTS).pad("constant", 0).long().to(integers_on or device)
    ends = torch.tensor([[0, 0, len(row), t] for row, t in zip(LISTS, FRAMES)]).to(
        integers_on or device
    )
    one, of_joiner = torch.ones((), device=device), noise(device, 4, 9, 3, 8).detach()
    batches = iter([(padded.clone(), ends.clone()) for _ in range(9)])

    def step():
        symbols, boundary = next(batches)
        options = {"boundary": boundary, "reduction": "sum"}
        simple, posteriors = k2.rnnt_loss_smoothed(
            lm, am, symbols, 0, 0.25, am_only_scale, return_grad=True, **options
        )
        ranges = k2.get_rnnt_prune_ranges(*posteriors, boundary, 3)
        picked = k2.do_rnnt_pruning(encoded, decoded, ranges)
        pruned = k2.rnnt_loss_pruned(logits, symbols, ranges, 0, **options)
        outputs = simple, pruned, *picked
        return outputs, torch.autograd.grad(outputs, leaves, [one, one, of_joiner, of_joiner])

    return step


def ragged_step(device):
    def with_value(y, value, is_before):
        column = k2.RaggedTensor(
            torch.full((y.tot_size(0), 1), value, device=y.device, dtype=y.dtype)
        )
        return k2.ragged.cat([column, y] if is_before else [y, column], axis=1)

    def step():
        y = k2.RaggedTensor(LISTS).to(device)
        y = k2.ragged.cat([y, y], axis=0)
        assert (y.num_axes, y.dim0, y.numel(), y.shape.max_size(1)) == (2, 8, 18, 4)
        splits = y.shape.row_splits(1)
        padded = [
            each.pad(mode="constant", padding_value=-1)
            for each in (y, with_value(y, 7, True), with_value(y, 8, False))
        ]
        return splits[1:] - splits[:-1], y.values, y.shape.row_ids(1), *padded

    return step


def ctc_step(device, **options):
    log_probs = noise(device, 9, 4, 6)
    integers = (
        torch.tensor([token for row in LISTS for token in row]),
        torch.tensor(FRAMES),
        torch.tensor(list(map(len, LISTS))),
    )
    inputs = [
        each.to(device, dtype)
        for each, dtype in zip(integers, (torch.int32, torch.int64, torch.int16))
    ]
    return lambda: with_gradient(ct.ctc_loss(log_probs, *inputs, **options), log_probs)


def with_gradient(loss, leaf):
    return loss, *torch.autograd.grad(loss.sum(), leaf)


class Recipe:
    """The graphs of icefall's compilers for words and LF-MMI, from the same k2 calls."""

    def __init__(self, lang, device):
        self.words, tokens = (
            k2.SymbolTable.from_file(lang / f"{name}.txt") for name in ("words", "tokens")
        )
        self.device, self.classes = device, tokens["#0"]
        lexicon = k2.load(lang / "L.pt")
        self.inverse = k2.arc_sort(lexicon.invert().to(device))
        self.topology = k2.ctc_topo(self.classes - 1).to(device)
        self.topology._is_repeat_token_ = self.topology.labels != self.topology.aux_labels
        model = k2.Fsa.from_openfst((lang / "P.fst.txt").read_text(), acceptor=False)
        del model.aux_labels
        model.labels = model.labels.masked_fill(model.labels >= self.classes, 0)
        model = k2.add_epsilon_self_loops(k2.arc_sort(k2.remove_epsilon(model)).to(device))
        inverse = k2.arc_sort(k2.ctc_topo(self.classes - 1, device=device).invert_())
        self.denominator = k2.arc_sort(
            k2.intersect(inverse, model, treat_epsilons_specially=False).invert()
        )
        self.log_probs = noise(device, 3, 14, self.classes)

    def spelled(self, keeps_words):
        ids = [[self.words[word] for word in text.split()] for text in TEXTS]
        chains = k2.add_epsilon_self_loops(k2.linear_fsa(ids, self.device))
        spelled = k2.arc_sort(
            k2.intersect(self.inverse, chains, treat_epsilons_specially=False).invert_()
        )
        if not keeps_words:
            del spelled.aux_labels
        return k2.arc_sort(k2.remove_epsilon_and_add_self_loops(spelled))

    def dense(self, segments=SEGMENTS):
        return k2.DenseFsaVec(self.log_probs, segments, allow_truncate=3)

    def tokens(self):
        graphs = k2.ctc_graph(LISTS[:2], device=self.device)
        segments = torch.tensor([[2, 3, 12], [0, 1, 7]], dtype=torch.int32)
        options = {"reduction": "mean", "target_lengths": torch.tensor([4, 2])}
        return with_gradient(
            k2.ctc_loss(graphs, self.dense(segments), 10, **options), self.log_probs
        )

    def word_graphs(self):
        graphs = k2.compose(self.topology, self.spelled(True), treat_epsilons_specially=False)
        assert not graphs.requires_grad and graphs.device == self.device
        return with_gradient(
            k2.ctc_loss(graphs, self.dense(), 10, delay_penalty=0.1), self.log_probs
        )

    def mmi(self, is_pruned=False):
        numerators = k2.compose(
            self.denominator, self.spelled(False), treat_epsilons_specially=False
        )
        denominators = k2.create_fsa_vec([self.denominator])
        if not is_pruned:
            denominators = k2.index_fsa(
                denominators, torch.zeros(3, dtype=torch.int32, device=self.device)
            )
        return self.mmi_loss(k2.arc_sort(k2.connect(numerators)), denominators, is_pruned)

    def mmi_loss(self, numerators, denominators, is_pruned=False):
        limits = (20.0, 8.0, 30, 10000) if is_pruned else (8.0,)
        intersect = k2.intersect_dense_pruned if is_pruned else k2.intersect_dense
        lattices = (
            k2.intersect_dense(numerators, self.dense(), 8.0),
            intersect(denominators, self.dense(), *limits),
        )
        numerator, denominator = (each.get_tot_scores(True, True) for each in lattices)
        return with_gradient(denominator - numerator, self.log_probs)


def our_mmi_step(lang, device):
    compiler, recipe = icefall.MmiTrainingGraphCompiler(lang, device=device), Recipe(lang, device)
    return lambda: recipe.mmi_loss(*compiler.compile(TEXTS))


def native_mmi_step(lang, device):
    vocabulary = ctcgraph.Vocabulary.read(lang)
    place = "cpu" if device.type == "cpu" else f"cuda:{device.index}"
    mmi = ctcgraph.MmiCompiler(
        ctcgraph.GraphCompiler(vocabulary, device=place), ctcgraph.Fsa.read(lang / "P.fst.txt")
    )
    denominator, log_probs = mmi.denominator(), Recipe(lang, device).log_probs
    return lambda: with_gradient(
        ct.mmi_loss(mmi.numerators(TEXTS), denominator, log_probs, [14, 12, 13]), log_probs
    )


def swoosh_step(device):
    x = noise(device, 5, 7)
    return lambda: (*with_gradient(k2.swoosh_l(x), x), *k2.swoosh_r_forward_and_deriv(x))


def rnnt_step(device):
    logits = noise(device, 4, 9, 5, 6)
    targets = k2.RaggedTensor(LISTS).pad("constant", 1).to(device)
    return lambda: with_gradient(ct.rnnt_loss(logits, targets + 0, FRAMES, [4, 2, 0, 3], 0), logits)


# Each makes a step from a lang directory and a device, and comes with its waits.
STEPS = {
    "pruned": (lambda _, device: pruned_step(device), 1),
    "pruned, with a unigram": (lambda _, device: pruned_step(device, 0.1), 1),
    "pruned, with integers on the host": (lambda _, device: pruned_step(device, 0, "cpu"), 0),
    "ragged": (lambda _, device: ragged_step(device), 0),
    "swoosh": (lambda _, device: swoosh_step(device), 0),
    "rnnt_loss": (lambda _, device: rnnt_step(device), 1),
    "ctc_loss": (lambda _, device: ctc_step(device), 1),
    "ctc_loss, unchecked": (lambda _, device: ctc_step(device, validate=False), 0),
    "token graphs": (lambda lang, device: Recipe(lang, device).tokens, 0),
    "word graphs": (lambda lang, device: Recipe(lang, device).word_graphs, 0),
    "mmi": (lambda lang, device: Recipe(lang, device).mmi, 0),
    "mmi, pruned": (lambda lang, device: lambda r=Recipe(lang, device): r.mmi(True), 0),  # noqa: B008
    "mmi, by our icefall compiler": (our_mmi_step, 0),
    "mmi, by MmiCompiler": (native_mmi_step, 0),
}


@pytest.mark.parametrize("name", STEPS)
def test_a_step_waits_at_most_once_and_gives_the_cpus_results(gpu, waits_of, phones, name):
    make, waits = STEPS[name]
    step = make(phones.lang, gpu)
    found, expected = step(), make(phones.lang, torch.device("cpu"))()
    assert all(each.device == gpu for each in torch.utils._pytree.tree_leaves(found))
    assert all(each.isfinite().all() for each in torch.utils._pytree.tree_leaves(expected))
    torch.testing.assert_close(found, expected, check_device=False, rtol=1e-5, atol=1e-5)
    assert waits_of(step) == waits
    assert waits_of(lambda: (step(), torch.ones(1, device=gpu).item())) == waits + 1


@pytest.mark.parametrize("read", READS)
def test_a_planted_read_is_counted(gpu, waits_of, read):
    values = torch.ones(3, device=gpu)
    assert waits_of(lambda: values + 1) == 0 < waits_of(lambda: READS[read](values))


class Operators(TorchDispatchMode):
    """Those of PyTorch that do any work."""

    def __init__(self):
        super().__init__()
        self.names = []

    def __torch_dispatch__(self, operator, types, arguments=(), keywords=None):
        if not operator.is_view and "empty" not in operator._opname:
            self.names.append(operator._opname)
        return operator(*arguments, **keywords or {})


def python_calls(work):
    package, names = str(Path(ctcgraph.__file__).parent), []

    def note(frame, event, _):
        if event == "call" and frame.f_code.co_filename.startswith(package):
            names.append(frame.f_code.co_name)

    sys.setprofile(note)
    try:
        with torch.autograd.set_multithreading_enabled(False):
            work()
    finally:
        sys.setprofile(None)
    return names


@pytest.mark.parametrize("am_only_scale", [0.0, 0.1])
def test_the_pruned_step_is_few_operators_and_python_calls(device, am_only_scale):
    step = pruned_step(device, am_only_scale)
    with Operators() as operators:
        outputs, _ = step()
    assert sorted(operators.names) == ["bmm"] * 3 + ["copy_"] * bool(am_only_scale) + ["sum"] * 3
    assert 20 < len(python_calls(step)) <= 60
    for output in outputs:
        inputs = [node for node, _ in output.grad_fn.next_functions if node]
        assert inputs and all(type(node).__name__ == "AccumulateGrad" for node in inputs)


def test_a_tensor_is_checked_again_when_it_or_its_use_changes(gpu, waits_of):
    lm, am = noise(gpu, 1, 3, 5), noise(gpu, 1, 4, 5)
    symbols, boundary = torch.tensor([[4, 9]], device=gpu), torch.tensor([[0, 0, 1, 4]], device=gpu)

    def loss(classes=5, frames=4):
        return k2.rnnt_loss_simple(
            lm[..., :classes], am[:, :frames, :classes], symbols, 0, boundary
        )

    assert [waits_of(loss) for _ in range(2)] == [1, 0]
    with pytest.raises(ValueError, match="symbol 4"):
        loss(classes=4)
    with pytest.raises(ValueError, match="frames 0 to 4"):
        loss(frames=3)
    # A change that PyTorch does not count still gives no wrong number.
    boundary.data[0, 2] = 2
    assert loss().isnan()
    boundary[0, 2] = 2
    with pytest.raises(ValueError, match="symbol 9"):
        loss()
    with torch.inference_mode():
        symbols = torch.tensor([[4, 1]], device=gpu)
        assert [waits_of(loss) for _ in range(2)] == [1, 1]


def test_a_repeated_denominator_is_arranged_once(stand_in, gpu, phones):
    recipe = Recipe(phones.lang, gpu)

    def counts():
        stand_in.take_counts()
        copies = torch.zeros(3, dtype=torch.int32, device=gpu)
        graphs = k2.index_fsa(k2.create_fsa_vec([recipe.denominator]), copies)
        k2.intersect_dense(graphs, recipe.dense(), 8.0).get_tot_scores(True, True)
        return stand_in.take_counts()

    first, second = counts(), counts()
    assert first["allocations"] > 0 == second["allocations"]
