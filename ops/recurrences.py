"""The public recurrences: linear attention and the gated delta rule."""

import math
from numbers import Real

import torch
from torch import Tensor

from ..impl.attention.checks import require_device
from .attention_inputs import MAX_WIDTH
from .devices import require_float_tensor
from .recurrence_operator import recurrence


def linear_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    log_decay: Tensor | None = None,
    *,
    scale: float | None = None,
    initial_state: Tensor | None = None,
    return_state: bool = False,
) -> Tensor | tuple[Tensor, Tensor]:
    """Causal linear attention with Mamba-2's scalar decay. For each token, `S = α S + kᵀ v` and then `o = scale · q S`.

    Args:
        query: (batch, length, key heads, K), in float32, float16 or bfloat16. K is from 1 to 256.
        key: The same shape and dtype.
        value: (batch, length, heads, V), in that dtype. `heads` is a multiple of the key heads, and neighbouring heads
            share one. V is at most 256.
        log_decay: log α, of shape (batch, length, heads), in any of the three dtypes. It should not be positive, and
            -inf empties the state. None means no decay.
        scale: The default is 1 / √K.
        initial_state: (batch, heads, K, V), in any of the three dtypes. None means zeros. It is not overwritten.
        return_state: Whether to return the final state too.

    Returns:
        The output, contiguous, with the shape and dtype of `value`; or that and the final state, in float32.
    """
    query, key, value = _checked(query, key, value)
    if log_decay is None:
        log_decay = value.new_zeros((), dtype=torch.float32).expand(value.shape[:3])
    return _call(query, key, value, log_decay, None, scale, initial_state, return_state)


def gated_delta_rule(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    log_decay: Tensor,
    beta: Tensor,
    *,
    scale: float | None = None,
    initial_state: Tensor | None = None,
    return_state: bool = False,
) -> Tensor | tuple[Tensor, Tensor]:
    """The gated delta rule. For each token, `S = α S`, then `S = S + β kᵀ (v − k S)`, and then `o = scale · q S`.

    The other arguments and the results are those of [`linear_attention`][paper2kernel.ops.linear_attention].

    Args:
        beta: β, of shape (batch, length, heads), in any of the three dtypes. The state stays bounded while β |k|² is
            from 0 to 2. Keys are not normalized here.
    """
    require_float_tensor("beta", beta)
    return _call(*_checked(query, key, value), log_decay, beta, scale, initial_state, return_state)


def _checked(query: Tensor, key: Tensor, value: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Query, key and value, cast if autocast is on, once their types, devices and shapes agree."""
    for name, x in (("query", query), ("key", key), ("value", value)):
        require_float_tensor(name, x)
        require_device(name, x, query)
        if x.dim() != 4:
            raise ValueError(f"{name} must have four axes, (batch, length, heads, width), not shape {tuple(x.shape)}")
        if not 1 <= x.shape[3] <= MAX_WIDTH:
            raise ValueError(f"{name} must be from 1 to {MAX_WIDTH} wide in its last axis, not {x.shape[3]}")
    device = "cuda" if query.is_cuda else "cpu"
    if torch.is_autocast_enabled(device):
        query, key, value = (x.to(torch.get_autocast_dtype(device)) for x in (query, key, value))
    for name, x in (("key", key), ("value", value)):
        if x.dtype != query.dtype:
            raise TypeError(f"{name} must have query's dtype, {query.dtype}, not {x.dtype}")
    if key.shape != query.shape:
        raise ValueError(f"key must have query's shape, {tuple(query.shape)}, not {tuple(key.shape)}")
    if value.shape[:2] != key.shape[:2]:
        raise ValueError(
            f"value must have key's batch and length, {tuple(key.shape[:2])}, not {tuple(value.shape[:2])}"
        )
    heads, key_heads = value.shape[2], key.shape[2]
    if heads != key_heads and not (0 < key_heads < heads and heads % key_heads == 0):
        raise ValueError(f"value's number of heads must be a multiple of key's, {key_heads}, not {heads}")
    return query, key, value


def _call(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    log_decay: Tensor,
    beta: Tensor | None,
    scale: float | None,
    state: Tensor | None,
    return_state: bool,
) -> Tensor | tuple[Tensor, Tensor]:
    B, T, heads, V = v.shape
    _require_shape("log_decay", log_decay, "(batch, length, heads)", (B, T, heads), q)
    if beta is not None:
        _require_shape("beta", beta, "(batch, length, heads)", (B, T, heads), q)
    if state is not None:
        _require_shape("initial_state", state, "(batch, heads, K, V)", (B, heads, k.shape[3], V), q)
    if scale is None:
        scale = 1 / math.sqrt(k.shape[3])
    elif isinstance(scale, bool) or not isinstance(scale, (float, Real, torch.SymFloat)):
        raise TypeError(f"scale must be None or a number, not {type(scale).__name__}")
    elif not -math.inf < scale < math.inf:
        raise ValueError(f"scale must be finite, not {scale}")
    if not isinstance(return_state, bool):
        raise TypeError(f"return_state must be True or False, not {type(return_state).__name__}")
    o, final = recurrence(q, k, v, log_decay, beta, state, float(scale))
    return (o, final) if return_state else o


def _require_shape(name: str, x: Tensor, axes: str, shape: tuple[int, ...], query: Tensor) -> None:
    require_float_tensor(name, x)
    require_device(name, x, query)
    if x.shape != shape:
        raise ValueError(f"{name} must have the shape {axes}, here {shape}, not {tuple(x.shape)}")
