"""The attention operators under `torch.vmap`. Their last arguments are the options, and the first has the batch B."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from ..impl.attention.options import Options
from .attention_options import PER_SEQUENCE, WITH_GRADIENTS
from .registration import samples_first

Axes = Sequence[int | None]
Run = Callable[..., Sequence[Tensor]]


def over_samples(operator: Run, samples: int, axes: Axes, args: Sequence[Any]) -> tuple[Tensor, ...]:
    """One launch with the samples as further sequences, if every option allows that; otherwise one for each sample."""
    args = [samples_first(x, axis, samples) if isinstance(x, Tensor) else x for x, axis in zip(args, axes, strict=True)]
    options = _options(args)
    if all(name in PER_SEQUENCE for name, x in options.items() if isinstance(x, Tensor)):
        return _together(operator, samples, args)
    if samples == 0:
        raise ValueError("vmap over attention with dropout or packed sequences needs at least one sample")
    each = [operator(*[_as_read(x[n]) if isinstance(x, Tensor) else x for x in args]) for n in range(samples)]
    return tuple(torch.stack(results) for results in zip(*each, strict=True))


def gradients_over_samples(operator: Run, samples: int, axes: Axes, args: Sequence[Any]) -> tuple[Tensor, ...]:
    """An option that a sample's sequences share was spread over them, so its gradient is their sum."""
    dq, dk, dv, *of_options = over_samples(operator, samples, axes, args)
    options, option_axes = _options(args), _options(axes)
    for index, name in enumerate(WITH_GRADIENTS):
        if not _is_absent(gradient := of_options[index]):
            of_options[index] = gradient.sum_to_size(samples_first(options[name], option_axes[name], samples).shape)
    return dq, dk, dv, *of_options


def _options(args: Sequence[Any]) -> dict[str, Any]:
    return dict(zip(Options._fields, args[-len(Options._fields) :], strict=True))


def _together(operator: Run, samples: int, args: Sequence[Any]) -> tuple[Tensor, ...]:
    B = args[0].shape[1]

    def fold(x: Tensor) -> Tensor:  # (samples, B or 1, ...) to (samples · B, ...)
        return _as_read((x if _is_absent(x) else x.expand(-1, B, *x.shape[2:])).flatten(0, 1))

    results = operator(*[fold(x) if isinstance(x, Tensor) else x for x in args])
    return tuple(x.unflatten(0, (samples, 0 if x.shape == (0,) else B)) for x in results)


def _is_absent(x: Tensor) -> bool:
    """Whether each sample has the empty vector that stands for None."""
    return x.shape[1:] == (0,)


def _as_read(x: Tensor) -> Tensor:
    """Kernels read a vector, such as lengths or offsets, without a stride."""
    return x.contiguous() if x.dim() == 1 else x
