"""Descriptions of tensors for the copy engine, which moves a block at a time and fills in zeros past any end."""

from typing import Any

from torch import Tensor
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.nvidia.hopper import TensorDescriptor

SWIZZLED = {rank: gl.NVMMASharedLayout(swizzle_byte_width=128, element_bitwidth=16, rank=rank) for rank in (4, 5)}
PLAIN = gl.NVMMASharedLayout(swizzle_byte_width=0, element_bitwidth=32, rank=2)
FAR = gl.constexpr(2**30)  # more tokens than any sequence has


def describe(x: Tensor, rows: int, width: int, ragged: bool = False) -> TensorDescriptor:
    """How to move `rows` × `width` of one head of x, (B, H, tokens, E).

    The engine knows one end for each axis, but in a ragged call every sequence has its own. So there are then two axes
    along the tokens: the token at which a sequence ends, and a window of the FAR tokens before that one. A block is
    placed in that window, and so whatever follows the sequence is neither read nor written.

    The window starts FAR tokens back, but no stride may be negative. Nor may the base be moved back, since the engine
    touches it whenever it fills in zeros. So a first axis goes once round the 2⁶⁴ addresses, less that distance. It
    takes the place of the batch axis: batches count as runs of tokens, whose length is kept in that axis's size.
    """
    shape, strides = x.shape, x.stride()
    if 1 in shape:  # such an axis may carry any stride, but the engine wants a multiple of 16 bytes
        strides = tuple(stride if size > 1 else 8 for size, stride in zip(shape, strides, strict=True))
    if not ragged:
        return _descriptor(x, shape, strides, [1, 1, rows, width], SWIZZLED[4])
    (B, H, tokens, E), (batch, head, token, _) = shape, strides
    run = batch // token if B > 1 else 0
    sizes = FAR.value + 1 + run, H, (B - 1) * run + tokens + 1, FAR.value, E
    steps = 2**64 // FAR.value - token, head, token, token, 1
    return _descriptor(x, sizes, steps, [1, 1, 1, rows, width], SWIZZLED[5])


def describe_sums(x: Tensor, rows: int, width: int) -> TensorDescriptor:
    """How to move a block of a contiguous fp32 matrix."""
    return _descriptor(x, x.shape, x.stride(), [rows, width], PLAIN)


def _descriptor(base: Tensor, shape: Any, strides: Any, block: list[int], layout: Any) -> TensorDescriptor:
    """A TensorDescriptor, without its constructor's slow checks. The driver makes its own."""
    result = object.__new__(TensorDescriptor)
    vars(result).update(base=base, shape=shape, strides=strides, block_shape=block, layout=layout)
    return result
