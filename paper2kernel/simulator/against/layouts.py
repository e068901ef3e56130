"""The same inputs at other sizes and with other strides.

Axes of equal length are taken to be one dimension, and change together.
"""

from collections.abc import Callable, Iterator
from typing import Any

import torch

from ..running.memory import span
from .comparison import Trial

Strides = Callable[[torch.Tensor, int], tuple[int, ...]]
"""New strides for a tensor, given its position among the arguments."""


def _strides(shape: torch.Size, order: list[int], gap: int = 0, step: int = 1) -> tuple[int, ...]:
    """`order` lists the axes from the one whose neighbours lie closest."""
    strides = {}
    for axis in order:
        strides[axis], step = step, step * max(shape[axis], 1) + gap
    return tuple(strides[axis] for axis in range(len(shape)))


def _by_rows(x: torch.Tensor) -> list[int]:
    return list(range(x.ndim))[::-1]


def contiguous(x: torch.Tensor, position: int) -> tuple[int, ...]:
    """Row after row."""
    return _strides(x.shape, _by_rows(x))


_LAYOUTS: dict[str, Strides] = {  # each tensor gets a gap of its own, so that no two can be mixed up
    "padded rows": lambda x, position: _strides(x.shape, _by_rows(x), gap=position + 1),
    "gaps between all elements": lambda x, position: _strides(x.shape, _by_rows(x), position + 1, step=position + 2),
    "the last two axes transposed": lambda x, _: _strides(x.shape, _by_rows(x)[:2][::-1] + _by_rows(x)[2:]),
}


def laid_out(x: torch.Tensor, strides: tuple[int, ...], like: torch.Tensor) -> torch.Tensor:
    """A copy with these strides, which requires a gradient if `like` does."""
    size = span(torch.empty_strided(x.shape, strides, device="meta"))
    result = torch.zeros(size, dtype=x.dtype).as_strided(x.shape, strides)
    first = tuple(slice(None, None if stride else 1) for stride in strides)
    result[first] = x.detach()[first]
    return result.requires_grad_(like.requires_grad)


def _each(trial: Trial, change: Callable[[torch.Tensor, int], torch.Tensor], start: int = 0) -> Trial:
    old = [*trial.inputs, *trial.upstream]
    new: list[Any] = [change(x, i) if torch.is_tensor(x) and i >= start else x for i, x in enumerate(old)]
    return Trial(tuple(new[: len(trial.inputs)]), tuple(new[len(trial.inputs) :]))


def restrided(trial: Trial, strides: Strides, start: int = 0) -> Trial:
    """With new strides for the tensors from position `start` on."""
    return _each(trial, lambda x, position: laid_out(x, strides(x, position), x), start)


def resized_tensor(x: torch.Tensor, shape: tuple[int, ...]) -> torch.Tensor:
    """Cut or repeated, with its axes in the same order, and with padding or strides of 0 if it had them."""
    values = x.detach()
    for axis, size in enumerate(shape):
        values = values.index_select(axis, torch.arange(size) % x.shape[axis])
    order = sorted((axis for axis in _by_rows(x) if x.stride(axis)), key=x.stride)
    strides, step, extent = [0] * x.ndim, 1, 1
    for axis in order:
        strides[axis] = step + max(x.stride(axis) - extent, 0)
        step, extent = strides[axis] * shape[axis], x.stride(axis) * x.shape[axis]
    return laid_out(values, tuple(strides), x)


def resized(trial: Trial, old: int, new: int) -> tuple[Any, ...]:
    """The inputs with one dimension changed. Integers that could index it are kept inside it."""

    def change(x: torch.Tensor, _: int) -> torch.Tensor:
        x = resized_tensor(x, tuple(new if size == old else size for size in x.shape))
        if _is_index(x) and new <= x.max() < old:
            x = laid_out(x.clamp(max=new - 1), x.stride(), x)
        return x

    return _each(Trial(trial.inputs, ()), change).inputs


def _is_index(x: Any) -> bool:
    return torch.is_tensor(x) and x.dtype in (torch.int32, torch.int64) and x.numel() > 0


def free_sizes(trial: Trial) -> list[int]:
    """Those that can change, the largest first. One that an integer argument or a table of offsets repeats cannot."""
    if any(torch.is_tensor(x) and x.numel() == 0 for x in trial.inputs):
        return []
    fixed = {x for x in trial.inputs if type(x) is int}
    fixed |= {int(x[-1]) for x in trial.inputs if _is_index(x) and x.ndim == 1 and x[0] == 0 and (x.diff() >= 0).all()}
    return sorted({size for x in trial.inputs if torch.is_tensor(x) for size in x.shape} - fixed - {1}, reverse=True)


def other_strides(trial: Trial) -> Iterator[tuple[str, Trial]]:
    """Each with words that can follow "with"."""
    for words, strides in _LAYOUTS.items():
        yield words, restrided(trial, strides)
    yield "a gradient of stride 0", restrided(trial, lambda x, _: (0,) * x.ndim, start=len(trial.inputs))
    for words, strides in _LAYOUTS.items():  # a function may refuse such inputs, but cannot choose its gradient
        yield f"{words} in the gradient only", restrided(trial, strides, start=len(trial.inputs))


def outline(trial: Trial) -> tuple[Any, ...]:
    """Equal for trials that differ in no shape or stride."""
    return tuple((x.shape, x.stride()) for x in (*trial.inputs, *trial.upstream) if torch.is_tensor(x))
