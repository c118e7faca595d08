"""A transducer's joiner and its loss in one, which makes the logits of only a few nodes at a time."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn import functional

from .._arrays import refuse_tracing
from .._native import Transducer
from . import _grids, _tensors
from ._tensors import REAL_TYPES, Lengths, as_tensor, eager, is_on_gpu, on_host, refuse_type, upload

# The hidden units and the logits of one chunk. A CPU's stay in its caches, and a GPU's outlast their launches.
CHUNK_VALUES = {False: 1 << 21, True: 1 << 26}
# Fewer rows would not repay reading the weights.
MIN_CHUNK_ROWS = 256
# Below these posteriors, a node's gradient is lost in the rounding of the others. Sums of 16-bit
# terms are made in float32, so their errors are well below that type's epsilon.
LEAST_POSTERIORS = {
    dtype: torch.finfo(dtype).eps / (32 if dtype != real else 1)
    for dtype, real in REAL_TYPES.items()
}


class _Options(NamedTuple):
    dtype: torch.dtype
    """That of the matrix products."""
    blank: int
    layer: tuple[str, float]
    durations: list[int] | None
    sigma: float
    fastemit: float


@eager
def joiner_loss(
    encoder: Tensor,
    predictor: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    targets: Tensor,
    encoder_lengths: Lengths,
    target_lengths: Lengths,
    blank: int = 0,
    activation: str = "relu",
    dropout: float = 0.0,
    durations: Sequence[int] | None = None,
    reduction: str = "mean",
    *,
    sigma: float = 0.0,
    fastemit_lambda: float = 0.0,
) -> Tensor:
    """The transducer loss of the logits `linear(dropout(activation(encoder + predictor)), weight, bias)`.

    `encoder` is [N, T, H], `predictor` [N, U + 1, H], `weight` [V, H] and `targets` [N, U]. No tensor has all
    the nodes' logits or hidden units, and padding costs nothing. `activation` is "relu" or "tanh". `dropout`
    always applies, so pass 0 in evaluation. With D `durations` the loss is TDT's, and `weight` is [V + D, H],
    with the durations last. `sigma` is as for `tdt_loss`, and `reduction` and `fastemit_lambda` as for `rnnt_loss`.
    """
    refuse_tracing("joiner_loss")
    floats = encoder, predictor, weight, bias
    _check_floats(*floats)
    if not 0 <= dropout <= 1:
        raise ValueError(f"dropout is {dropout}, but must be from 0 to 1")
    if reduction not in ("none", "mean", "sum"):
        raise ValueError(f"reduction is {reduction!r}, but must be 'none', 'mean' or 'sum'")
    if sigma and durations is None:
        raise ValueError("sigma is an option of the TDT loss, so it needs durations")
    durations = None if durations is None else list(durations)
    classes = len(weight) - len(durations or ())
    if not -classes <= blank < classes:
        raise ValueError(f"weight has {max(classes, 0)} classes, so it has no blank {blank}")
    integers = as_tensor(target_lengths), as_tensor(encoder_lengths), as_tensor(targets)
    n, width, _ = predictor.shape
    names, shapes = ("target_lengths", "encoder_lengths", "targets"), ([n], [n], [n, width - 1])
    _grids.check_integers(*zip(names, integers, shapes))

    # PyTorch says what type the plain joiner would have, also under autocast.
    dtype = functional.linear(encoder[:, :0] + predictor[:, :0], weight[:1]).dtype
    fastemit = _grids.check_fastemit(fastemit_lambda)
    options = _Options(dtype, blank % classes, (activation, dropout), durations, sigma, fastemit)
    device = encoder.device if encoder.device.type == _tensors.GPU else torch.device("cpu")
    placed = (None if each is None else each.to(device) for each in floats)
    on_cpu = map(torch.from_numpy, on_host(*integers))
    losses: Tensor = _JoinerLoss.apply(*placed, *on_cpu, options).to(encoder.device)  # type: ignore[no-untyped-call]
    return losses if reduction == "none" else losses.sum() if reduction == "sum" else losses.mean()


def _check_floats(encoder: Tensor, predictor: Tensor, weight: Tensor, bias: Tensor | None) -> None:
    named = {"encoder": encoder, "predictor": predictor, "weight": weight}
    named |= {} if bias is None else {"bias": bias}
    for name, each in named.items():
        if not isinstance(each, Tensor):
            raise TypeError(f"{name} must be a tensor, not {type(each).__name__}")
        if each.dtype not in REAL_TYPES:
            refuse_type(name, each)
        if each.device != encoder.device:
            raise ValueError(f"{name} is on {each.device}, but encoder is on {encoder.device}")
    if not (
        (encoder.dim(), predictor.dim(), weight.dim()) == (3, 3, 2)
        and len(encoder) == len(predictor)
        and encoder.shape[2] == predictor.shape[2] == weight.shape[1]
        and predictor.shape[1] > 0
        and (bias is None or bias.shape == weight.shape[:1])
    ):
        found = ", ".join(f"{name} {list(each.shape)}" for name, each in named.items())
        wanted = "encoder [N, T, H], predictor [N, U + 1, H], weight [V, H], bias [V]"
        raise ValueError(f"the shapes must be {wanted}, not {found}")


class _Joiner:
    """Makes the hidden units and the logits of chosen nodes. A node is a position in [N, T, U + 1]."""

    def __init__(
        self,
        encoder: Tensor,
        predictor: Tensor,
        weight: Tensor,
        bias: Tensor | None,
        seed: Tensor | None,
        options: _Options,
    ) -> None:
        self.options, self.real = options, REAL_TYPES[options.dtype]
        (n, t, _), width = encoder.shape, predictor.shape[1]
        self.grids = (n, width - 1, t), "regular", 0.0
        self.inputs = encoder.to(self.real).contiguous(), predictor.to(self.real).contiguous(), seed
        self.weight = weight.to(options.dtype)
        self.bias = None if bias is None else bias.to(options.dtype)
        self.classes = len(weight) - len(options.durations or ())
        self.described = options.dtype, (width, self.classes, options.blank, "softmax")

    def chunks(
        self, grids: Transducer, ranks: Tensor, count: int
    ) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
        """The nodes at which `ranks` grows, a few at a time, with their hidden units and logits."""
        weight, on_gpu = self.weight, is_on_gpu(ranks)
        rows = CHUNK_VALUES[on_gpu] // sum(weight.shape)
        # On a CPU, a small batch loses no speed to small chunks.
        rows = min(max(rows if on_gpu else min(rows, len(ranks) // 48), MIN_CHUNK_ROWS), count)
        buffers = [weight.new_empty(rows, columns) for columns in reversed(weight.shape)]
        all_nodes = torch.searchsorted(ranks, torch.arange(1, count + 1, device=ranks.device))
        for start in range(0, count, max(rows, 1)):
            nodes = all_nodes[start : start + rows]
            hidden, logits = (each[: len(nodes)] for each in buffers)
            grids.hidden(self.options.layer, self.inputs, nodes, hidden)
            if self.bias is None:
                torch.mm(hidden, weight.T, out=logits)
            else:
                torch.addmm(self.bias, hidden, weight.T, out=logits)
            yield nodes, hidden, logits


class _JoinerLoss(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *arguments: Any) -> Tensor:
        encoder, predictor, weight, bias, symbol_counts, frame_counts, symbols, options = arguments
        device, durations = encoder.device, options.durations
        seed = torch.randint(1 << 62, (), device=device) if options.layer[1] else None
        joiner = _Joiner(encoder, predictor, weight, bias, seed, options)
        (n, u, t), classes, wants_gradient = (
            joiner.grids[0],
            joiner.classes,
            any(ctx.needs_input_grad),
        )
        outputs = _grids.new_outputs(
            encoder, joiner.real, (n, u, t), "regular", "none", wants_gradient
        )
        losses, tokens, blanks, targets = outputs
        given = None, symbol_counts, frame_counts, symbols, None
        grids, _ = _grids.checked(
            targets, joiner.grids, given, u + 1, classes, options.blank, False
        )

        ends = torch.stack([frame_counts.long(), symbol_counts.long() + 1])
        count, (frames, nodes) = int(ends.prod(0).sum()), upload(ends, device)[:, :, None, None]
        is_inside = (torch.arange(t, device=device)[:, None] < frames) & (
            torch.arange(u + 1, device=device) < nodes
        )
        summaries = losses.new_empty(n, t, u + 1, 4)
        duration_logits = losses.new_empty(n * t * (u + 1), len(durations or ()))
        for chunk, _, logits in joiner.chunks(grids, is_inside.flatten().cumsum(0), count):
            grids.joiner(*joiner.described, logits[:, :classes], summaries, nodes=chunk)
            if durations:
                duration_logits.index_copy_(0, chunk, logits[:, classes:].to(joiner.real))

        scores = _grids.new_scores(outputs, n, "none")
        grids.joiner(
            *joiner.described, joiner.weight.new_empty(0, classes), summaries, scores=scores
        )
        of_durations = torch.empty_like(duration_logits[: None if wants_gradient else 0])
        tdt = (
            None
            if durations is None
            else _grids.tdt(durations, options.sigma, duration_logits, of_durations)
        )
        _grids.write_loss(grids, scores, outputs, "none", options.fastemit, tdt)

        # The smaller an utterance's loss for each step, the smaller are all its gradients.
        least = LEAST_POSTERIORS[options.dtype] * (losses[:, None, None] / (frames + nodes)).clamp(
            0, 1
        )
        ctx.save_for_backward(
            encoder,
            predictor,
            weight,
            bias,
            seed,
            tokens,
            blanks,
            targets,
            summaries,
            of_durations,
            least,
        )
        ctx.options = options
        return losses

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, weights: Tensor) -> tuple[Tensor | None, ...]:
        (
            encoder,
            predictor,
            weight,
            bias,
            seed,
            tokens,
            blanks,
            targets,
            summaries,
            of_durations,
            least,
        ) = ctx.saved_tensors
        joiner, options = _Joiner(encoder, predictor, weight, bias, seed, ctx.options), ctx.options
        grids, classes, real = Transducer(targets, *joiner.grids), joiner.classes, joiner.real
        posteriors = blanks + functional.pad(tokens[:, :, :-1], (0, 0, 0, 1))
        # A NaN is kept.
        ranks = (~(posteriors <= least)).mT.flatten().cumsum(0)
        weights, count = weights.contiguous(), int(ranks[-1]) if len(ranks) else 0
        of_arcs = _grids.of_arcs(weights, tokens, blanks, "none", options.fastemit)

        shapes = encoder.shape, predictor.shape, weight.shape, weight.shape[:1]
        gradients = of_encoder, of_predictor, of_weight, of_bias = [
            weights.new_zeros(each) for each in shapes
        ]
        needed, buffer = ctx.needs_input_grad, None
        for nodes, hidden, logits in joiner.chunks(grids, ranks, count):
            buffer = torch.empty_like(logits) if buffer is None else buffer
            of_logits = buffer[: len(nodes)]
            of_classes = of_logits[:, :classes]
            grids.joiner(
                *joiner.described,
                logits[:, :classes],
                summaries,
                nodes=nodes,
                of_arcs=of_arcs,
                gradient=of_classes,
            )
            if options.durations:
                own_weights = weights.index_select(0, nodes // (len(ranks) // len(weights)))
                of_logits[:, classes:] = of_durations.index_select(0, nodes) * own_weights[:, None]
            if needed[2] and options.dtype == real:
                of_weight.addmm_(of_logits.T, hidden)
            elif needed[2]:
                of_weight += torch.mm(of_logits.T, hidden, out=hidden.new_empty(weight.shape))
            if needed[3]:
                of_bias += of_logits.sum(0, dtype=real)
            if needed[0] or needed[1]:
                torch.mm(of_logits, joiner.weight, out=hidden)
                grids.hidden(
                    options.layer, joiner.inputs, nodes, hidden, (ranks, of_encoder, of_predictor)
                )
        return *(each if is_needed else None for each, is_needed in zip(gradients, needed)), *[
            None
        ] * 4
