"""Checks that several of attention's arguments share, and the folding of leading axes into one. Needs no Triton."""

import math
from collections.abc import Sequence
from numbers import Real

import torch
from torch import Tensor

Shape = tuple[int, ...]

FLOATS = (torch.float32, torch.float16, torch.bfloat16)


def checked_mask(name: str, mask: Tensor, query: Tensor, shape: Shape, *, additive: bool) -> Tensor:
    """A mask that broadcasts to `shape`, with four axes. Those of length 1 stay so, and cost no memory."""
    if not isinstance(mask, Tensor):
        raise TypeError(f"{name} must be a torch.Tensor or None, not {type(mask).__name__}")
    if is_causal_bias(mask) or mask.is_nested or mask.layout != torch.strided:
        raise TypeError(f"{name} must be an ordinary dense tensor, not a sparse or nested one, or a causal bias")
    if mask.dtype != torch.bool and not (additive and mask.dtype in FLOATS):
        allowed = "bool, float32, float16 or bfloat16" if additive else "bool"
        raise TypeError(f"{name} must be {allowed}, not {mask.dtype}")
    require_device(name, mask, query)
    if broadcast([tuple(mask.shape), shape]) != shape:
        raise ValueError(f"{name} must broadcast to {shape}, not have shape {tuple(mask.shape)}")
    mask = mask[(None,) * (max(len(shape), 4) - mask.dim())]
    if mask.dim() == 4:
        return mask
    varies = any(size != 1 for size in mask.shape[:-3])
    return fold(mask, shape[:-3] if varies else tuple(mask.shape[:-3]), mask.shape[-3])


def is_causal_bias(mask: object) -> bool:
    """Whether it is torch's `CausalBias`, a tensor whose entries mean nothing. Importing the class takes a second."""
    return type(mask) is not Tensor and hasattr(mask, "seq_len_kv")


def checked_offsets(name: str, offsets: Tensor, query: Tensor) -> Tensor:
    require_integers(name, offsets, query)
    if offsets.dim() != 1 or offsets.shape[0] == 0:
        raise ValueError(f"{name} must have one axis, of sequences + 1 entries, not shape {tuple(offsets.shape)}")
    return offsets.contiguous()


def require_number(name: str, number: object) -> None:
    if not isinstance(number, (float, int, Real, torch.SymFloat)):
        raise TypeError(f"{name} must be a Python number, not {type(number).__name__}")


def require_count(name: str, count: int, least: int) -> None:
    if isinstance(count, bool) or not isinstance(count, (int, torch.SymInt)):
        raise TypeError(f"{name} must be an int, not {type(count).__name__}")
    if torch.compiler.is_compiling():  # the count may come from data, and so be unknown until the graph runs
        torch._check(count >= least)
    elif count < least:
        raise ValueError(f"{name} must be at least {least}, not {count}")


def require_choice(name: str, choice: str, choices: Sequence[str]) -> None:
    if choice not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {choice!r}")


def require_device(name: str, x: Tensor, query: Tensor) -> None:
    if x.device != query.device:
        raise ValueError(f"{name} must be on query's device, {query.device}, not {x.device}")


def require_dense(name: str, x: Tensor) -> None:
    if x.is_nested or x.layout != torch.strided:
        raise TypeError(f"{name} must be an ordinary dense tensor, not a sparse or nested one")


def require_integers(name: str, x: Tensor, query: Tensor) -> None:
    if not isinstance(x, Tensor) or x.dtype not in (torch.int32, torch.int64):
        raise TypeError(f"{name} must be an int32 or int64 tensor, not {getattr(x, 'dtype', type(x))}")
    require_dense(name, x)
    require_device(name, x, query)


def broadcast(shapes: list[Shape]) -> Shape | None:
    """Like `torch.broadcast_shapes`, but None on a mismatch, and several times quicker."""
    result = [1] * max([len(shape) for shape in shapes])
    for shape in shapes:
        for axis in range(-len(shape), 0):
            if result[axis] == 1:
                result[axis] = shape[axis]
            elif shape[axis] != 1 and shape[axis] != result[axis]:
                return None
    return tuple(result)


def fold(x: Tensor, batch: Shape, heads: int) -> Tensor:
    shape = (heads, x.shape[-2], x.shape[-1])
    if len(batch) == 1 and x.shape == (*batch, *shape):
        return x
    x = x.expand(*batch, *shape)
    if len(batch) > 1 and torch.compiler.is_exporting():  # torch 2.11 cannot merge only some axes of symbolic stride
        x = x.flatten()
    return x.reshape(math.prod(batch), *shape)
