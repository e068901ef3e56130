"""Shared and global memory, which remember their accesses and refuse one that races with an earlier one."""

import math
import operator
import sys
from collections.abc import Sequence
from types import FrameType, SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import torch
import triton.language as tl
from numpy.lib.stride_tricks import as_strided

from .ordering import Fault, current
from .values import NUMPY, TRITON, Tensor

DTYPES = {torch.float16: tl.float16, torch.bfloat16: tl.bfloat16, torch.float32: tl.float32}


class Access(NamedTuple):
    elements: np.ndarray
    kind: str  # "read", "write" or "add"
    event: int
    ordinary: bool  # made by the warps themselves, not by the copy engine or the tensor cores
    who: str


def _caller() -> str:
    """The functions of the kernel that led here, innermost first."""
    frame: FrameType | None = sys._getframe()
    names = []
    while frame:
        if "__kernel__" in frame.f_globals:
            names.append(f"{frame.f_code.co_name}:{frame.f_lineno}")
        frame = frame.f_back
    return " < ".join(names)


class Memory:
    def __init__(self, name: str) -> None:
        self.name = name
        self.accesses: dict[object, Access] = {}

    def access(self, elements: np.ndarray, kind: str, event: int, ordinary: bool = False) -> None:
        role = current()
        who = f"{role.name} of program {role.program.number} at {_caller()}"
        for earlier in self.accesses.values():
            needed = earlier.event << (earlier.ordinary and not ordinary)  # the next bit: and then a fence
            if kind == earlier.kind != "write" or role.knows(needed):
                continue
            if np.shares_memory(elements, earlier.elements):
                lack = "no fence" if role.knows(earlier.event) else "nothing"
                raise Fault(
                    f"race in {self.name}: {lack} orders the {kind} by {who}\nafter the {earlier.kind} by {earlier.who}"
                )
        # Whoever learns of this access learns of the role's earlier ones too, so it may replace one of the same form.
        form = (role, kind, ordinary, elements.ctypes.data, elements.shape, elements.strides)
        self.accesses[form] = Access(elements, kind, event, ordinary, who)

    def require_idle(self) -> None:
        for access in self.accesses.values():
            if not current().knows(access.event):
                raise Fault(
                    f"when the roles end, the {access.kind} of {self.name} by {access.who} may still be under way"
                )


class Shared:
    """A view of shared memory. Swizzles are left out: they permute a buffer the same way for all its users."""

    def __init__(self, memory: Memory, array: np.ndarray) -> None:
        self.memory, self.array = memory, array
        self.shape, self.dtype = list(array.shape), TRITON[array.dtype]

    @classmethod
    def allocate(cls, dtype: tl.dtype, shape: Sequence[int]) -> "Shared":
        ones = np.full(math.prod(shape) * NUMPY[dtype].itemsize, 255, np.uint8)  # NaN in every float type
        return cls(Memory("shared memory"), ones.view(NUMPY[dtype]).reshape(shape))

    def index(self, i: int) -> "Shared":
        return self.slice(int(i), 1).reshape(self.shape[1:])

    def slice(self, start: int, length: int, dim: int = 0) -> "Shared":
        if not 0 <= start <= self.shape[dim] - length:
            raise Fault(f"{start} to {start + length - 1} is outside axis {dim} of a buffer of shape {self.shape}")
        return Shared(self.memory, self.array[(slice(None),) * dim + (slice(start, start + length),)])

    def reshape(self, shape: Sequence[int]) -> "Shared":
        view = self.array.reshape(shape)
        assert np.may_share_memory(view, self.array), "this reshape would need a copy"
        return Shared(self.memory, view)

    def permute(self, axes: Sequence[int]) -> "Shared":
        return Shared(self.memory, self.array.transpose(axes))

    def reinterpret(self, dtype: tl.dtype, shape: Sequence[int], layout: None) -> "Shared":
        if dtype == self.dtype and shape[-1] == 64 < self.shape[-1]:  # a swizzled matrix lies in panels of 64 columns
            return self.reshape([self.shape[-2], -1, 64]).permute((1, 0, 2)).reshape(shape)
        return Shared(self.memory, self.array.view(NUMPY[dtype])).reshape(shape)

    def _touch(self, kind: str) -> None:
        role = current()
        event = role.event()
        self.memory.access(self.array, kind, event, ordinary=True)
        role.witness(event)
        role.unfenced |= event

    def load(self, layout: None) -> Tensor:
        self._touch("read")
        return Tensor(self.array.copy())

    def store(self, x: Tensor) -> None:
        assert (x.shape, x.dtype) == (self.shape, self.dtype)
        self._touch("write")
        self.array[...] = x.array


