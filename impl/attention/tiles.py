"""Tile sizes. They come from a table, not an autotuner, so the first call costs one compilation and equals the rest."""

import math
from typing import Any, Literal, NamedTuple

import torch

from ..hardware import hardware
from .options import Options

Pass = Literal["forward", "dq", "dkdv", "decoding"]


class Tiles(NamedTuple):
    """Rows of a query tile and of a key tile (powers of two), and how the GPU runs one program."""

    Br: int
    Bc: int
    warps: int = 4
    stages: int = 2  # tiles in flight from HBM to shared memory


# The fastest of sweeps on an H100 and an H200, for 16-bit inputs, by (pass, padded width, causal).
HOPPER: dict[tuple[Pass, int, bool], Tiles] = {
    ("forward", 64, False): Tiles(64, 128, 4, 3),
    ("forward", 64, True): Tiles(128, 64, 4, 3),
    ("forward", 128, False): Tiles(128, 128, 8, 3),
    ("forward", 128, True): Tiles(64, 64, 4, 3),
    ("dq", 64, False): Tiles(64, 64, 4, 3),
    ("dq", 64, True): Tiles(128, 64, 4, 3),
    ("dq", 128, False): Tiles(128, 64, 8, 3),
    ("dq", 128, True): Tiles(128, 64, 8, 3),
    ("dkdv", 64, False): Tiles(64, 64, 4, 3),
    ("dkdv", 64, True): Tiles(32, 64, 4, 3),
    ("dkdv", 128, False): Tiles(32, 128, 8, 3),
    ("dkdv", 128, True): Tiles(32, 64, 4, 3),
    **{("decoding", width, causal): Tiles(32, 64, 4, 3) for width in (64, 128) for causal in (False, True)},
    **{(which, 256, causal): Tiles(128, 32, 8, 3) for which in ("forward", "dq") for causal in (False, True)},
}
HOPPER_FP32: dict[tuple[Pass, int], Tiles] = {
    ("forward", 64): Tiles(64, 64, 4, 2),
    ("dq", 64): Tiles(64, 64, 4, 2),
    ("dkdv", 64): Tiles(64, 128, 8, 1),
    ("forward", 128): Tiles(128, 64, 8, 1),
    ("dq", 128): Tiles(128, 32, 8, 1),
    ("dkdv", 128): Tiles(32, 64, 4, 1),
}


def padded(width: int) -> int:
    """Tiles have a power of two of columns, and a matrix product needs at least 16."""
    return max(16, 1 << (width - 1).bit_length())


def choose_tiles(which: Pass, q: torch.Tensor, v: torch.Tensor, options: Options, *, tuned: bool = True) -> Tiles:
    """Tiles that fit the device's shared memory. The `tuned` ones were timed with the portable kernels."""
    card, width = hardware(q.device), padded(max(q.shape[3], v.shape[3]))
    plain = options.mask is None and options.seed is None
    if tuned and card.capability == 90 and plain:
        kind, causal = (which, max(width, 64)), options.causal is not None or options.window is not None
        if tiles := HOPPER.get((*kind, causal)) if q.element_size() == 2 else HOPPER_FP32.get(kind):
            return tiles
    side = 64 if q.element_size() == 2 else 32  # an fp32 factor takes the registers of three
    # A backward program holds two tiles and two stages of two more, and a forward one less; the seventh is slack.
    while side > 16 and 7 * side * width * q.element_size() > card.shared_memory:
        side //= 2
    room = 7 * side * width * q.element_size() <= card.shared_memory
    stages = 2 if room and (card.capability or options.mask is None) else 1  # AMD's pipeliner fails on a mask
    return Tiles(side, side, warps=4 if side * width <= 64 * 128 else 8, stages=stages)


def launch_options(tiles: Tiles, q: torch.Tensor, v: torch.Tensor, options: Options) -> dict[str, Any]:
    """The compile-time arguments that every attention kernel takes. No tile straddles two blocks of a block mask."""
    Br, Bc = tiles.Br, tiles.Bc
    if options.block_mask is not None:
        Br, Bc = math.gcd(Br, options.block_size[0]), math.gcd(Bc, options.block_size[1])
    widths = padded(q.shape[3]), padded(v.shape[3])
    if hardware(q.device).capability == 90:
        # Hopper lays out a tile with a side under 64 differently in shared memory. Where two layouts take turns at one
        # address, the assembler in Triton 3.6 (ptxas 12.8) can compute a wrong address for the tensor cores. So widths
        # are padded to 64, and small blocks get tiles that are too small for those instructions.
        widths = max(widths[0], 64), max(widths[1], 64)
        if options.block_mask is not None and min(Br, Bc) < 64:
            Br, Bc = min(Br, 32), min(Bc, 32)
    sizes = {"Br": Br, "Bc": Bc, "WIDTH": widths[0], "VALUE_WIDTH": widths[1]}
    return sizes | {"num_warps": tiles.warps, "num_stages": tiles.stages}
