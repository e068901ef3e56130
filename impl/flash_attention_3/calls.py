"""The calls that FlashAttention-3 takes, and its launchers, which are imported only when one is called."""

from functools import cache
from types import ModuleType

import torch
from torch import Tensor

from ..attention.calls import Kernel
from ..attention.options import Options, Result
from ..hardware import hardware

TRITON_RELEASE = "3.6"
"""Gluon's interface changes between releases, and a kernel that still compiles may no longer be right."""


@cache
def triton_obstacle() -> str | None:
    """Why the installed Triton cannot compile the kernels, if it cannot."""
    import triton

    if not triton.__version__.startswith(f"{TRITON_RELEASE}."):
        return f"it is written for Triton {TRITON_RELEASE}, not {triton.__version__}"
    return "Triton's interpreter cannot run it" if triton.knobs.runtime.interpret else None


def copyable(x: Tensor) -> bool:
    """Whether the copy engine can read x in place: every row is dense and starts on a multiple of 16 bytes."""
    *outer, last = x.stride()
    if last != 1 or x.data_ptr() % 16:
        return False
    return all(size == 1 or (stride and not stride % 8) for size, stride in zip(x.shape, outer, strict=False))


def _limits(q: Tensor, k: Tensor, v: Tensor, options: Options) -> str | None:
    """Why these (B, H, L, E) tensors cannot take the kernel, or None if they can."""
    if hardware(q.device).capability != 90:
        return "it needs a Hopper GPU"
    if obstacle := triton_obstacle():
        return obstacle
    if q.dtype not in (torch.float16, torch.bfloat16):
        return f"it needs float16 or bfloat16, not {q.dtype}"
    B, H, L, E = q.shape
    if E not in (64, 128) or v.shape[3] != E:
        return f"it needs query, key and value all of width 64 or all of width 128, not {E} and {v.shape[3]}"
    if not (q.numel() and k.numel()):
        return "it needs at least one query and one key"
    if B * H * (max(L, k.shape[2]) + 128) >= 2**30:
        return "it needs fewer than 2³⁰ rows in all"
    if not 2.0**-64 <= options.scale <= 2.0**64:
        return f"it needs a positive scale between 2⁻⁶⁴ and 2⁶⁴, not {options.scale}"
    if options.causal == "bottom_right" and k.shape[2] != L:
        return "it aligns the causal mask at the top left only"
    if not (copyable(q) and copyable(k) and copyable(v)):
        return "it needs dense rows that start on multiples of 16 bytes, and no broadcast axis"
    return None


HOPPER = Kernel("hopper", {"causal"}, _limits)


@cache
def _launchers() -> ModuleType:
    from . import launch

    return launch


def forward(q: Tensor, k: Tensor, v: Tensor, options: Options) -> Result:
    """The output is laid out like q."""
    torch.cuda.set_device(q.device)  # it is current already, but a new thread has no CUDA context for the descriptors
    return Result(*_launchers().forward(q, k, v, options.scale, options.causal is not None))


def backward(do: Tensor, q: Tensor, k: Tensor, v: Tensor, result: Result, options: Options) -> list[Tensor]:
    """The gradients of q, k and v, each laid out like its input."""
    do, o = (x if copyable(x) else x.clone(memory_format=torch.contiguous_format) for x in (do, result.o))
    lse = result.logsumexp.contiguous()
    return list(_launchers().backward(do, q, k, v, o, lse, options.scale, options.causal is not None))
