"""The losses as custom operators, which `torch.compile` traces without a graph break.

An operator can keep only tensors for its backward pass. So each gives the gradient with the losses,
and the backward pass is a product that the compiler fuses with what follows.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .._handles import graphs_of
from ._step import Options, Step, as_gradient, new_losses

# No element of a gradient exceeds 1. This scale keeps small ones from underflowing in float16.
_SCALE = 2.0**15
_OPTIONS = "bool logits, bool validate, bool gradient, str reduction, bool zero_infinity"
# A CUDA graph replay would not reread host tensors. Only newer PyTorch has a tag to declare that.
_TAGS: dict[str, Any] = (
    {"tags": (torch.Tag.cudagraph_unsafe,)} if hasattr(torch.Tag, "cudagraph_unsafe") else {}
)

_Results = tuple[Tensor, Tensor]


def _operator(name: str, inputs: str, plan: Callable[..., Step]) -> Callable[..., _Results]:
    """`plan` takes the scores, then the `inputs`, and then the options."""
    count = len(Options._fields)

    def run(scores: Tensor, time_first: bool, *arguments: Any) -> _Results:
        options = Options(*arguments[-count:])
        step = plan(scores, *arguments[:-count], options)
        losses, workspace = step.forward(scores)
        if not options.gradient:
            return losses, scores.new_empty(0)
        return losses, step.backward(scores, workspace, torch.full_like(losses, _SCALE), time_first)

    def describe(scores: Tensor, time_first: bool, *arguments: Any) -> _Results:
        options = Options(*arguments[-count:])
        losses = new_losses(scores, options.reduction)
        if not options.gradient:
            return losses, scores.new_empty(0)
        return losses, as_gradient(scores.new_empty(scores.numel()), scores, time_first)

    schema = f"(Tensor scores, bool time_first, {inputs}, {_OPTIONS}) -> (Tensor, Tensor)"
    operator = torch.library.custom_op(
        f"ctcgraph::{name}", run, mutates_args=(), schema=schema, **_TAGS
    )
    operator.register_fake(describe)
    operator.register_autograd(_backward, setup_context=_keep_gradient)
    return operator


def _keep_gradient(ctx: Any, inputs: tuple[Any, ...], output: _Results) -> None:
    ctx.mark_non_differentiable(output[1])
    ctx.save_for_backward(output[1])
    ctx.other_inputs = len(inputs) - 1


def _backward(ctx: Any, weights: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
    (scaled,) = ctx.saved_tensors
    # An utterance with no path keeps its zeros, even if its weight is infinite or NaN.
    gradient = torch.where(scaled == 0, 0.0, scaled * (weights / _SCALE).reshape(-1, 1, 1))
    return gradient.to(scaled.dtype), *[None] * ctx.other_inputs


def _of_handle(scores: Tensor, handle: Tensor, lengths: Tensor | None, options: Options) -> Step:
    return Step.of_graphs(scores, graphs_of(int(handle)), lengths, options)


graph_loss = _operator("graph_loss", "Tensor graphs, Tensor? lengths", _of_handle)
ctc_loss = _operator(
    "ctc_loss",
    "Tensor targets, Tensor input_lengths, Tensor target_lengths, int blank",
    Step.of_targets,
)
