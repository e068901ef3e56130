"""Descriptions of tensors for the copy engine, which moves a block at a time and fills in zeros past any end."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.nvidia.hopper import TensorDescriptor

SWIZZLED = {rank: gl.NVMMASharedLayout(swizzle_byte_width=128, element_bitwidth=16, rank=rank) for rank in (4, 5)}
PLAIN = gl.NVMMASharedLayout(swizzle_byte_width=0, element_bitwidth=32, rank=2)


@dataclass(slots=True)
class Shifted:
    """An address so many bytes from a tensor's own."""

    base: Tensor
    shift: int

    @property
    def dtype(self) -> torch.dtype:
        return self.base.dtype

    def data_ptr(self) -> int:
        return self.base.data_ptr() + self.shift


def describe(x: Tensor, rows: int, width: int, longest: int | None = None) -> TensorDescriptor:
    """How to move `rows` × `width` of one head of x, (B, H, tokens, E).

    The engine knows one end for each axis, but in a ragged call every sequence has its own. So with `longest` there
    are two axes along the tokens: the token at which a sequence ends, and a window of the `longest` tokens before
    that one. A block is placed in that window, and so whatever follows the sequence is neither read nor written.
    """
    shape, strides = x.shape, x.stride()
    if 1 in shape:  # such an axis may carry any stride, but the engine wants a multiple of 16 bytes
        strides = tuple(stride if size > 1 else 8 for size, stride in zip(shape, strides, strict=True))
    if longest is None:
        return _descriptor(x, shape, strides, [1, 1, rows, width], SWIZZLED[4])
    (B, H, tokens, E), base = shape, Shifted(x, -longest * strides[2] * x.element_size())
    return _descriptor(
        base, (B, H, tokens + 1, longest, E), strides[:3] + strides[2:], [1, 1, 1, rows, width], SWIZZLED[5]
    )


def describe_sums(x: Tensor, rows: int, width: int) -> TensorDescriptor:
    """How to move a block of a contiguous fp32 matrix."""
    return _descriptor(x, x.shape, x.stride(), [rows, width], PLAIN)


def _descriptor(base: Any, shape: Any, strides: Any, block: list[int], layout: Any) -> TensorDescriptor:
    """A TensorDescriptor, without its constructor's slow checks. The driver makes its own."""
    result = object.__new__(TensorDescriptor)
    vars(result).update(base=base, shape=shape, strides=strides, block_shape=block, layout=layout)
    return result
