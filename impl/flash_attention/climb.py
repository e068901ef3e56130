"""The forward kernel of `minimal.py`, with a switch for each step towards `forward.py`, so that each can be timed."""

import math
from typing import NamedTuple

import torch
import triton
import triton.language as tl

LOG2E = tl.constexpr(math.log2(math.e))


class Step(NamedTuple):
    """Which additions are switched on. With none, the kernel does what the minimal one does."""

    skip: bool = False  # leave out the tiles that a causal mask hides wholly
    interior: bool = False  # no masks in the tiles that are wholly visible
    base_2: bool = False
    Br: int = 64
    Bc: int = 64


STEPS = {
    "skipping": Step(skip=True),
    "interior": Step(skip=True, interior=True),
    "base 2": Step(skip=True, interior=True, base_2=True),
    "larger tiles": Step(skip=True, interior=True, base_2=True, Br=128),
}


@triton.jit
def sweep(
    m: tl.tensor, l: tl.tensor, o: tl.tensor, q: tl.tensor, K: tl.tensor, V: tl.tensor, i: tl.tensor,
    begin: tl.tensor, end: tl.tensor, scale: tl.tensor, N: tl.tensor,
    d: tl.constexpr, Bc: tl.constexpr, CAUSAL: tl.constexpr, EDGE: tl.constexpr, BASE_2: tl.constexpr,
) -> tuple[tl.tensor, tl.tensor, tl.tensor]:  # fmt: skip
    """The minimal kernel's loop, over one head's keys from `begin` up to `end`. Only EDGE tiles are masked."""
    for start in range(begin, end, Bc):
        j = start + tl.arange(0, Bc)
        at_j = j[:, None] * d + tl.arange(0, d)[None, :]
        if EDGE:
            k = tl.load(K + at_j, mask=j[:, None] < N, other=0.0)
            v = tl.load(V + at_j, mask=j[:, None] < N, other=0.0)
        else:
            k = tl.load(K + at_j)
            v = tl.load(V + at_j)

        s = scale * tl.dot(q, k.T, input_precision="ieee")
        if EDGE:
            visible = j[None, :] < N
            if CAUSAL:
                visible = visible & (j[None, :] <= i[:, None])
            s = tl.where(visible, s, float("-inf"))

        m_new = tl.maximum(m, tl.max(s, axis=1))
        if BASE_2:
            p, rescale = tl.exp2(s - m_new[:, None]), tl.exp2(m - m_new)
        else:
            p, rescale = tl.exp(s - m_new[:, None]), tl.exp(m - m_new)
        l = rescale * l + tl.sum(p, axis=1)
        o = rescale[:, None] * o + tl.dot(p.to(v.dtype), v, input_precision="ieee")
        m = m_new
    return m, l, o


@triton.jit
def climbing_kernel(
    Q: tl.tensor, K: tl.tensor, V: tl.tensor, O: tl.tensor, LSE: tl.tensor,
    tau: tl.tensor, N: tl.tensor, d: tl.constexpr, Br: tl.constexpr, Bc: tl.constexpr, CAUSAL: tl.constexpr,
    SKIP: tl.constexpr, INTERIOR: tl.constexpr, BASE_2: tl.constexpr,
) -> None:  # fmt: skip
    """O and the logsumexp, for Br queries of one head."""
    top = tl.program_id(1) * N
    first = tl.program_id(0) * Br  # the first of this program's queries
    i = first + tl.arange(0, Br)
    at_i = (top + i[:, None]) * d + tl.arange(0, d)[None, :]
    q = tl.load(Q + at_i, mask=i[:, None] < N, other=0.0)
    K, V = K + top * d, V + top * d
    m, l, o = tl.full([Br], float("-inf"), tl.float32), tl.zeros([Br], tl.float32), tl.zeros([Br, d], tl.float32)

    scale = tau * LOG2E if BASE_2 else tau  # flash_attention.base_2
    end = tl.minimum(first + Br, N) if SKIP and CAUSAL else N  # flash_attention.causal_blocks
    edge = 0  # the first key of the first tile that is masked
    if INTERIOR:
        edge = (first if CAUSAL else N) // Bc * Bc
        m, l, o = sweep(m, l, o, q, K, V, i, 0, edge, scale, N, d, Bc, CAUSAL, False, BASE_2)
    m, l, o = sweep(m, l, o, q, K, V, i, edge, end, scale, N, d, Bc, CAUSAL, True, BASE_2)

    tl.store(O + at_i, o / l[:, None], mask=i[:, None] < N)
    tl.store(LSE + top + i, (m / LOG2E if BASE_2 else m) + tl.log(l), mask=i < N)


def forward(
    Q: torch.Tensor, K: torch.Tensor, V: torch.Tensor, tau: float, causal: bool, step: Step
) -> tuple[torch.Tensor, torch.Tensor]:
    """O and the logsumexp, from contiguous tensors that `minimal.attention` would take."""
    batch, heads, N, d = Q.shape
    O = torch.empty_like(Q)
    LSE = Q.new_empty((batch, heads, N), dtype=torch.float32)
    climbing_kernel[triton.cdiv(N, step.Br), batch * heads](
        Q, K, V, O, LSE, tau, N, d, step.Br, step.Bc, causal, step.skip, step.interior, step.base_2
    )
    return O, LSE
