"""The softmax family: validation and autocast, in front of the operators."""

from numbers import Integral
from typing import Literal

import torch

from . import softmax_operators as operators
from .devices import require_float_tensor

KERNELS = ("auto", "safe", "online")
MAX_K = 1024


def softmax(x: torch.Tensor, dim: int = -1, *, kernel: Literal["auto", "safe", "online"] = "auto") -> torch.Tensor:
    """The softmax of `x` along `dim`, as `torch.softmax` defines it.

    A row that holds NaN or +inf, or only -inf, gives NaN throughout. Probabilities below 2⁻¹²⁶ may become 0.

    Args:
        x: A float32, float16 or bfloat16 tensor of any shape and strides.
        dim: The axis to normalize.
        kernel: `"auto"` picks the fastest path for the shape. `"safe"` and `"online"` run the paper's Algorithms 2
            and 3 as printed.

    Returns:
        A contiguous tensor of the shape and dtype of `x`; float32 under autocast on a GPU.
    """
    x = _prepare(x)
    if kernel not in KERNELS:
        raise ValueError(f"kernel must be one of {KERNELS}, not {kernel!r}")
    dim = _axis(x, dim)
    return operators.softmax(x, dim, kernel) if x.ndim else operators.softmax(x[None], 0, kernel)[0]


def log_softmax(x: torch.Tensor, dim: int = -1) -> torch.Tensor:
    """The logarithm of [`softmax`][paper2kernel.ops.softmax], which stays finite where a probability underflows."""
    x = _prepare(x)
    dim = _axis(x, dim)
    return operators.log_softmax(x, dim) if x.ndim else operators.log_softmax(x[None], 0)[0]


def logsumexp(x: torch.Tensor, dim: int = -1, *, keepdim: bool = False) -> torch.Tensor:
    """log Σ exp(x) along one axis, as `torch.logsumexp` defines it.

    A row that is empty or all -inf gives -inf. One that holds NaN gives NaN, and otherwise +inf gives +inf.

    Args:
        x: A float32, float16 or bfloat16 tensor of any shape and strides.
        dim: The axis to reduce.
        keepdim: Keep that axis, with length 1.
    """
    x = _prepare(x)
    dim = _axis(x, dim)
    if x.ndim == 0:
        return operators.logsumexp(x[None], 0)
    result = operators.logsumexp(x, dim)
    return result.unsqueeze(dim) if keepdim else result


def softmax_topk(x: torch.Tensor, k: int) -> tuple[torch.Tensor, torch.Tensor]:
    """The `k` largest probabilities of the softmax along the last axis, without writing the others.

    Entries are ranked by `x`, so probabilities that round to the same number still come in the right order. Of equal
    entries the earlier comes first. The indices are always distinct, even where the probabilities are 0 or NaN.

    Args:
        x: A float32, float16 or bfloat16 tensor of any shape and strides.
        k: From 0 to the length of the last axis, and at most 1,024. The time grows with it.

    Returns:
        The probabilities, largest first and differentiable, and their int64 indices. Both have the shape of `x` with
            `k` as the last axis.
    """
    x = _prepare(x)
    _require_int("k", k)
    V = x.shape[-1] if x.ndim else 1
    if k < 0 or k > V:
        raise ValueError(f"k must be from 0 to {V}, the length of the last axis of x, not {k}")
    if k > MAX_K:
        raise ValueError(f"k must be at most {MAX_K}, not {k}; for more, call softmax and then torch.topk")
    if x.ndim:
        return operators.softmax_topk(x, k)
    values, indices = operators.softmax_topk(x[None], 1)
    return values[0], indices[0]


def _prepare(x: torch.Tensor) -> torch.Tensor:
    """Check x. As for PyTorch's own functions, autocast makes it float32 on a GPU and leaves it alone on the CPU."""
    require_float_tensor("x", x)
    return x.float() if x.is_cuda and torch.is_autocast_enabled("cuda") else x


def _axis(x: torch.Tensor, dim: int) -> int:
    _require_int("dim", dim)
    axes = max(x.ndim, 1)
    if not -axes <= dim < axes:
        raise ValueError(f"dim must be from {-axes} to {axes - 1} for x of shape {tuple(x.shape)}, not {dim}")
    return int(dim) % axes


def _require_int(name: str, value: object) -> None:
    if isinstance(value, bool) or not isinstance(value, (int, torch.SymInt, Integral)):
        raise TypeError(f"{name} must be an integer, not {type(value).__name__}")
