"""Native code as PyTorch operators: one autograd node each, which compilers and tracers can record."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from .._arrays import refuse_tracing
from . import _tensors

HAS_CUSTOM_OPS = hasattr(torch.library, "custom_op")  # It came with PyTorch 2.4.

Tensors = tuple[Tensor, ...]


def runs_directly(tensor: Tensor) -> bool:
    """Whether an operator would take this tensor as it is, with no compiler or tracer to record it."""
    is_recorded = _tensors.is_tracing() or (HAS_CUSTOM_OPS and torch.compiler.is_compiling())
    return not is_recorded and tensor.device.type in ("cpu", _tensors.GPU)


class Gradient(NamedTuple):
    """The way back through an operator.

    `operator` takes the gradients of the first `outputs`, the other outputs, the first `inputs` and the
    options. It gives the gradients of the first inputs.
    """

    operator: Operator
    outputs: int
    inputs: int


class Operator:
    """A function of tensors and then options, whose `schema` gives their types.

    `allocate` checks the arguments and makes the outputs, and is all that a compiler runs. `fill` takes
    those outputs and then the arguments. With a `gradient`, both get one more option, which says whether
    that will be asked for. Tensors on a device that is neither the CPU nor an NVIDIA GPU go to the CPU.
    """

    def __init__(
        self,
        name: str,
        schema: str,
        allocate: Callable[..., Tensors],
        fill: Callable[..., None],
        gradient: Gradient | None = None,
    ) -> None:
        self._allocate, self._fill, self._gradient = allocate, fill, gradient
        self._tensor_count = schema.count("Tensor")

        def forward(ctx: Any, *arguments: Any) -> Tensors:
            outputs = allocate(*arguments)
            fill(outputs, *arguments)
            self._keep(ctx, arguments, outputs)
            return outputs

        backward = once_differentiable(lambda ctx, *weights: self._backward(ctx, weights, False))
        methods = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
        self._node: Any = type(name, (torch.autograd.Function,), methods)
        if not HAS_CUSTOM_OPS:
            self.run = _tensors.eager(self.run)  # type: ignore[method-assign]
            return
        self._recorded = torch.library.custom_op(
            f"ctcgraph::{name}",
            lambda *arguments: list(self.run(*arguments)),
            mutates_args=(),
            schema=f"({schema}) -> Tensor[]",
        )
        self._recorded.register_fake(lambda *arguments: list(allocate(*arguments)))
        if gradient:
            self._recorded.register_autograd(self._backward, setup_context=self._keep)

    def __call__(self, *arguments: Any) -> Tensors:
        first = arguments[0]
        if not isinstance(first, Tensor):
            raise TypeError(f"expected a tensor, not {type(first).__name__}")
        if first.device.type not in ("cpu", _tensors.GPU):
            on_cpu = (each.cpu() if isinstance(each, Tensor) else each for each in arguments)
            return tuple(output.to(first.device) for output in self(*on_cpu))
        is_traced, wants_gradient = _tensors.is_tracing(), False
        if self._gradient:
            for tensor in arguments[: self._tensor_count] if torch.is_grad_enabled() else ():
                wants_gradient = wants_gradient or getattr(tensor, "requires_grad", False)
            # A trace may later be run with gradients.
            arguments = *arguments, wants_gradient or is_traced
        if HAS_CUSTOM_OPS and (is_traced or torch.compiler.is_compiling()):
            return tuple(self._recorded(*arguments))
        if is_traced:
            refuse_tracing("a loss or an activation, before PyTorch 2.4")
        outputs: Tensors = (self._node.apply if wants_gradient else self.run)(*arguments)
        return outputs

    def run(self, *arguments: Any) -> Tensors:
        """The outputs, with no record for autograd."""
        outputs = self._allocate(*arguments)
        self._fill(outputs, *arguments)
        return outputs

    def _keep(self, ctx: Any, inputs: tuple[Any, ...], output: Tensors) -> None:
        assert self._gradient
        _, outputs, kept = self._gradient
        ctx.mark_non_differentiable(*output[outputs:])
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(*output[outputs:], *inputs[:kept])
        ctx.options, ctx.arguments, ctx.zeros = inputs[self._tensor_count :], len(inputs), []
        for each in output[:outputs]:
            ctx.zeros.append(partial(torch.zeros, each.shape, dtype=each.dtype, device=each.device))

    def _backward(
        self, ctx: Any, weights: Sequence[Tensor | None], is_recorded: bool = True
    ) -> tuple[Any, ...]:
        assert self._gradient
        operator, given = self._gradient.operator, []
        for weight, zeros in zip(weights, ctx.zeros):
            given.append(zeros() if weight is None else weight)
        run = operator._recorded if is_recorded else operator.run
        gradients = run(*given, *ctx.saved_tensors, *ctx.options)
        return *gradients, *[None] * (ctx.arguments - len(gradients))
