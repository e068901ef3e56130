"""Loads, stores and atomics: what Triton asks of their arguments, and what they do when a program runs."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from paper2kernel.simulator import Access, Launch, Layout, Location, OutOfBounds, Unsupported
from paper2kernel.simulator.running.atomics import Update
from paper2kernel.simulator.running.integers import element_offsets

from .blocks import BOOL, Block, DType, cast, common_shape, name_of, spread
from .program import current

_SLOT_BITS = 48  # a pointer counts elements, and each tensor sits in the middle of 2^48 of them
_MIDDLE = 1 << (_SLOT_BITS - 1)
_ATOMICS = {"add": np.add, "max": np.fmax, "min": np.fmin}


class Memory:
    """The tensors of one launch, as the running program sees them."""

    def __init__(self, launch: Launch) -> None:
        self.launch, self.grid, self.program = launch, launch.grid, (0, 0, 0)
        self._tensors: list[tuple[Layout, np.ndarray, np.ndarray]] = []

    def add(self, name: str, array: np.ndarray) -> np.int64:
        """Place a tensor, and return the pointer to its first element."""
        strides = tuple(stride // array.itemsize for stride in array.strides)
        layout = Layout(name, array.shape, strides, array.itemsize, array.__array_interface__["data"][0])
        offsets = element_offsets(array.shape, strides)
        own = np.zeros(offsets.max(initial=-1) + 1, bool)  # a slice has gaps, which belong to someone else
        own[offsets] = True
        self._tensors.append((layout, as_strided(array, own.shape, (array.itemsize,)), own))
        self.launch.buffers.append(layout)
        return np.int64(((len(self._tensors) - 1) << _SLOT_BITS) + _MIDDLE)

    def _resolve(self, kind: Any, pointers: np.ndarray, where: Location, update: Update | None = None) -> Any:
        slot = int(pointers[0]) >> _SLOT_BITS
        layout, data, own = self._tensors[min(max(slot, 0), len(self._tensors) - 1)]
        offsets = pointers - ((slot << _SLOT_BITS) + _MIDDLE)
        if offsets.view(np.uint64).max() >= len(own) or not own[offsets].all():
            offset = next(offset for offset in offsets.tolist() if not (0 <= offset < len(own) and own[offset]))
            if abs(offset) > _MIDDLE:
                raise Unsupported(f"the simulator cannot run one {kind} whose pointers come from several tensors")
            error = OutOfBounds(
                f"{kind} out of bounds: offset {offset} is not an element of {layout.name}, "
                f"which has shape {layout.shape} and strides {layout.strides}"
            )
            error.buffer, error.offset, error.location = layout.name, offset, where
            raise error
        self.launch.accesses.append(Access(self.program, kind, layout, offsets, where, update))
        return data, offsets

    def load(self, where: Location, pointers: Any, mask: Any, other: Any) -> Any:
        result, active = np.array(other), pointers[mask]
        if active.size:
            data, offsets = self._resolve("load", active, where)
            result[mask] = data[offsets]
        return result[()]

    def store(self, where: Location, pointers: Any, mask: Any, values: Any) -> None:
        if (active := pointers[mask]).size:
            data, offsets = self._resolve("store", active, where)
            data[offsets] = values[mask]

    def atomic(self, where: Location, pointers: Any, mask: Any, values: Any, name: str) -> Any:
        old, operands = np.zeros_like(values), values[mask]
        if operands.size:
            data, offsets = self._resolve("atomic", pointers[mask], where, Update(name, operands))
            seen = np.empty_like(operands)
            for lane, offset in enumerate(offsets.tolist()):  # lanes with one address take turns
                seen[lane] = data[offset]
                data[offset] = _ATOMICS[name](seen[lane], operands[lane])
            old[mask] = seen
        return old[()]


def _element(function: str, pointer: Any) -> DType:
    if not (element := cast(pointer).dtype.element_ty):
        raise ValueError(f"Unsupported ptr type {cast(pointer)} in `tl.{function}`")
    return element


def _operands(function: str, pointer: Any, mask: Any, values: Any, role: str) -> tuple[str, DType, tuple[int, ...]]:
    """Pointers, mask and values at one shape, as arguments; then the element's type and that shape."""
    element = _element(function, pointer)
    mask, values = cast(True if mask is None else mask), cast(values, element)
    for name, block in ((role, values), ("Mask", mask)) if function == "store" else (("Mask", mask), (role, values)):
        if block.shape and not pointer.shape:
            raise ValueError(f"{name} argument cannot be block type if pointer argument is not a block")
    if mask.dtype != BOOL:
        raise TypeError(f"a `mask=` must be a comparison, such as `i < N`, and this one is {mask}")
    shape = common_shape(pointer, mask, values)
    if function != "load" and shape != pointer.shape:
        raise ValueError(f"Expected pointer argument to have shape {list(shape)} but got {list(pointer.shape)}")
    return ", ".join(spread(x, shape).variable for x in (pointer, mask, values)), element, shape


def load(
    pointer: Any,
    mask: Any = None,
    other: Any = None,
    *,
    cache_modifier: str = "",
    eviction_policy: str = "",
    volatile: bool = False,
) -> Block:
    if mask is None and other is not None:
        raise ValueError("`other` cannot be provided without `mask`")
    if other is None:  # it could be anything: as in the simulator, a float is NaN
        other = float("nan") if _element("load", pointer).is_floating() else 0
    operands, element, shape = _operands("load", pointer, mask, other, "Other")
    return Block(current().load(operands, volatile), element, shape)


def store(pointer: Any, value: Any, mask: Any = None, *, cache_modifier: str = "", eviction_policy: str = "") -> None:
    operands, _, _ = _operands("store", pointer, mask, value, "Value")
    current().do(f"memory.store({name_of(current().where)}, {operands})")


def _atomic(name: str) -> Callable[..., Block]:
    def atomic(pointer: Any, val: Any, mask: Any = None, sem: str | None = None, scope: str | None = None) -> Block:
        operands, element, shape = _operands(f"atomic_{name}", pointer, mask, val, "Value")
        for block in (cast(x) for x in (val, mask) if x is not None):
            if block.shape and len(block.shape) != len(shape):
                raise ValueError(f"Cannot broadcast, rank mismatch: {list(block.shape)}, {list(shape)}")
        old = current().variable()
        current().do(f"{old} = memory.atomic({name_of(current().where)}, {operands}, {name!r})")
        return Block(old, element, shape)

    return atomic


ACCESSES: dict[str, Callable[..., Any]] = {
    "load": load,
    "store": store,
    **{f"atomic_{name}": _atomic(name) for name in _ATOMICS},
}
