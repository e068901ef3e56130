"""The calls that FlashAttention-3 takes, and its launchers, which are imported only when one is called."""

import warnings
from functools import cache
from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from ..attention.calls import DROPOUT, PACKING, WINDOW, Kernel
from ..attention.options import Options, Result
from ..hardware import hardware

TRITON_RELEASES = ("3.6", "3.9")
"""Gluon's interface changes between releases, and a kernel that still compiles may no longer be right."""


@cache
def triton_obstacle() -> str | None:
    """Why the installed Triton cannot compile the kernels, if it cannot."""
    import triton

    if ".".join(triton.__version__.split(".")[:2]) not in TRITON_RELEASES:
        return f"it is written for Triton {' and '.join(TRITON_RELEASES)}, not {triton.__version__}"
    return "Triton's interpreter cannot run it" if triton.knobs.runtime.interpret else None


@cache
def warn_of_an_unsupported_triton(device: torch.device) -> None:
    """Once: the user has the card for these kernels, and would lose them without knowing."""
    if hardware(device).capability == 90 and (obstacle := triton_obstacle()) and "interpreter" not in obstacle:
        _warn(
            f"paper2kernel runs its slower, portable attention on this GPU. Of the one for Hopper: {obstacle}. "
            "To use it, install one of those releases, or a torch that comes with one."
        )


_warn = cache(warnings.warn)  # once for all of the process's GPUs


def copyable(x: Tensor) -> bool:
    """Whether the copy engine can read x in place: every row is dense and starts on a multiple of 16 bytes."""
    *outer, last = x.stride()
    if last != 1 or x.data_ptr() % 16:
        return False
    return all(size == 1 or (stride and not stride % 8) for size, stride in zip(x.shape, outer, strict=False))


def _in_runs(x: Tensor) -> bool:
    """Whether `descriptors.describe` can take the batches of x for runs of tokens."""
    token = x.stride(2) if x.shape[2] > 1 else 8
    run, rest = divmod(x.stride(0), token)  # if runs overlapped, x's gradient could have its axes in another order
    return len(x) == 1 or (not rest and x.shape[2] <= run and len(x) * run < 2**30)


def _limits(q: Tensor, k: Tensor, v: Tensor, options: Options) -> str | None:
    """Why these (B, H, L, E) tensors cannot take the kernel, or None if they can."""
    if hardware(q.device).capability != 90:
        return "it needs a Hopper GPU"
    if obstacle := triton_obstacle():
        return obstacle
    if q.dtype not in (torch.float16, torch.bfloat16):
        return f"it needs float16 or bfloat16, not {q.dtype}"
    B, H, L, E = q.shape
    if E % 8 or v.shape[3] % 8 or not v.shape[3]:
        return f"it needs widths that are multiples of 8, not {E} and {v.shape[3]}"
    if not (q.numel() and k.numel()):
        return "it needs at least one query and one key"
    sequences = 0 if options.query_offsets is None else len(options.query_offsets)
    if B * H * (max(L, k.shape[2]) + 128 * (1 + sequences)) >= 2**30:
        return "it needs fewer than 2³⁰ rows in all"
    if options.softcap is not None and not 2.0**-10 <= options.softcap <= 2.0**10:
        return f"it needs a soft cap between 2⁻¹⁰ and 2¹⁰, not {options.softcap}"
    if not 2.0**-64 <= options.scale <= 2.0**64:
        return f"it needs a positive scale between 2⁻⁶⁴ and 2⁶⁴, not {options.scale}"
    if not (copyable(q) and copyable(k) and copyable(v)):
        return "it needs dense rows that start on multiples of 16 bytes, and no broadcast axis"
    if options.key_lengths is not None and not (_in_runs(k) and _in_runs(v)):
        return "with key lengths it needs batches a whole number of tokens apart, with no overlap, and under 2³⁰ in all"
    return None


def _backward_limits(q: Tensor, k: Tensor, v: Tensor, options: Options) -> str | None:
    if options.dropout_p and max(q.shape[3], v.shape[3]) > 128:
        return "it takes dropout only up to width 128"
    return _limits(q, k, v, options)


_TAKES = {"causal", "key_lengths", "softcap", "sinks", *WINDOW, *DROPOUT, *PACKING}
HOPPER, HOPPER_BACKWARD = Kernel("hopper", _TAKES, _limits), Kernel("hopper backward", _TAKES, _backward_limits)


@cache
def _launchers() -> ModuleType:
    from . import launch

    return launch


def forward(q: Tensor, k: Tensor, v: Tensor, options: Options) -> Result:
    """The output is laid out like q."""
    if q.is_cuda:  # its GPU is current already, but a new thread has no CUDA context for the descriptors
        torch.cuda.set_device(q.device)
    return _launchers().forward(q, k, v, options)


def backward(do: Tensor, q: Tensor, k: Tensor, v: Tensor, result: Result, options: Options, **outputs: Any) -> Any:
    """The gradients of q, k and v, each laid out like its input."""
    do = do if copyable(do) else do.clone(memory_format=torch.contiguous_format)
    return _launchers().backward(
        do, q, k, v, result._replace(logsumexp=result.logsumexp.contiguous()), options, **outputs
    )
