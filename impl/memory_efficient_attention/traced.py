"""A launch for `paper2kernel trace`."""

import torch

from ..attention.options import Options
from ..attention.tiles import Tiles
from .chunked import forward


def chunked(n: int = 256, d: int = 64, query_chunk_size: int = 256, key_chunk_size: int = 128) -> None:
    """A summary for each chunk of keys, and then their merge."""
    if min(n, d, query_chunk_size, key_chunk_size) < 1:
        raise ValueError("every size must be positive")
    x = torch.zeros(1, 1, n, d, dtype=torch.float16)
    forward(x, x, x, Options(1.0), Tiles(64, 64), query_chunk_size=query_chunk_size, key_chunk_size=key_chunk_size)
