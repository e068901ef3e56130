"""Launches for `paper2kernel trace`, and for the tests that count their traffic."""

import torch

from . import forward, printed, topk
from .plans import Plan, power_of_two


def _logits(rows: int, V: int, block: int) -> torch.Tensor:
    if min(rows, V, block) < 1 or block != power_of_two(block):
        raise ValueError("every size must be positive, and block a power of two")
    return torch.randn(rows, V, generator=torch.Generator().manual_seed(0))


def safe(rows: int = 2, V: int = 1000, block: int = 128) -> None:
    """Algorithm 2: three loads and a store for each element."""
    printed.safe_softmax(_logits(rows, V, block), block)


def online(rows: int = 2, V: int = 1000, block: int = 128) -> None:
    """Algorithm 3: two loads and a store."""
    printed.online_softmax(_logits(rows, V, block), block)


def fused_topk(rows: int = 2, V: int = 1000, block: int = 128, K: int = 5) -> None:
    """Algorithm 4: one load, and 2K stores for each row."""
    if not 1 <= K <= V:
        raise ValueError("K must be from 1 to V")
    topk.softmax_topk(_logits(rows, V, block), K, Plan("online", block))


def on_chip(rows: int = 2, V: int = 1000) -> None:
    """A row that fits on chip: one load and a store."""
    forward.softmax(_logits(rows, V, 1), plan=Plan("on_chip", power_of_two(V)))


def split(rows: int = 1, V: int = 1000, block: int = 128, blocks_per_part: int = 2) -> None:
    """One row shared between programs, whose states are merged."""
    if blocks_per_part < 1:
        raise ValueError("blocks_per_part must be positive")
    forward.softmax(_logits(rows, V, block), plan=Plan("split", block, part=block * blocks_per_part))
