"""From transformers' request for a mask to a description that kernels can follow without one.

A request holds a function of a query's and a key's places, put together from a few of transformers' own. Those are
recognised by their code. For any other there is no description, and the mask is made.
"""

from collections.abc import Callable
from functools import cache
from types import CodeType
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ..impl.attention.options import Alignment
from .attention import flash_attention, flash_attention_packed


class Pattern(NamedTuple):
    """Which keys each query sees."""

    window: tuple[int | None, int | None] | None = None  # a causal mask is (None, 0)
    alignment: Alignment = "top_left"
    keys: int | None = None  # only so many are in use, as in a static cache
    key_lengths: Tensor | None = None  # (B,), for padding on the right
    visible: Tensor | None = None  # bool; for other padding (B, 1, 1, S), and for an unknown function (B, 1, L, S)
    offsets: Tensor | None = None  # of packed sequences, with the batch's rows laid end to end
    longest: int = 0
    blind: Tensor | None = None  # (B, 1, L, 1): the queries that see no key, if there are any

    def attend(self, query: Tensor, key: Tensor, value: Tensor, **options: Any) -> Tensor:
        """What eager attention gives, as (B, L, H, Ev)."""
        options |= {"window": self.window, "causal_alignment": self.alignment if self.window else "top_left"}
        if self.offsets is not None:
            q, k, v = (x.transpose(1, 2).flatten(0, 1) for x in (query, key, value))
            packed = flash_attention_packed(q, k, v, self.offsets, self.offsets, self.longest, self.longest, **options)
            return packed.unflatten(0, (query.shape[0], query.shape[2]))
        used = (key, value) if self.keys is None else (key[:, :, : self.keys], value[:, :, : self.keys])
        output = flash_attention(query, *used, self.visible, key_lengths=self.key_lengths, **options)
        if self.blind is not None and options.get("sinks") is None:  # eager's mask leaves all their scores equal
            mean = value.mean(2, keepdim=True).repeat_interleave(query.shape[1] // value.shape[1], 1)
            output = torch.where(self.blind, mean, output)
        return output.transpose(1, 2)


EVERY_KEY = Pattern()
CAUSAL = Pattern(window=(None, 0))
_CAUSAL_PARTS: list[tuple[str | None, Any]] = [("causal_mask_function", None)]


@cache
def _known() -> dict[CodeType, str]:
    """The code of each of transformers' functions that we can follow. A release may lack some."""
    from transformers import masking_utils

    plain = ("causal_mask_function", "bidirectional_mask_function")
    made = (
        "and_masks",
        "sliding_window_overlay",
        "sliding_window_bidirectional_overlay",
        "packed_sequence_mask_function",
    )
    found = {name: getattr(masking_utils, name) for name in (*plain, *made) if hasattr(masking_utils, name)}
    return {(function if name in plain else function(len)).__code__: name for name, function in found.items()}


def _parts(function: Callable[..., Any]) -> list[tuple[str | None, Any]]:
    """The conditions that a function joins by `and`: the name of each, if we know it, and what it was made from."""
    name = _known().get(getattr(function, "__code__", None))  # type: ignore[arg-type]
    setting = function.__closure__[0].cell_contents if name and function.__closure__ else None
    return [part for inner in setting or () for part in _parts(inner)] if name == "and_masks" else [(name, setting)]


def describe(request: dict[str, Any], first_query: Any, L: int) -> Pattern | None:
    """The request's pattern, or None if only its entries tell. Padding and packing are read on the host, once."""
    left, right = [], []
    documents: list[Tensor] = []
    for name, setting in _parts(request["mask_function"]) if "mask_function" in request else _CAUSAL_PARTS:
        if name == "causal_mask_function":
            right.append(0)
        elif name == "sliding_window_overlay" and type(setting) is int and setting > 0:
            left.append(setting - 1)
        elif name == "sliding_window_bidirectional_overlay" and type(setting) is int and setting >= 0:
            left.append(setting)
            right.append(setting)
        elif name == "packed_sequence_mask_function":
            documents.append(setting)
        elif name != "bidirectional_mask_function":
            return None
    S, first_key, padding = request["kv_length"], int(request.get("kv_offset", 0)), request.get("attention_mask")
    diagonal, window = int(first_query) - first_key, (min(left, default=None), min(right, default=None))
    if window[0] is not None and diagonal + L - 1 <= window[0]:  # no key is early enough to leave the window
        window = None, window[1]
    if window[0] is None and (window[1] is None or diagonal + window[1] >= S - 1):
        pattern = EVERY_KEY
    elif diagonal in (0, S - L):
        pattern = Pattern(window, "top_left" if diagonal == 0 else "bottom_right")
    elif window[1] == 0 and 0 < diagonal < S - L:
        pattern = Pattern(window, "bottom_right", keys=diagonal + L)
    else:
        return None
    if documents:
        fits = len(documents) == 1 and padding is None and (S, first_key, diagonal) == (L, 0, 0)
        return _packed(pattern, documents[0]) if fits and documents[0].shape == (request["batch_size"], L) else None
    S = pattern.keys or S
    if padding is None:
        return pattern if window[0] is None or diagonal + L - 1 - window[0] < S else None
    if padding.dtype != torch.bool or padding.shape[0] != request["batch_size"]:
        return None
    if (first_key, S) != (0, padding.shape[1]):
        padding = torch.nn.functional.pad(padding, (-first_key, first_key + S - padding.shape[1]))
    return _padded(pattern, padding, diagonal, L)


def _packed(pattern: Pattern, documents: Tensor) -> Pattern | None:
    """`documents` numbers each token's sequence within its row."""
    numbers = documents.cpu()
    steps = numbers.diff(prepend=numbers[:, :1] - 1)
    if (steps < 0).any():
        return None
    offsets = torch.cat([steps.flatten().nonzero()[:, 0], torch.tensor([numbers.numel()])])
    return pattern._replace(offsets=offsets.to(documents.device, torch.int32), longest=int(offsets.diff().max()))


def _padded(pattern: Pattern, real: Tensor, diagonal: int, L: int) -> Pattern:
    """`real`, (B, S), is False for the keys that are padding."""
    S, (left, right) = real.shape[1], pattern.window or (None, None)
    if (left is None or diagonal + L - 1 - left < S) and real.all():
        return pattern
    on_host, place = real.cpu(), torch.arange(L) + diagonal
    before = torch.nn.functional.pad(on_host.cumsum(1), (1, 0))  # the real keys before each
    first, end = place * 0 if left is None else place - left, place * 0 + S if right is None else place + right + 1
    blind = before[:, end.clamp(0, S)] == before[:, first.clamp(0, S)]
    if blind.any():
        pattern = pattern._replace(blind=blind[:, None, :, None].to(real.device))
    if pattern.alignment == "top_left" and not (on_host[:, 1:] & ~on_host[:, :-1]).any():
        return pattern._replace(key_lengths=before[:, -1].to(real.device, torch.int32))
    return pattern._replace(visible=real[:, None, None].clone())
