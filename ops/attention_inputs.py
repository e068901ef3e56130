"""Checks of attention's tensors, and their folding into the four axes that the kernels take."""

from typing import Any

import torch
from torch import Tensor
from torch.utils.weak import WeakTensorKeyDictionary

from ..impl.attention.checks import Shape, broadcast, fold, is_causal_bias, require_device
from ..impl.attention.options import Call, Options
from .attention_options import read
from .devices import require_float_tensor

MAX_WIDTH = 256

_partitions = WeakTensorKeyDictionary()  # offsets that have been checked, and for what


def checked_inputs(query: Tensor, key: Tensor, value: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Query, key and value, cast if autocast is on, once their types, devices and last two axes agree."""
    named = {"query": query, "key": key, "value": value}
    for name, x in named.items():
        require_float_tensor(name, x)
        shape = x.shape
        if len(shape) < 2:
            raise ValueError(f"{name} must have at least two axes, (..., length, width), not shape {tuple(shape)}")
        if shape[-1] > MAX_WIDTH:
            raise ValueError(f"{name} must be at most {MAX_WIDTH} wide in its last axis, not {shape[-1]}")
        if x is not query:
            require_device(name, x, query)
    device = "cuda" if query.is_cuda else "cpu"
    if torch.is_autocast_enabled(device):
        query, key, value = (x.to(torch.get_autocast_dtype(device)) for x in (query, key, value))
    for name, x in (("key", key), ("value", value)):
        if x.dtype != query.dtype:
            raise TypeError(f"{name} must have query's dtype, {query.dtype}, not {x.dtype}")
    if key.shape[-1] != query.shape[-1]:
        raise ValueError(f"key must be as wide as query, {query.shape[-1]}, not {key.shape[-1]}")
    if value.shape[-2] != key.shape[-2]:
        raise ValueError(f"value must be as long as key, {key.shape[-2]}, not {value.shape[-2]}")
    return query, key, value


def four_axes(query: Tensor, key: Tensor, value: Tensor, enable_gqa: bool) -> tuple[Tensor, Tensor, Tensor, Shape]:
    """(B, H, L, E) views, in which key and value share a number of heads that divides query's; and the leading shape.

    Heads that are shared or broadcast are never copied. Batch axes are, if several cannot be viewed as one.
    """
    leading = [tuple(x.shape)[:-2] for x in (query, key, value)]
    if len(leading[0]) == len(leading[1]) == 2 and leading[1] == leading[2]:  # the usual call needs no views
        (B, H), (key_B, key_H) = leading[:2]
        if key_B == B and (key_H == H or (enable_gqa and 0 < key_H < H and H % key_H == 0)):
            return query, key, value, leading[0]
    counts = [shape[-1] if shape else 1 for shape in leading]
    for index, name in ((1, "key"), (2, "value")):
        if enable_gqa and counts[index] not in (1, counts[0]):
            if counts[index] == 0 or counts[0] % counts[index]:
                raise ValueError(f"{name}'s number of heads must divide query's, {counts[0]}, not be {counts[index]}")
            leading[index] = (*leading[index][:-1], counts[0])
    shape = broadcast(leading)
    if shape is None:
        hint = "" if enable_gqa else "; for fewer key and value heads than query heads, pass enable_gqa=True"
        shapes = f"{tuple(query.shape)}, {tuple(key.shape)} and {tuple(value.shape)}"
        raise ValueError(f"query, key and value must have leading axes that broadcast, not shapes {shapes}{hint}")
    heads = shape[-1] if shape else 1
    shared = _common_heads(counts[1], counts[2], heads) if heads else 0
    if counts[1] not in (1, shared) and shared:
        key = _repeated_heads(key, shared)
    if counts[2] not in (1, shared) and shared:
        value = _repeated_heads(value, shared)
    if not heads:
        key, value = (x[..., :0, :, :] if x.dim() > 2 else x for x in (key, value))
    batch = shape[:-1]
    return fold(query, batch, heads), fold(key, batch, shared), fold(value, batch, shared), shape


def _common_heads(of_key: int, of_value: int, of_query: int) -> int:
    """A multiple of key's and value's numbers of heads. They may be symbolic, which `math.lcm` does not take."""
    if of_key % of_value == 0:
        return of_key
    return of_value if of_value % of_key == 0 else of_query


def _repeated_heads(x: Tensor, heads: int) -> Tensor:
    """`repeat_interleave`, which torch 2.11 cannot export with a symbolic length."""
    *batch, own, length, width = x.shape
    copies = x.unsqueeze(-3).expand(*batch, own, heads // own, length, width)
    return copies.flatten().view(*batch, heads, length, width)


def prepare(
    query: Tensor, key: Tensor, value: Tensor, enable_gqa: bool, **arguments: Any
) -> tuple[Tensor, Tensor, Tensor, Options, Shape]:
    """Checked (B, H, L, E) inputs, the options but for dropout's seed, and the shape that B and H were folded from."""
    q, k, v, leading = four_axes(*checked_inputs(query, key, value), enable_gqa)
    call = Call(q, k, leading)
    if (mask := arguments.get("attn_mask")) is not None and is_causal_bias(mask):
        arguments |= _as_causal(call, **arguments)
    return q, k, v, read(call, arguments), leading


def _as_causal(
    call: Call, attn_mask: Any, is_causal: bool, causal_alignment: str = "top_left", key_lengths: Any = None, **_: Any
) -> dict[str, Any]:
    """The arguments that mean what torch's `causal_upper_left` or `causal_lower_right` does."""
    if is_causal or causal_alignment != "top_left":
        raise ValueError("attn_mask is a causal bias, which takes the place of is_causal and causal_alignment")
    lengths, made_for = (call.q.shape[2], call.k.shape[2]), (attn_mask.seq_len_q, attn_mask.seq_len_kv)
    if made_for != lengths:
        raise ValueError(f"attn_mask must be a causal bias for the lengths {lengths}, not {made_for}")
    alignment = {"UPPER_LEFT": "top_left", "LOWER_RIGHT": "bottom_right"}[attn_mask.variant.name]
    if alignment == "bottom_right" and key_lengths is not None:  # the bias ends at key S, and ours at each length
        raise ValueError("with key_lengths, pass is_causal=True and causal_alignment in place of causal_lower_right")
    return {"attn_mask": None, "is_causal": True, "causal_alignment": alignment}


def unfold(x: Tensor, leading: Shape) -> Tensor:
    """A result with the caller's leading axes."""
    return x if len(leading) == 2 else x.reshape((*leading, *x.shape[2:]))


def require_partitions(q: Tensor, k: Tensor, options: Options) -> None:
    """Refuse offsets that would send a kernel out of bounds or leave rows unwritten. This reads them on the host."""
    if options.query_offsets is None or options.key_offsets is None:
        return
    if q.is_cuda and torch.cuda.is_current_stream_capturing():
        return
    sides = zip(("query", "key"), (options.query_offsets, options.key_offsets), (q, k), options.longest, strict=True)
    for side, offsets, x, longest in sides:
        state = (x.shape[2], longest, offsets._version) if offsets.is_cuda and not offsets.is_inference() else None
        if state and _partitions.get(offsets) == state:  # as when every layer of a model is given the same offsets
            continue
        cuts, tokens = offsets.cpu(), x.shape[2]
        lengths = cuts.diff()
        if cuts[0] != 0 or cuts[-1] != tokens or (lengths < 0).any():
            raise ValueError(f"{side}_offsets must rise from 0 to the number of {side} tokens, {tokens}, not be {cuts}")
        if (lengths > longest).any():
            most = int(lengths.max())
            raise ValueError(f"max_{side}_length must be at least {most}, the longest length, not {longest}")
        _partitions[offsets] = state
