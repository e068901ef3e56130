"""Tile sizes of the chunkwise kernels. As attention's do, they come from a table."""

from typing import Any, NamedTuple

import triton

from ..attention.tiles import padded
from ..hardware import hardware
from .layout import Inputs


class Tiles(NamedTuple):
    """The channels of keys and of values that a kernel takes at a time, and how the GPU runs one program."""

    BK: int | None  # None for a kernel that needs whole keys
    BV: int | None  # None for one that reads no values
    warps: int = 4
    stages: int = 1  # tiles in flight from HBM to shared memory
    registers: int | None = None  # the most for each thread; with fewer, more programs share a multiprocessor


class Plan(NamedTuple):
    """The length of a chunk, a power of two, and each kernel's tiles."""

    C: int
    prepare: Tiles
    outputs: Tiles
    walks: Tiles
    gradients: Tiles
    least_width: int = 16  # keys and values are padded to this many channels


# For 16-bit keys of up to 128 channels. No side of a tile is under 64: see `launch_options` in attention/tiles.py.
HOPPER = Plan(
    C=64,
    prepare=Tiles(None, None, 4, 1, 128),
    outputs=Tiles(None, 64, 4, 3),
    walks=Tiles(None, 64, 4, 3),
    gradients=Tiles(64, 128, 4, 2),
    least_width=64,
)
# Fewer programs read each chunk's keys, which pays once there are enough of them to fill the GPU.
HOPPER_MANY_HEADS = HOPPER._replace(outputs=Tiles(None, 128, 8, 3))


def uniform(C: int, side: int, stages: int = 1, least_width: int = 1) -> Plan:
    """Chunks of C tokens, and `side` channels at a time wherever a kernel has the choice."""
    walk = Tiles(None, side, 4, stages)
    return Plan(C, Tiles(None, None), walk, walk, Tiles(side, side), least_width)


def choose_plan(x: Inputs) -> Plan:
    """A plan for this call that fits the device's shared memory."""
    card, (B, _, heads, V), K = hardware(x.k.device), x.v.shape, x.k.shape[3]
    if card.capability == 90 and x.k.element_size() == 2 and K <= 128:
        return HOPPER_MANY_HEADS if V > 64 and 2 * B * heads > card.multiprocessors else HOPPER
    side = 32 if padded(K) * x.k.element_size() <= 512 else 16
    return uniform(side, side, stages=2 if card.shared_memory >= 96 * 1024 else 1, least_width=16)


def launch_options(plan: Plan, tiles: Tiles, x: Inputs) -> dict[str, Any]:
    """A kernel's compile-time arguments."""
    K, V = (max(plan.least_width, triton.next_power_of_2(t.shape[3])) for t in (x.k, x.v))
    sizes = {"C": plan.C, "BK": min(tiles.BK or K, K)} | ({"BV": min(tiles.BV, V)} if tiles.BV else {})
    limits = {"maxnreg": tiles.registers} if tiles.registers else {}
    return sizes | limits | {"num_warps": tiles.warps, "num_stages": tiles.stages}
