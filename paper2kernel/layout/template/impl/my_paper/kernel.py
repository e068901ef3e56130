"""The Triton kernel and its launcher."""

import torch
import triton
import triton.language as tl


@triton.jit
def mean_kernel(X: tl.tensor, Mean: tl.tensor, N: tl.tensor, BLOCK: tl.constexpr) -> None:
    """One program for each row (my_paper.kernel)."""
    row = tl.program_id(0).to(tl.int64)
    mu = 0.0
    for start in range(0, N, BLOCK):
        i = start + tl.arange(0, BLOCK)
        x = tl.load(X + row * N + i, mask=i < N, other=0.0).to(tl.float32)  # [BLOCK]
        seen = tl.minimum(start + BLOCK, N)
        mu += tl.sum(tl.where(i < N, x - mu, 0.0), axis=0) / seen
    tl.store(Mean + row, mu)


def row_means(x: torch.Tensor, block: int = 1024) -> torch.Tensor:
    """The mean of each row of a matrix, in fp32."""
    rows, N = x.shape
    means = x.new_empty(rows, dtype=torch.float32)
    mean_kernel[(rows,)](x.contiguous(), means, N, BLOCK=block)
    return means
