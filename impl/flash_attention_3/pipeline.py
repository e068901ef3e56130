"""What lets the warps of one program work at different paces: rings of buffers, bulk copies (TMA), and turns."""

from typing import NamedTuple, TypeAlias

from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia.hopper import fence_async_shared, mbarrier, tma

from .releases import async_load, async_store, reinterpret, thread_barrier

Buffer: TypeAlias = gl.shared_memory_descriptor
Descriptor: TypeAlias = tma.tensor_descriptor  # a tensor in global memory, and the shape of the blocks to copy


class Ring(NamedTuple):
    """The barriers of a circular buffer. Item n lies in slot n % size, during lap n // size."""

    full: Buffer  # [size, 1]; a phase ends when the slot's writers have all finished
    free: Buffer  # [size, 1]; a phase ends when its readers have


@gluon.jit
def open_ring(SIZE: gl.constexpr, WRITERS: gl.constexpr, READERS: gl.constexpr) -> Ring:
    full = gl.allocate_shared_memory(gl.int64, [SIZE, 1], mbarrier.MBarrierLayout())
    free = gl.allocate_shared_memory(gl.int64, [SIZE, 1], mbarrier.MBarrierLayout())
    for slot in gl.static_range(SIZE):
        mbarrier.init(full.index(slot), count=WRITERS)
        mbarrier.init(free.index(slot), count=READERS)
    return Ring(full, free)


@gluon.jit
def close_ring(ring: Ring) -> None:
    SIZE: gl.constexpr = ring.full.shape[0]
    for slot in gl.static_range(SIZE):
        mbarrier.invalidate(ring.full.index(slot))
        mbarrier.invalidate(ring.free.index(slot))


