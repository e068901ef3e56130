"""Hopper's asynchronous operations. Each takes effect at once here, but no role knows of it until the right wait."""

from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import triton.language as tl

from .memory import Descriptor, Shared
from .ordering import Barrier, Fault, Program, Role, Task, Team, current
from .values import Tensor


def allocate_shared_memory(dtype: tl.dtype, shape: Sequence[int], layout: None) -> Shared:
    program = current().program
    if program.has_forked and program.barriers:  # the compiler may hand out the memory of the roles that have ended
        raise Fault("shared memory is used again while barriers in it are still valid")
    program.has_forked = False
    buffer = Shared.allocate(dtype, shape)
    program.memories.append(buffer.memory)
    return buffer


def _require_quiet(program: Program) -> None:
    for memory in program.memories:
        memory.require_idle()
    for number, barrier in program.named_barriers.items():
        if barrier.missing != barrier.count:
            raise Fault(f"when the roles end, barrier {number} still holds an arrival")


def warp_specialize(tasks: Sequence[Task], worker_num_warps: Sequence[int], worker_num_regs: Sequence[int]) -> None:
    parent = current()
    parent.meet()
    roles = [
        Role(parent.program, f"role {i} ({function.__name__})", warps, parent.known)
        for i, ((function, _), warps) in enumerate(zip(tasks, [parent.warps, *worker_num_warps], strict=True))
    ]
    Team(roles).run(tasks)
    for role in roles:
        parent.known |= role.known | role.shares
    _require_quiet(parent.program)
    parent.program.has_forked = True
    parent.program.launch.counts["forks"] += 1


def _barrier(buffer: Shared) -> Barrier:
    if not (barrier := current().program.barriers.get(buffer.array.ctypes.data)):
        raise Fault(f"{current().name} uses a barrier that is not initialised")
    return barrier


def _init(buffer: Shared, count: int) -> None:
    current().program.barriers[buffer.array.ctypes.data] = Barrier(count)


def _invalidate(buffer: Shared) -> None:
    _barrier(buffer)
    del current().program.barriers[buffer.array.ctypes.data]


def _expect(buffer: Shared, size: int) -> None:
    _barrier(buffer).bytes += size
    _barrier(buffer).arrive(current())


mbarrier = SimpleNamespace(
    MBarrierLayout=lambda: None,
    init=_init,
    invalidate=_invalidate,
    expect=_expect,
    arrive=lambda buffer: _barrier(buffer).arrive(current()),
    wait=lambda buffer, phase: _barrier(buffer).watch(current(), int(phase)),
)


def named_barrier(number: int, wait: bool) -> None:
    role = current()
    barrier = role.program.named_barriers[number]
    parity = barrier.phase % 2
    barrier.arrive(role, 32 * role.warps)
    if wait:
        barrier.wait(role, parity)
        role.program.launch.counts["turns"] += 1


class Copy(NamedTuple):
    """The two events of a copy to global memory."""

    left: int
    landed: int


def async_load(X: Descriptor, at: Sequence[int], barrier: Shared, buffer: Shared) -> None:
    role, (inside, part) = current(), X.block(at, buffer)
    event = role.event()
    buffer.memory.access(buffer.array, "write", event)
    buffer.array[...] = 0
    part[...] = inside
    _barrier(barrier).deliver(role, event, buffer.array.nbytes)


def async_store(X: Descriptor, at: Sequence[int], buffer: Shared, kind: str = "write") -> None:
    role, (inside, part) = current(), X.block(at, buffer)
    role.copies.append(copy := Copy(role.event(), role.event()))
    buffer.memory.access(buffer.array, "read", copy.left)
    X.memory.access(inside, kind, copy.landed)
    inside[...] = inside + part if kind == "add" else part


def _store_wait(in_flight: int) -> None:
    for copy in current().copies[: -in_flight or None]:
        current().witness(copy.left)


def wait_for_landing() -> None:
    while current().copies:
        current().witness(sum(current().copies.pop()))


def async_atomic_add(X: Descriptor, at: Sequence[int], buffer: Shared) -> None:
    async_store(X, at, buffer, "add")


tma = SimpleNamespace(
    async_load=async_load, async_store=async_store, async_atomic_add=async_atomic_add, store_wait=_store_wait
)
reinterpret = Shared.reinterpret


def thread_barrier() -> None:
    current().meet()


def fence_async_shared() -> None:
    current().fence()


class Product:
    """An accumulator that the tensor cores hold. It can feed another product, or be named in a wait."""

    def __init__(self, array: np.ndarray, event: int) -> None:
        self.array, self.event = array, event


def warpgroup_mma(
    a: Tensor | Shared, b: Shared, acc: Tensor | Product, *, use_acc: bool = True, is_async: bool = False
) -> Any:
    role = current()
    assert role.warps == 4 and a.dtype == b.dtype
    event = role.event()
    for operand in (a, b):
        if isinstance(operand, Shared):
            operand.memory.access(operand.array, "read", event)
    result = a.array.astype(np.float32) @ b.array.astype(np.float32)
    role.products.append(product := Product(acc.array + result if use_acc else result, event))
    role.program.launch.counts["products"] += 1
    return product if is_async else warpgroup_mma_wait(0, [product])


def warpgroup_mma_wait(num_outstanding: int, deps: Sequence[Tensor | Product]) -> Any:
    role = current()
    while len(role.products) > num_outstanding:
        role.witness(role.products.pop(0).event)
    if any(x is product for x in deps for product in role.products):
        raise Fault(f"{role.name} takes the result of a product that may still be running")
    results = [Tensor(x.array) for x in deps]
    return results[0] if len(results) == 1 else results
