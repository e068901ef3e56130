"""Launches for `paper2kernel trace`, and for the tests that count their traffic. Each is one head in fp16."""

import torch

from ..attention.options import Options, Result
from ..attention.tiles import Tiles
from . import backward as backward_pass
from . import forward as forward_pass
from . import printed


def _setting(N: int, d: int, Br: int, Bc: int, causal: bool = False) -> tuple[torch.Tensor, Options, Tiles]:
    """Traffic does not depend on the values, so one matrix of zeros serves as every input."""
    if min(N, d, Br, Bc) < 1 or Br.bit_count() > 1 or Bc.bit_count() > 1:
        raise ValueError("every size must be positive, and Br and Bc powers of two")
    return torch.zeros(1, 1, N, d, dtype=torch.float16), Options(1.0, "top_left" if causal else None), Tiles(Br, Bc)


def algorithm_1(N: int = 256, d: int = 64, Br: int = 32, Bc: int = 64) -> None:
    """As printed: K and V are read once, and Q and O once for each block of keys."""
    x, options, tiles = _setting(N, d, Br, Bc)
    printed.algorithm_1(x, x, x, options, tiles)


def block_sparse(N: int = 256, d: int = 64, Br: int = 32, Bc: int = 64, period: int = 2) -> None:
    """Algorithm 5, keeping the blocks (i, j) for which the period divides i + j."""
    x, options, tiles = _setting(N, d, Br, Bc)
    if period < 1:
        raise ValueError("period must be positive")
    kept = (torch.arange(-(-N // Br))[:, None] + torch.arange(-(-N // Bc))) % period == 0
    printed.algorithm_1(x, x, x, options._replace(block_mask=kept[None, None], block_size=(Br, Bc)), tiles)


def forward(N: int = 256, d: int = 64, Br: int = 64, Bc: int = 32, causal: bool = False) -> None:
    """The portable kernel: Q is read once, and K and V once for each block of queries."""
    x, options, tiles = _setting(N, d, Br, Bc, causal)
    forward_pass.forward(x, x, x, options, tiles)


def backward(N: int = 256, d: int = 64, Br: int = 64, Bc: int = 32, causal: bool = False) -> None:
    """Its backward pass: one kernel for dQ, and one for dK and dV."""
    x, options, tiles = _setting(N, d, Br, Bc, causal)
    backward_pass.backward(x, x, x, x, Result(x, torch.zeros(1, 1, N)), options, tiles)