@gluon.jit
def place(ring: Ring, n: gl.tensor) -> tuple[gl.tensor, gl.tensor]:
    """The slot of item n, and the parity of its lap."""
    n = gl.to_tensor(n).to(gl.uint32)  # unsigned division is cheaper
    return (n % ring.full.shape[0]).to(gl.int32), (n // ring.full.shape[0] & 1).to(gl.int32)


@gluon.jit
def reserve(ring: Ring, n: gl.tensor) -> gl.tensor:
    """Writer: wait until the previous lap's item has been read, and return the slot. The first lap does not wait."""
    slot, lap = place(ring, n)
    mbarrier.wait(ring.free.index(slot), lap ^ 1)
    return slot


@gluon.jit
def announce() -> None:
    """Make what this warp group stored in shared memory visible to all its warps, and to the asynchronous units."""
    fence_async_shared()  # the tensor cores do not see ordinary stores without it
    thread_barrier()


@gluon.jit
def publish(ring: Ring, slot: gl.tensor) -> None:
    """Writer: hand over what this warp group stored in the slot."""
    announce()
    mbarrier.arrive(ring.full.index(slot))


@gluon.jit
def receive(ring: Ring, n: gl.tensor) -> gl.tensor:
    """Reader: wait until item n is there, and return its slot."""
    slot, lap = place(ring, n)
    mbarrier.wait(ring.full.index(slot), lap)
    return slot


@gluon.jit
def release(ring: Ring, slot: gl.tensor) -> None:
    """Reader: this warp group has finished with the slot."""
    thread_barrier()  # one thread arrives for all four warps
    mbarrier.arrive(ring.free.index(slot))


@gluon.jit
def buffers_for(X: Descriptor, SIZE: gl.constexpr, WIDTH: gl.constexpr = None) -> Buffer:
    """Shared memory for SIZE blocks of X, or for such blocks widened to WIDTH."""
    return gl.allocate_shared_memory(X.dtype, stacked(SIZE, X.block_shape, WIDTH), X.layout)


@gluon.constexpr_function
def stacked(size: int, shape: list[int], width: int | None = None) -> list[int]:
    *rows, columns = shape
    return [size, *rows, width or columns]


@gluon.jit
def matrix(buffers: Buffer, slot: gl.tensor) -> Buffer:
    """The block [1, ..., rows, d] in a slot, as a matrix."""
    return buffers.index(slot).reshape([buffers.shape[-2], buffers.shape[-1]])


@gluon.jit
def fetch(
    X: Descriptor, at: gl.tuple, buffers: Buffer, ring: Ring, slot: gl.tensor, WIDTH: gl.constexpr = None
) -> None:
    """Writer: start to copy X[at] into a slot. The copy engine itself signals the ring when it is done.

    A buffer wider than X's blocks gets its first WIDTH columns, 64 at a time: that is how it lies in memory.
    """
    if X.block_shape[-1] == buffers.shape[-1]:
        mbarrier.expect(ring.full.index(slot), X.block_type.nbytes)
        async_load(X, at + (0,), ring.full.index(slot), buffers.index(slot))
    else:
        panels = reinterpret(buffers.index(slot), X.dtype, stacked(buffers.shape[-1] // 64, X.block_shape), X.layout)
        mbarrier.expect(ring.full.index(slot), WIDTH // 64 * X.block_type.nbytes)
        for panel in gl.static_range(WIDTH // 64):
            async_load(X, at + (64 * panel,), ring.full.index(slot), panels.index(panel))


@gluon.jit
def stage(buffer: Buffer, x: gl.tensor, IN_FLIGHT: gl.constexpr) -> None:
    """Put x where the copy engine can read it. The last IN_FLIGHT copies of this warp group used other buffers."""
    tma.store_wait(IN_FLIGHT)
    thread_barrier()
    buffer.store(x)
    announce()


@gluon.jit
def send(X: Descriptor, at: gl.tuple, buffer: Buffer, x: gl.tensor) -> None:
    """Start to write the matrix x to X[at], a buffer's width at a time. What lies past an end of X is dropped."""
    parts = (x.to(X.dtype),)
    if parts[0].shape[1] > buffer.shape[-1]:
        parts = halves(parts[0])
    if parts[0].shape[1] > buffer.shape[-1]:
        parts = halves(parts[0]) + halves(parts[1])  # type: ignore[misc]
    for part in gl.static_range(len(parts)):
        stage(buffer.reshape(parts[part].shape), parts[part], 0)
        async_store(X, at + (part * buffer.shape[-1],), buffer)


@gluon.jit
def halves(x: gl.tensor) -> tuple[gl.tensor, gl.tensor]:
    """The left and the right half of a product. No number moves."""
    return gl.split(x.reshape([x.shape[0], 2, x.shape[1] // 2]).permute((0, 2, 1)))


@gluon.jit
def instruction(PTX: gl.constexpr) -> None:
    gl.inline_asm_elementwise(PTX, "=r", [], gl.int32, is_pure=False, pack=1)


@gluon.jit
def finish_sending() -> None:
    """Wait until this warp group's copies have reached global memory, not merely left their buffers."""
    instruction("cp.async.bulk.wait_group 0;")


@gluon.jit
def await_turn(GROUP: gl.constexpr, PING_PONG: gl.constexpr) -> None:
    """Wait until the other warp group passes the turn. Triton's own barriers have numbers under 8."""
    if PING_PONG:
        instruction("bar.sync 9, 256;" if GROUP else "bar.sync 8, 256;")


@gluon.jit
def pass_turn(GROUP: gl.constexpr, PING_PONG: gl.constexpr) -> None:
    if PING_PONG:
        instruction("bar.arrive 8, 256;" if GROUP else "bar.arrive 9, 256;")


@gluon.jit
def open_turns(GROUP: gl.constexpr, PING_PONG: gl.constexpr) -> None:
    """Group 0 goes first."""
    pass_turn(GROUP, PING_PONG and GROUP == 1)


@gluon.jit
def close_turns(GROUP: gl.constexpr, PING_PONG: gl.constexpr) -> None:
    """Group 0 takes the turn that is left over, so that the barriers end as they began."""
    await_turn(GROUP, PING_PONG and GROUP == 0)
