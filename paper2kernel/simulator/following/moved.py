"""PyTorch's operators that only move elements, or add them into place. PyTorch itself moves their serial numbers."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch.utils._pytree import tree_map_only

from ..errors import Unsupported
from ..numbers.reals import Reals

Reader = Callable[[torch.Tensor], Reals]

_NAMES = """index index_select gather take embedding masked_select flip roll repeat tril triu diag_embed diagonal_copy
    constant_pad_nd
    index_put _index_put_impl _unsafe_index_put index_copy index_fill index_add scatter scatter_add masked_scatter
    slice_scatter select_scatter slice_backward select_backward diagonal_backward"""
MOVED = frozenset(_NAMES.split())
_FILLING = {"constant_pad_nd": 2, "index_fill": 3, "scatter": 3}  # which argument may be a plain number to put in


def move(func: Any, name: str, args: Any, kwargs: Any, read: Reader) -> Reals:
    """The result of one of those operators."""
    first = read(args[0])
    if "reduce" in kwargs:
        raise Unsupported(f"the simulator cannot follow torch's {name} with `reduce`")
    if name in ("index_add", "scatter_add") or ("index_put" in name and args[3:4] == (True,)):
        return _added(name, first, args, read(args[2 if "index_put" in name else 3]) * kwargs.get("alpha", 1))
    pool = [Reals.of(first.domain, np.zeros(1))]

    def serials(x: Reals) -> torch.Tensor:
        pool.append(x.reshape(-1))
        return _serials(x.shape, start=sum(map(len, pool[:-1]))).double()

    args = list(tree_map_only(torch.Tensor, lambda x: serials(read(x)) if x.is_floating_point() else x, args))
    if _FILLING.get(name, len(args)) < len(args) and not torch.is_tensor(value := args[_FILLING[name]]):
        args[_FILLING[name]] = serials(Reals.of(first.domain, value)).item()
    places = func.overloadpacket(*args, **kwargs).long().numpy()
    return np.concatenate(pool)[places]


def _serials(shape: tuple[int, ...], start: int = 0) -> torch.Tensor:
    return torch.arange(start, start + math.prod(shape)).reshape(shape)


def _added(name: str, target: Reals, args: Any, terms: Reals) -> Reals:
    serials = _serials(target.shape)
    if name == "scatter_add":
        places, terms = serials.gather(args[1], args[2]), terms[tuple(map(slice, args[2].shape))]
    else:
        places = serials.index_select(*args[1:3]) if name == "index_add" else torch.ops.aten.index(serials, args[1])
    left, values = places.numpy().ravel(), np.broadcast_to(terms.values, places.shape).ravel()
    totals = target.values.flatten()
    while len(left):  # terms for one place take turns
        now, first = np.unique(left, return_index=True)
        totals[now] = target.domain.function("add", None)(totals[now], values[first])
        left, values = np.delete(left, first), np.delete(values, first)
    return Reals(target.domain, totals.reshape(target.shape))