def _as_array(x: torch.Tensor) -> np.ndarray:
    return x.view(torch.int16).numpy().view(NUMPY[tl.bfloat16]) if x.dtype == torch.bfloat16 else x.numpy()


class Descriptor:
    """A tensor as the copy engine sees it."""

    def __init__(self, name: str, host: Any) -> None:
        *outer, last = host.strides
        size = host.base.element_size()
        if last != 1 or host.base.data_ptr() % 16 or any(n * size % 16 or not 0 <= n * size < 2**40 for n in outer):
            raise Fault(f"the copy engine cannot reach the rows of {name}, whose strides are {host.strides}")
        self.storage = _as_array(host.base.new_empty(0).set_(host.base.untyped_storage()))
        self.offset, self.strides = host.base.storage_offset(), tuple(host.strides)
        self.memory, self.shape = Memory(name), host.shape
        self.dtype, self.block_shape, self.layout = DTYPES[host.base.dtype], host.block_shape, host.layout
        self.block_type = SimpleNamespace(nbytes=math.prod(host.block_shape) * size)

    def block(self, at: Sequence[int], buffer: Shared) -> tuple[np.ndarray, np.ndarray]:
        """The part of the block at `at` that lies within the tensor, and the same part of the buffer."""
        assert (buffer.shape, buffer.dtype) == (self.block_shape, self.dtype)
        starts, size = [int(start) for start in at], self.storage.itemsize
        if min(starts) < 0 or starts[-1] * size % 16:
            raise Fault(f"no block of {self.memory.name} can start at {starts}")
        shape = [max(min(n, end - i), 0) for i, n, end in zip(starts, self.block_shape, self.shape, strict=True)]
        first = (self.offset + sum(map(operator.mul, starts, self.strides))) % (2**64 // size)  # addresses wrap round
        last = first + sum((n - 1) * stride for n, stride in zip(shape, self.strides, strict=True))
        if all(shape) and last >= self.storage.size:
            raise Fault(f"the block of {self.memory.name} at {starts} is outside its tensor")
        inside = as_strided(self.storage[first if all(shape) else 0 :], shape, [n * size for n in self.strides])
        return inside, buffer.array[tuple(map(slice, shape))]


class Pointer:
    """Into a contiguous tensor."""

    def __init__(self, memory: Memory, array: np.ndarray, offsets: Any = 0) -> None:
        self.memory, self.array, self.offsets = memory, array, offsets

    @classmethod
    def to(cls, name: str, x: torch.Tensor) -> "Pointer":
        return cls(Memory(name), _as_array(x.detach().view(-1)))

    def __add__(self, offsets: Tensor) -> "Pointer":
        return Pointer(self.memory, self.array, self.offsets + offsets)

    def load(self, mask: Tensor | bool = True, other: float = 0) -> Tensor:
        """Of memory that the launch does not write."""
        offsets, wanted = np.broadcast_arrays(*(x.array if isinstance(x, Tensor) else x for x in (self.offsets, mask)))
        if ((offsets < 0) | (offsets >= self.array.size))[wanted].any():
            raise Fault(f"a load from {self.memory.name} is out of bounds")
        result = np.full(offsets.shape, other, self.array.dtype)
        result[wanted] = self.array[offsets[wanted]]
        return Tensor(result)

    def store(self, x: Tensor, mask: Tensor) -> None:
        offsets, role = self.offsets.array[mask.array], current()
        if offsets.size:
            first, last = offsets.min(), offsets.max()
            if first < 0 or last >= self.array.size:
                raise Fault(f"a store to {self.memory.name}[{first} to {last}] is out of bounds")
            event = role.event()
            self.memory.access(self.array[first : last + 1], "write", event, ordinary=True)
            role.witness(event)
            self.array[offsets] = x.array[mask.array]
