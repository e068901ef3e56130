"""Right while nothing decays.

This kernel takes one token through the gated delta rule, as decoding does. It should decay the state by α, move what
the result holds under k a share β towards v, and return the output o = q S with the new state. Each program has one
column of the state. Find the bug.
"""

import torch
import triton
import triton.language as tl


@triton.jit
def kernel(
    Q: tl.tensor,
    K: tl.tensor,
    V: tl.tensor,
    Old: tl.tensor,
    O: tl.tensor,
    New: tl.tensor,
    alpha: tl.tensor,
    beta: tl.tensor,
    d_k: tl.tensor,
    d_v: tl.tensor,
    BLOCK: tl.constexpr,
) -> None:
    f, c = tl.arange(0, BLOCK), tl.program_id(0)
    q = tl.load(Q + f, mask=f < d_k, other=0.0)
    k = tl.load(K + f, mask=f < d_k, other=0.0)
    S = tl.load(Old + f * d_v + c, mask=f < d_k, other=0.0)
    d = beta * (tl.load(V + c) - tl.sum(k * alpha * S, axis=0))
    S = alpha * S + k * d
    tl.store(O + c, tl.sum(q * S, axis=0))
    tl.store(New + f * d_v + c, S, mask=f < d_k)


def delta_step(
    q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, S: torch.Tensor, alpha: float, beta: float
) -> tuple[torch.Tensor, torch.Tensor]:
    d_k, d_v = S.shape
    o, new = torch.empty_like(v), torch.empty_like(S)
    kernel[(d_v,)](q, k, v, S, o, new, alpha, beta, d_k, d_v, BLOCK=triton.next_power_of_2(d_k))
    return o, new
