"""The one cache of launches. A small kernel often takes the GPU less time than its launch takes Python."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import torch
import triton

_BY_VALUE = {int, float, bool, str, tuple, type(None)}  # a plain tuple must hold no tensor


def launch(kernel: triton.JITFunction, grid: tuple[int, ...], *arguments: Any, **options: Any) -> None:
    """`kernel[grid](*arguments, **options)`, with every one of the kernel's own parameters among the `arguments`.

    Most of a launch's time goes into finding which compiled variant fits the arguments. For NVIDIA, a tensor counts
    only by its dtype and alignment, so the variant is remembered under those and the other arguments.
    """
    if torch.version.hip or _intercepted():
        kernel[grid](*arguments, **options)
        return
    kinds = [x if type(x) in _BY_VALUE else _kind(x) for x in arguments]
    remembered = _variant(kernel.fn, grid, torch.cuda.current_device(), *kinds, *options.items())
    if remembered:
        remembered[0](*arguments)
    else:
        remembered.append(kernel[grid](*arguments, **options)[(*grid, 1, 1)])


def _intercepted() -> bool:
    """Whether something stands in for Triton's launch, as the simulator does. It must then see every one."""
    return triton.JITFunction.run.__module__ != triton.JITFunction.__module__


def _kind(x: Any) -> object:
    if isinstance(x, torch.Tensor):
        return x.dtype, x.data_ptr() % 16
    if isinstance(x, tuple):
        return tuple([member if type(member) in _BY_VALUE else _kind(member) for member in x])
    return x.base.dtype, *x.block_shape, id(x.layout)  # a tensor descriptor, whose layout is a constant of its module


@lru_cache(maxsize=1024)
def _variant(*key: object) -> list[Callable[..., None]]:
    """A place for the compiled variant, empty until the first launch."""
    return []
