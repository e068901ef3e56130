"""The masks that transformers' models get from us.

A model makes its mask once, and may do anything with it: hand it to our attention, add it to scores of its own, slice
it, or combine it with a bias. Only eager attention's mask, dense and additive, is right for all of these. So a `Mask`
is that tensor to whoever computes with it, but is not filled in until then. Our attention reads its `Pattern`.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only

from .huggingface_patterns import EVERY_KEY, Pattern, describe
from .registration import in_transform

_ABOUT_LAYOUT = {  # the methods that read no entry, which a model or torch.compile calls
    *("dim", "size", "numel", "__len__", "stride", "storage_offset", "untyped_storage"),
    *("is_floating_point", "is_complex", "is_neg", "is_conj", "_is_view"),
}
_VIEWS = {"T", "mT", "H", "mH", "data", "real"}  # the properties that show a tensor's entries


def make_mask(**request: Any) -> Tensor | None:
    """What transformers' `eager_mask` would return for these arguments."""
    from transformers.masking_utils import eager_mask, is_tracing, sdpa_mask

    if is_tracing():  # a graph can hold neither a Mask nor a look at data
        return eager_mask(**request)
    first_query, L = _queries(request)
    looked_at = [x for x in (request.get("attention_mask"), first_query) if isinstance(x, Tensor)]
    on_meta = torch.device(request.get("device", "cpu")).type == "meta" or any(x.is_meta for x in looked_at)
    if on_meta or in_transform() or any(map(is_tracing, looked_at)):
        return eager_mask(**request)
    if (pattern := describe(request, first_query, L)) is None:
        visible = sdpa_mask(**request | {"allow_is_causal_skip": False, "allow_is_bidirectional_skip": False})
        if not visible.any(-1).all():  # a query that sees no key gets the mean of all values from eager's own mask
            return eager_mask(**request)
        pattern = Pattern(visible=visible)
    elif request.get("allow_is_bidirectional_skip") and pattern is EVERY_KEY and _eager_skips(request):
        return None
    shape = (request["batch_size"], 1, L, request["kv_length"])
    device = request["cache_position"].device if "cache_position" in request else request.get("device", "cpu")
    return Mask.of(pattern, partial(eager_mask, **_frozen(request)), shape, request.get("dtype", torch.float32), device)


def _queries(request: dict[str, Any]) -> tuple[Any, int]:
    """The first query's place, and how many there are. Early releases of transformers 5 list the places."""
    if "q_length" in request:
        return request.get("q_offset", 0), request["q_length"]
    return request["cache_position"][0], len(request["cache_position"])


def _eager_skips(request: dict[str, Any]) -> bool:
    """Of a mask that hides nothing: transformers makes it all the same for a layer whose window is reached."""
    return request.get("local_size") is None or request["kv_length"] < request["local_size"]


def _frozen(request: dict[str, Any]) -> dict[str, Any]:
    """A static cache counts its tokens in a tensor, which will have moved on when the mask is filled in."""
    return {name: x.clone() if isinstance(x, Tensor) else x for name, x in request.items()}


class Mask(Tensor):
    """Eager attention's mask, filled in when PyTorch first computes with it."""

    pattern: Pattern | None  # None once the entries are out, because their holder may change them
    lengths: tuple[int, int]  # (L, S), which is slow to read from a subclass's shape
    _fill: Callable[[], Tensor]
    _entries: Tensor | None

    @staticmethod
    def of(pattern: Pattern, fill: Callable[[], Tensor], shape: Any, dtype: torch.dtype, device: Any) -> "Mask":
        """Its own storage is one NaN, so that code which gets round `__torch_function__` cannot go wrong quietly."""
        mask = torch.full((), torch.nan, dtype=dtype, device=device).expand(shape).as_subclass(Mask)
        mask.pattern, mask.lengths, mask._fill, mask._entries = pattern, tuple(shape[2:]), fill, None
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
