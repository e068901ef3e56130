"""The smallest Triton kernel."""

import torch
import triton
import triton.language as tl


@triton.jit
def add_kernel(X: tl.tensor, Y: tl.tensor, Z: tl.tensor, N: tl.tensor, BLOCK: tl.constexpr) -> None:
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)  # [BLOCK]: this program's indices
    inside = i < N
    x = tl.load(X + i, mask=inside)
    y = tl.load(Y + i, mask=inside)
    tl.store(Z + i, x + y, mask=inside)


def add(x: torch.Tensor, y: torch.Tensor, block: int = 1024) -> torch.Tensor:
    """x + y, for vectors of one length whose entries lie side by side in memory."""
    z = torch.empty_like(x)
    programs = triton.cdiv(len(x), block)  # rounds up
    add_kernel[(programs,)](x, y, z, len(x), BLOCK=block)
    return z
