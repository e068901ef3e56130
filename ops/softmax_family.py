"""The public softmax functions."""

from collections.abc import Sequence
from typing import Literal

import torch
from torch import Tensor

from ..impl.attention.checks import FLOATS
from . import softmax_operators as operators
from .softmax_arguments import axes, axis, cast, implicit_axis, require_int, require_out, with_torchs_names, written

KERNELS = ("auto", "safe", "online")
MAX_K = 1024


@with_torchs_names
def softmax(
    x: Tensor,
    dim: int | None = -1,
    dtype: torch.dtype | None = None,
    *,
    out: Tensor | None = None,
    kernel: Literal["auto", "safe", "online"] = "auto",
    _stacklevel: int = 3,
) -> Tensor:
    """The softmax of `x` along `dim`, as `torch.softmax` defines it.

    A row that holds NaN or +inf, or only -inf, gives NaN throughout. Probabilities below 2⁻¹²⁶ may become 0.

    Args:
        x: A float32, float16 or bfloat16 tensor of any shape and strides. PyTorch's name, `input`, works too.
        dim: The axis to normalize. None is the deprecated guess of `torch.nn.functional.softmax`, with its warning.
        dtype: One of those three types. `x`, which may then be of any type, is first copied to it.
        out: A tensor to copy the result into. No gradient can then be needed.
        kernel: `"auto"` picks the fastest path for the shape. `"safe"` and `"online"` run the paper's Algorithms 2
            and 3 as printed.
        _stacklevel: Whose line the warning names. `torch.nn.Softmax` passes it.

    Returns:
        A contiguous tensor of the shape and dtype of `x`; float32 under autocast on a GPU.
    """
    x = cast(x, dtype, out)
    if kernel not in KERNELS:
        raise ValueError(f"kernel must be one of {KERNELS}, not {kernel!r}")
    if out is not None:
        require_out(out, x, [x.dtype])
    dim = implicit_axis(x, _stacklevel) if dim is None else axis(x, dim)
    return written(operators.softmax(x, dim, kernel) if x.ndim else operators.softmax(x[None], 0, kernel)[0], out)


@with_torchs_names
def log_softmax(
    x: Tensor,
    dim: int | None = -1,
    dtype: torch.dtype | None = None,
    *,
    out: Tensor | None = None,
    _stacklevel: int = 3,
) -> Tensor:
    """The logarithm of [`softmax`][paper2kernel.ops.softmax], which stays finite where a probability underflows."""
    x = cast(x, dtype, out)
    if out is not None:
        require_out(out, x, [x.dtype])
    dim = implicit_axis(x, _stacklevel) if dim is None else axis(x, dim)
    return written(operators.log_softmax(x, dim) if x.ndim else operators.log_softmax(x[None], 0)[0], out)


@with_torchs_names
def logsumexp(x: Tensor, dim: int | Sequence[int] = -1, keepdim: bool = False, *, out: Tensor | None = None) -> Tensor:
    """log Σ exp(x) along one axis or several, as `torch.logsumexp` defines it.

    A row that is empty or all -inf gives -inf. One that holds NaN gives NaN, and otherwise +inf gives +inf.

    Args:
        x: A float32, float16 or bfloat16 tensor of any shape and strides. Integers and bools become PyTorch's default
            dtype. PyTorch's name, `input`, works too.
        dim: The axis to reduce, or a tuple or list of them. `x` is copied if they cannot be viewed as one.
        keepdim: Keep those axes, with length 1.
        out: A tensor of any of the three types to copy the result into. No gradient can then be needed.
    """
    whole_numbers = isinstance(x, Tensor) and not (x.dtype.is_floating_point or x.dtype.is_complex)
    x = cast(x, torch.get_default_dtype() if whole_numbers else None, out)
    if out is not None:
        require_out(out, x, FLOATS)
        x = x if x.dtype == out.dtype else x.float()  # so that the result is rounded only once
    dims = axes(x, dim) if isinstance(dim, (tuple, list)) else [axis(x, dim)]
    if x.ndim == 0:
        return written(operators.logsumexp(x[None], 0), out)
    if len(dims) > 1:
        together = list(range(dims[-1] + 1 - len(dims), dims[-1] + 1))
        result = operators.logsumexp(x.movedim(dims, together).flatten(together[0], together[-1]), together[0])
    else:
        result = operators.logsumexp(x, dims[0])
    for kept in dims if keepdim else ():
        result = result.unsqueeze(kept)
    return written(result, out)


@with_torchs_names
def softmax_topk(x: Tensor, k: int, *, dtype: torch.dtype | None = None) -> tuple[Tensor, Tensor]:
    """The `k` largest probabilities of the softmax along the last axis, without writing the others.

    Entries are ranked by `x`, so probabilities that round to the same number still come in the right order. Of equal
    entries the earlier comes first. The indices are always distinct, even where the probabilities are 0 or NaN.

    Args:
        x: A float32, float16 or bfloat16 tensor of any shape and strides.
        k: From 0 to the length of the last axis, and at most 1,024. The time grows with it.
        dtype: As in `softmax`.

    Returns:
        The probabilities, largest first and differentiable, and their int64 indices. Both have the shape of `x` with
            `k` as the last axis.
    """
    x = cast(x, dtype, None)
    require_int("k", k)
    V = x.shape[-1] if x.ndim else 1
    if k < 0 or k > V:
        raise ValueError(f"k must be from 0 to {V}, the length of the last axis of x, not {k}")
    if k > MAX_K:
        raise ValueError(f"k must be at most {MAX_K}, not {k}; for more, call softmax and then torch.topk")
    if x.ndim:
        return operators.softmax_topk(x, k)
    values, indices = operators.softmax_topk(x[None], 1)
    return values[0], indices[0]
