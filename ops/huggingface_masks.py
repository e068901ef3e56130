"""The masks that transformers' models get from us.

A model makes its mask once, and may do anything with it: hand it to our attention, add it to scores of its own, slice
it, or combine it with a bias. Only eager attention's mask, dense and additive, is right for all of these. So a `Mask`
is that tensor to whoever computes with it, but is not filled in until then. Our attention reads its `Pattern`.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only

from ..impl.attention.options import Alignment
from .registration import in_transform

_ABOUT_LAYOUT = {  # the methods that read no entry, which a model or torch.compile calls
    *("dim", "size", "numel", "__len__", "stride", "storage_offset", "untyped_storage"),
    *("is_floating_point", "is_complex", "is_neg", "is_conj", "_is_view"),
}
_VIEWS = {"T", "mT", "H", "mH", "data", "real"}  # the properties that show a tensor's entries


class Pattern(NamedTuple):
    """Which keys each query sees. Every query sees at least one."""

    causal: Alignment | None = None
    visible: Tensor | None = None  # (B, 1, L, S), bool

    def arguments(self) -> dict[str, Any]:
        """Those that make `flash_attention` follow it."""
        if self.causal is None:
            return {"attn_mask": self.visible}
        return {"is_causal": True, "causal_alignment": self.causal}


def make_mask(**request: Any) -> Tensor | None:
    """What transformers' `eager_mask` would return for these arguments."""
    from transformers.masking_utils import eager_mask, is_tracing, sdpa_mask

    if is_tracing():  # a graph can hold neither a Mask nor a look at data
        return eager_mask(**request)
    if request.get("allow_is_bidirectional_skip"):
        request["allow_is_causal_skip"] = False  # so that None has one meaning
    if (visible := sdpa_mask(**request)) is not None:
        # Eager attention gives a query that sees no key the mean of all values, which only its own mask reproduces.
        readable = not (is_tracing(visible) or visible.is_meta or in_transform())
        pattern = Pattern(visible=visible) if readable and visible.any(-1).all() else None
    elif request.get("allow_is_bidirectional_skip"):
        return None
    else:
        pattern = _causal_pattern(request)
    if pattern is None:
        return eager_mask(**request)
    shape = (request["batch_size"], 1, _queries(request)[1], request["kv_length"])
    device = request["cache_position"].device if "cache_position" in request else request.get("device", "cpu")
    return Mask.of(pattern, partial(eager_mask, **_frozen(request)), shape, request.get("dtype", torch.float32), device)


def _queries(request: dict[str, Any]) -> tuple[Any, int]:
    """The first query's place, and how many there are. Early releases of transformers 5 list the places."""
    if "q_length" in request:
        return request.get("q_offset", 0), request["q_length"]
    return request["cache_position"][0], len(request["cache_position"])


def _causal_pattern(request: dict[str, Any]) -> Pattern | None:
    """For a mask that transformers has found to be causal and nothing more."""
    (first, L), S = _queries(request), request["kv_length"]
    diagonal = int(first - request.get("kv_offset", 0))  # query i sees the keys up to i + diagonal
    if diagonal >= S - 1:
        return Pattern()
    return Pattern("top_left") if diagonal == 0 else Pattern("bottom_right") if diagonal == S - L else None


def _frozen(request: dict[str, Any]) -> dict[str, Any]:
    """A static cache counts its tokens in a tensor, which will have moved on when the mask is filled in."""
    return {name: x.clone() if isinstance(x, Tensor) else x for name, x in request.items()}


class Mask(Tensor):
    """Eager attention's mask, filled in when PyTorch first computes with it."""

    pattern: Pattern | None  # None once the entries are out, because their holder may change them
    _fill: Callable[[], Tensor]
    _entries: Tensor | None

    @staticmethod
    def of(pattern: Pattern, fill: Callable[[], Tensor], shape: Any, dtype: torch.dtype, device: Any) -> "Mask":
        """Its own storage is one NaN, so that code which gets round `__torch_function__` cannot go wrong quietly."""
        mask = torch.full((), torch.nan, dtype=dtype, device=device).expand(shape).as_subclass(Mask)
        mask.pattern, mask._fill, mask._entries = pattern, fill, None
        return mask

    def entries(self) -> Tensor:
        if self._entries is None:
            self.pattern, self._entries = None, self._fill()
        return self._entries

    @classmethod
    def __torch_function__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs, name = kwargs or {}, func.__name__
        if name in _ABOUT_LAYOUT or (name == "__get__" and func.__self__.__name__ not in _VIEWS):
            with torch._C.DisableTorchFunctionSubclass():
                return func(*args, **kwargs)
        if name == "to" and isinstance(mask := args[0], Mask) and mask.pattern is not None:
            return mask._moved(*args[1:], **kwargs)
        args, kwargs = tree_map_only(Mask, Mask.entries, (args, kwargs))
        return func(*args, **kwargs)

    def _moved(self, *args: Any, **kwargs: Any) -> Tensor:
        """`to`, which a model that is spread over several devices applies to each layer's arguments."""
        like = torch.empty((), dtype=self.dtype, device=self.device).to(*args, **kwargs)
        if like.dtype != self.dtype or kwargs.get("copy"):
            return self.entries().to(*args, **kwargs)
        if like.device == self.device:
            return self
        pattern = tree_map_only(Tensor, lambda x: x.to(like.device), self.pattern)
        return Mask.of(pattern, lambda: self._fill().to(like.device), self.shape, like.dtype, like.device)
