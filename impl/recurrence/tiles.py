"""Tile sizes of the chunkwise kernels. As attention's do, they come from a table."""

from typing import Any, NamedTuple

import torch

from ..attention.tiles import padded
from ..hardware import hardware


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
    states: Tiles
    state_gradients: Tiles
    gradients: Tiles
    least_width: int = 16  # keys are padded to this many channels


# For 16-bit keys of up to 128 channels. No side of a tile is under 64: see `launch_options` in attention/tiles.py.
HOPPER = Plan(
    C=64,
    prepare=Tiles(None, None, 4, 1, 128),
    outputs=Tiles(None, 64, 4, 3),
    states=Tiles(None, 64, 4, 3),
    state_gradients=Tiles(None, 32, 4, 3),
    gradients=Tiles(128, 64, 8, 2),
    least_width=64,
)


def uniform(C: int, side: int, stages: int = 1, least_width: int = 1) -> Plan:
    """Chunks of C tokens, and `side` channels at a time wherever a kernel has the choice."""
    walk = Tiles(None, side, 4, stages)
    return Plan(C, Tiles(None, None), walk, walk, walk, Tiles(side, side), least_width)


def choose_plan(k: torch.Tensor) -> Plan:
    """A plan for these keys that fits the device's shared memory."""
    card, row = hardware(k.device), padded(k.shape[3]) * k.element_size()  # in bytes
    if card.capability == 90 and k.element_size() == 2 and row <= 256:
        return HOPPER
    side = 32 if row <= 512 else 16
    return uniform(side, side, stages=2 if card.shared_memory >= 96 * 1024 else 1, least_width=16)


def gradient_tiles(plan: Plan, K: int, V: int, delta_rule: bool) -> Tiles:
    """Several stages only for the call on which they were seen to give the same gradients every time.

    With 4 warps and several stages, Triton 3.6 gave gradients on Hopper that differed from run to run.
    """
    return plan.gradients if plan.gradients.stages == 1 or (K, V, delta_rule) == (128, 128, True) else Tiles(64, 64)


def launch_options(plan: Plan, tiles: Tiles, k: torch.Tensor) -> dict[str, Any]:
    """A kernel's compile-time arguments."""
    whole = max(plan.least_width, 1 << (k.shape[3] - 1).bit_length())
    sizes = {"C": plan.C, "BK": min(tiles.BK or whole, whole)} | ({"BV": tiles.BV} if tiles.BV else {})
    limits = {"maxnreg": tiles.registers} if tiles.registers else {}
    return sizes | limits | {"num_warps": tiles.warps, "num_stages": tiles.stages}
