"""Loads, stores and atomics."""

from collections.abc import Callable

import numpy as np

from ..errors import Unsupported
from ..numbers.domain import Domain
from .atomics import ON_INTEGERS, Update
from .audit import Gap
from .integers import expand
from .ir import Array, Operation
from .memory import Memory


def _active(x: Array, mask: Array | None, shape: tuple[int, ...]) -> Array:
    """The lanes of `x` that the mask lets through, flat."""
    return expand(x, shape).ravel() if mask is None else expand(x, shape)[mask]


def _lanes(mask: Array | None, shape: tuple[int, ...]) -> Array | None:
    """The mask at full size, or None if it lets everything through."""
    return None if mask is None or mask.all() else expand(mask, shape)


def load(op: Operation, domain: Domain) -> Callable[..., Array]:
    """tt.load. A masked lane with no `other` is undefined, which for floats is NaN."""
    pointer = op.types[0]
    shape = pointer.shape
    reason = "a masked load with no `other`"
    undefined = domain.undefined(pointer.dtype, reason, op.location) if pointer.is_float else pointer.dtype.type(0)
    gap = Gap("masked", op.location, pointer.is_float)

    def no_other(memory: Memory) -> Array:
        if memory.audit is None or (values := memory.audit.fill(gap, shape)) is None:
            return undefined
        return domain.constant(values) if pointer.is_float else values.astype(pointer.dtype)

    def run(memory: Memory, addresses: Array, mask: Array | None = None, other: Array | None = None) -> Array:
        mask = _lanes(mask, shape)
        if other is None and mask is not None:
            other = no_other(memory)
        if memory.audit:
            addresses = memory.audit.hints.accessed(addresses, mask, shape, pointer.dtype.itemsize)
        active = _active(addresses, mask, shape)
        if not active.size:
            return expand(other, shape)
        data, offsets = memory.resolve("load", active, pointer, op.location)
        if mask is None:
            return data[offsets].reshape(shape)
        result = np.empty(shape, data.dtype)
        result[...] = other
        result[mask] = data[offsets]
        return result

    return run


def store(op: Operation, domain: Domain) -> Callable[..., None]:
    """tt.store."""
    pointer = op.types[0]

    def run(memory: Memory, addresses: Array, values: Array, mask: Array | None = None) -> None:
        mask = _lanes(mask, pointer.shape)
        if memory.audit:
            addresses = memory.audit.hints.accessed(addresses, mask, pointer.shape, pointer.dtype.itemsize)
        active = _active(addresses, mask, pointer.shape)
        if active.size:
            data, offsets = memory.resolve("store", active, pointer, op.location)
            memory.write(data, offsets, _active(values, mask, pointer.shape))

    return run


def atomic_rmw(op: Operation, domain: Domain) -> Callable[..., Array]:
    """tt.atomic_rmw: add, max, exchange and so on."""
    kind = op.text.partition(",")[0]
    updates = ON_INTEGERS | {"exch": lambda old, new: new, "fadd": domain.function("add", op.location)}
    if kind not in updates:
        raise Unsupported(f"the simulator does not know the atomic operation {kind}")
    run = _atomic(op, domain, kind, updates[kind])
    return lambda memory, addresses, values, mask=None: run(memory, addresses, mask, values)


def atomic_cas(op: Operation, domain: Domain) -> Callable[..., Array]:
    """tt.atomic_cas."""
    run = _atomic(op, domain, "cas", lambda old, expected, new: np.where(old == expected, new, old))
    return lambda memory, addresses, expected, new: run(memory, addresses, None, expected, new)


def _atomic(op: Operation, domain: Domain, name: str, update: Callable[..., Array]) -> Callable[..., Array]:
    pointer = op.types[0]
    shape = pointer.shape
    zero = domain.constant(pointer.dtype.type(0)) if pointer.is_float else pointer.dtype.type(0)

    def run(memory: Memory, addresses: Array, mask: Array | None, *operands: Array) -> Array:
        result = np.array(expand(zero, shape), order="C")
        mask = _lanes(mask, shape)
        active = _active(addresses, mask, shape)
        if not active.size:
            return result
        flat = [_active(x, mask, shape) for x in operands]
        data, offsets = memory.resolve("atomic", active, pointer, op.location, Update(name, flat[-1]))
        order = np.argsort(offsets, kind="stable")  # lanes with one address take turns
        turn = np.arange(len(order)) - np.searchsorted(offsets[order], offsets[order])
        old = data[offsets]
        for i in range(turn.max() + 1):
            lanes = order[turn == i]
            old[lanes] = data[offsets[lanes]]
            data[offsets[lanes]] = update(old[lanes], *(x[lanes] for x in flat))
        result[expand(np.True_, shape) if mask is None else mask] = old
        return result

    return run
