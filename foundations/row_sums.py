"""A kernel with a loop and a reduction."""

import torch
import triton
import triton.language as tl


@triton.jit
def row_sum_kernel(X: tl.tensor, Y: tl.tensor, N: tl.tensor, BLOCK: tl.constexpr) -> None:
    row = tl.program_id(0)
    total = 0.0
    for start in range(0, N, BLOCK):
        j = start + tl.arange(0, BLOCK)  # [BLOCK]: the next columns
        x = tl.load(X + row * N + j, mask=j < N, other=0.0)
        total += tl.sum(x, axis=0)
    tl.store(Y + row, total)


def row_sums(x: torch.Tensor, block: int = 1024) -> torch.Tensor:
    """x.sum(dim=1), for a float32 matrix that is stored row after row."""
    rows, N = x.shape
    y = x.new_empty(rows)
    row_sum_kernel[(rows,)](x, y, N, BLOCK=block)
    return y
