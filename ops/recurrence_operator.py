"""Both recurrences as one registered operator, and its backward pass as another. Their arguments are already valid."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from ..impl.launch import remembered
from .devices import device_of
from .registration import Operator, samples_first

MOST_STEPS = 4  # tokens that are taken one at a time, not as a chunk

_INPUTS = "Tensor q, Tensor k, Tensor v, Tensor log_decay, Tensor? beta, Tensor? state, float scale"


def _empty_results(q: Tensor, k: Tensor, v: Tensor, *_: object) -> tuple[Tensor, Tensor]:
    return v.new_empty(v.shape), v.new_empty((v.shape[0], v.shape[2], k.shape[3], v.shape[3]), dtype=torch.float32)


@remembered
def _run(*inputs: Any) -> tuple[Tensor, Tensor]:
    from ..impl.recurrence import forward, layout, steps

    x = layout.Inputs(*inputs)
    if x.v.numel() == 0:
        o, final = _empty_results(*x)
        return o, final.zero_() if x.state is None else final.copy_(x.state)
    with device_of(x.v):
        return steps.steps(x) if x.v.shape[1] <= MOST_STEPS else forward.forward(x)


def _empty_gradients(do: Tensor, dfinal: Tensor | None, q: Tensor, k: Tensor, *rest: Any) -> tuple[Tensor, ...]:
    for_each_value_head = (x.new_empty((*do.shape[:3], x.shape[3])) for x in (q, k))
    return _no_gaps(do, (*for_each_value_head, *(None if x is None else x.new_empty(x.shape) for x in rest[:4])))


def _no_gaps(do: Tensor, gradients: Sequence[Tensor | None]) -> tuple[Tensor, ...]:
    """An operator cannot return None, so an absent input's gradient is a tensor with no elements."""
    return tuple(do.new_empty(do.shape[0], 0) if x is None else x for x in gradients)


@remembered
def _run_backward(do: Tensor, dfinal: Tensor | None, *inputs: Any) -> tuple[Tensor, ...]:
    from ..impl.recurrence import backward, layout

    x = layout.Inputs(*inputs)
    if x.v.numel() == 0:
        *of_tokens, dinitial = _empty_gradients(do, dfinal, *x)
        return *of_tokens, dinitial.zero_() if x.state is None or dfinal is None else dinitial.copy_(dfinal)
    with device_of(x.v):
        return _no_gaps(do, backward.backward(x, do, dfinal))


def _save(ctx: Any, inputs: tuple[Any, ...], output: object) -> None:
    *tensors, ctx.scale = inputs
    ctx.save_for_backward(*tensors)
    ctx.set_materialize_grads(False)  # the final state seldom has a gradient


def _gradients(ctx: Any, do: Tensor | None, dfinal: Tensor | None) -> tuple[Tensor | None, ...]:
    _, k, v, *_ = inputs = ctx.saved_tensors
    dq, dk, *others = recurrence_backward(torch.zeros_like(v) if do is None else do, dfinal, *inputs, ctx.scale)
    if v.shape[2] != k.shape[2]:
        heads = k.shape[2], v.shape[2] // k.shape[2]
        dq, dk = (x.unflatten(2, heads).sum(3, dtype=x.dtype) for x in (dq, dk))
    return dq, dk, *(None if x is None else dx for x, dx in zip(inputs[2:], others, strict=True)), None


def _more_sequences(operator: Callable[..., Any], samples: int, axes: Sequence[int | None], args: Sequence[Any]) -> Any:
    """The vmap rule: each sample's sequences join one batch."""
    moved = [samples_first(x, axes[n], samples) if isinstance(x, Tensor) else x for n, x in enumerate(args)]
    results = operator(*(x.flatten(0, 1) if isinstance(x, Tensor) else x for x in moved))
    return tuple(x.unflatten(0, moved[0].shape[:2]) for x in results)


recurrence = Operator(
    "recurrence",
    _run,
    _empty_results,
    vmap=_more_sequences,
    schema=f"({_INPUTS}) -> (Tensor, Tensor)",
    save=_save,
    backward=_gradients,
)
recurrence_backward = Operator(
    "recurrence_backward",
    _run_backward,
    _empty_gradients,
    vmap=_more_sequences,
    schema=f"(Tensor d_output, Tensor? d_state, {_INPUTS}) -> ({', '.join(['Tensor'] * 6)})",
)
