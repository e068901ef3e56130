"""The PyTorch functions that must be caught above the operators: those that pass them by, and those fused too far."""

import math
from typing import Any

import torch
import torch.nn.functional as F
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import _get_current_dispatch_mode_stack

from ..errors import Unsupported
from .shadow import Shadow

_LEAKS = {torch.Tensor.tolist, torch.Tensor.numpy, torch.Tensor.__array__}


def _attention(
    query: Any,
    key: Any,
    value: Any,
    attn_mask: Any = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Any:
    if enable_gqa:
        key, value = (x.repeat_interleave(query.size(-3) // x.size(-3), -3) for x in (key, value))
    scores = query @ key.mT * (1 / math.sqrt(query.size(-1)) if scale is None else scale)
    if is_causal:
        scores = scores.masked_fill(torch.ones(scores.shape[-2:], dtype=torch.bool).triu(1), -math.inf)
    if attn_mask is not None:
        scores = scores + attn_mask if attn_mask.is_floating_point() else scores.masked_fill(~attn_mask, -math.inf)
    return F.dropout(torch._safe_softmax(scores, -1), dropout_p) @ value


def _convolution(
    input: Any, weight: Any, bias: Any = None, stride: Any = 1, padding: Any = 0, dilation: Any = 1, groups: int = 1
) -> Any:
    if isinstance(padding, str) or input.ndim != 3:
        raise Unsupported("the simulator follows conv1d only on a batch, and with its padding as a number")
    stride, padding, dilation = (x if isinstance(x, int) else x[0] for x in (stride, padding, dilation))
    windows = F.pad(input, (padding, padding)).unfold(-1, (weight.size(-1) - 1) * dilation + 1, stride)[..., ::dilation]
    result = torch.einsum("bgitk,goik->bgot", windows.unflatten(1, (groups, -1)), weight.unflatten(0, (groups, -1)))
    return result.flatten(1, 2) + (0 if bias is None else bias[:, None])


class Calls(TorchFunctionMode):
    """For use inside a `Shadow`."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func in _LEAKS:
            shadow = next(mode for mode in _get_current_dispatch_mode_stack()[::-1] if isinstance(mode, Shadow))
            shadow.settle(args[0])
            if shadow.is_symbolic(args[0]):
                raise Unsupported(f"unknown numbers cannot leave PyTorch, as by {func.__name__}")
        spelled_out: dict[Any, Any] = {F.scaled_dot_product_attention: _attention, F.conv1d: _convolution}
        return spelled_out.get(func, func)(*args, **kwargs or {})
