"""Global memory. A pointer remembers the tensor that it came from, and may touch that tensor's elements only."""

import itertools
from collections.abc import Callable, Iterator
from functools import cached_property
from types import SimpleNamespace
from typing import Literal

import numpy as np
import torch

from ..errors import Location, OutOfBounds, SimulationError, Unsupported
from .atomics import Update
from .audit import Audit
from .integers import element_offsets
from .ir import Array, Type

Kind = Literal["load", "store", "atomic"]
Contents = Callable[[torch.Tensor, int], np.ndarray]
"""The numbers that stand in for so many elements of a float tensor's storage, from its first element on."""

_SLOT_BITS = 48  # each tensor sits in the middle of its own 2^48 bytes of address space
_MIDDLE = 1 << (_SLOT_BITS - 1)


def span(tensor: torch.Tensor) -> int:
    """How many elements of storage lie from the tensor's first element to its last."""
    if tensor.numel() == 0:
        return 0
    return 1 + sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True))


class Buffer:
    """A tensor argument of a launch."""

    def __init__(self, name: str, tensor: torch.Tensor, pointer: Type, contents: Contents | None) -> None:
        if not tensor.is_cpu:
            raise SimulationError(f"the simulator runs CPU tensors, but {name} is on {tensor.device}")
        self.name, self.tensor, self.span = name, tensor, span(tensor)
        self.dtype = pointer.dtype
        # Not tensor.numpy(), which would forbid resizing the user's tensor for ever after.
        interface = {"data": (tensor.data_ptr(), False), "shape": (self.span * self.dtype.itemsize,), "typestr": "|u1"}
        raw = np.asarray(SimpleNamespace(__array_interface__=interface)) if self.span else np.empty(0, np.uint8)
        self.raw = raw.view(self.dtype)
        self.data = contents(tensor, self.span) if contents and pointer.is_float else self.raw

    def viewed_as(self, pointer: Type) -> np.ndarray:
        """The elements, as seen through a pointer that may have been cast."""
        dtype = pointer.dtype
        if dtype == self.dtype:
            return self.data
        if dtype.itemsize != self.dtype.itemsize or self.data is not self.raw:
            raise Unsupported(f"the simulator cannot reach {self.name}, of {self.dtype}, through a pointer to {dtype}")
        return self.raw.view(dtype)

    @cached_property
    def _axes(self) -> list[tuple[int, int]] | None:
        """(stride, size) from the widest stride down, with adjacent axes merged; None if the axes interleave."""
        axes: list[tuple[int, int]] = []
        extent = 0
        for stride, size in sorted(zip(self.tensor.stride(), self.tensor.shape, strict=True)):
            if stride == 0 or size == 1:
                continue
            if stride <= extent:
                return None
            extent += stride * (size - 1)
            if axes and stride == axes[0][0] * axes[0][1]:
                axes[0] = (axes[0][0], axes[0][1] * size)
            else:
                axes.insert(0, (stride, size))
        return axes

    def first_stray(self, offsets: np.ndarray) -> int | None:
        """The first offset that is not one of the tensor's own elements, if there is one."""
        if offsets.view(np.uint64).max() >= self.span:
            return int(offsets[(offsets < 0) | (offsets >= self.span)][0])
        if self._axes in ([], [(1, self.span)]):
            return None
        if self._axes is None:
            inside = np.isin(offsets, element_offsets(self.tensor.shape, self.tensor.stride()), kind="sort")
        else:
            inside, rest = np.ones(len(offsets), bool), offsets
            for stride, size in self._axes:
                index = rest // stride
                inside, rest = inside & (index < size), rest - index * stride
            inside = inside & (rest == 0)
        return None if inside.all() else int(offsets[~inside][0])


Observer = Callable[[tuple[int, int, int], Kind, Buffer, np.ndarray, Location | None, Update | None], None]
"""Told of each access before it happens: the program, kind, buffer, offsets and source line, and an atomic's update."""


class Memory:
    """The tensors of one launch, as the running program sees them."""

    def __init__(self, grid: tuple[int, int, int], audit: Audit | None) -> None:
        self.grid, self.audit = grid, audit
        self.observers: list[Observer] = []
        self.program = (0, 0, 0)
        self.has_started = False
        self._storers: dict[int, tuple[Array, np.ndarray]] = {}
        self.buffers: list[Buffer] = []

    def add(self, buffer: Buffer) -> np.int64:
        """Place a buffer, and return the pointer to its first element."""
        self.buffers.append(buffer)
        return np.int64((len(self.buffers) << _SLOT_BITS) + _MIDDLE)

    def programs(self) -> Iterator[tuple[int, int, int]]:
        """Make each program of the grid the running one in turn."""
        for z, y, x in itertools.product(*map(range, reversed(self.grid))):
            self.program, self.has_started = (x, y, z), True
            yield self.program

    def begin_loop(self, passes: int) -> None:
        """Told of each `for` loop, which a memory with a limit on its work may refuse."""

    def write(self, data: Array, offsets: Array, values: Array) -> None:
        """Complete the store that has just been resolved."""
        if self.audit and self.audit.stores_agree:
            self._compare_with_others(data, offsets, values)
        data[offsets] = values

    def _compare_with_others(self, data: Array, offsets: Array, values: Array) -> None:
        assert self.audit
        if id(data) not in self._storers:
            self._storers[id(data)] = data, np.full(len(data), -1)  # held, so that its id is not used again
        storers, program = self._storers[id(data)][1], np.ravel_multi_index(self.program, self.grid)
        shared = (storers[offsets] >= 0) & (storers[offsets] != program)
        self.audit.stores_agree = np.array_equal(data[offsets[shared]], values[shared])
        storers[offsets[~shared]] = program

    def owner(self, address: Array) -> Buffer:
        """The buffer of an address that has been resolved."""
        return self.buffers[(int(address) >> _SLOT_BITS) - 1]

    def as_aligned(self, addresses: Array) -> np.ndarray:
        """Addresses with the low bits that a GPU's would have, where each storage starts at a round one."""
        starts = np.array([0, *(b.tensor.storage_offset() * b.tensor.element_size() for b in self.buffers), 0])
        return addresses + starts[np.clip(addresses >> _SLOT_BITS, 0, len(starts) - 1)]

    def resolve(
        self, kind: Kind, addresses: Array, pointer: Type, where: Location | None, update: Update | None = None
    ) -> tuple[Array, Array]:
        """The array and the indices that a flat, non-empty array of addresses refers to."""
        slot = int(addresses[0]) >> _SLOT_BITS
        if not 1 <= slot <= len(self.buffers):
            raise SimulationError(f"{kind} through a pointer that comes from none of the launch's tensors")
        buffer = self.buffers[slot - 1]
        data = buffer.viewed_as(pointer)
        offsets = (addresses - ((slot << _SLOT_BITS) + _MIDDLE)) >> (buffer.dtype.itemsize.bit_length() - 1)
        if (offset := buffer.first_stray(offsets)) is not None:
            if 1 <= slot + ((offset * buffer.dtype.itemsize + _MIDDLE) >> _SLOT_BITS) != slot:
                raise Unsupported(f"the simulator cannot run one {kind} whose pointers come from several tensors")
            error = OutOfBounds(
                f"{kind} out of bounds: offset {offset} is not an element of {buffer.name}, "
                f"which has shape {tuple(buffer.tensor.shape)} and strides {buffer.tensor.stride()}"
            )
            error.buffer, error.offset = buffer.name, offset
            raise error
        for observer in self.observers:
            observer(self.program, kind, buffer, offsets, where, update)
        return data, offsets
