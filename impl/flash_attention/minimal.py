"""FlashAttention, forward and backward, in one file that needs only torch and Triton.

    O = attention(Q, K, V, causal=True)     # each of shape (batch, heads, N, d)

The loops are FlashAttention-2's (arXiv 2307.08691). In a kernel, a capital is a matrix in HBM, its small letter is a
tile of it on the chip, and a T marks a transposed tile. i numbers queries and j keys. LSE is each row's logsumexp.
"""

from typing import Any

import torch
import triton
import triton.language as tl


@triton.jit
def forward_kernel(
    Q: tl.tensor, K: tl.tensor, V: tl.tensor, O: tl.tensor, LSE: tl.tensor,
    tau: tl.tensor, N: tl.tensor, d: tl.constexpr, Br: tl.constexpr, Bc: tl.constexpr, CAUSAL: tl.constexpr,
) -> None:  # fmt: skip
    """O and the logsumexp, for Br queries of one head."""
    top = tl.program_id(1) * N  # the heads lie one below the other, and this one starts at row `top`
    i = tl.program_id(0) * Br + tl.arange(0, Br)
    features = tl.arange(0, d)
    at_i = (top + i[:, None]) * d + features[None, :]  # [Br, d]
    q = tl.load(Q + at_i, mask=i[:, None] < N, other=0.0)

    m = tl.full([Br], float("-inf"), tl.float32)
    l = tl.zeros([Br], tl.float32)
    o = tl.zeros([Br, d], tl.float32)
    for start in range(0, N, Bc):
        j = start + tl.arange(0, Bc)
        at_j = (top + j[:, None]) * d + features[None, :]  # [Bc, d]
        k = tl.load(K + at_j, mask=j[:, None] < N, other=0.0)
        v = tl.load(V + at_j, mask=j[:, None] < N, other=0.0)

        s = tau * tl.dot(q, k.T, input_precision="ieee")  # [Br, Bc]
        visible = j[None, :] < N
        if CAUSAL:
            visible = visible & (j[None, :] <= i[:, None])
        s = tl.where(visible, s, float("-inf"))

        m_new = tl.maximum(m, tl.max(s, axis=1))  # finite, as every query sees key 0
        p = tl.exp(s - m_new[:, None])  # [Br, Bc]
        rescale = tl.exp(m - m_new)
        l = rescale * l + tl.sum(p, axis=1)
        o = rescale[:, None] * o + tl.dot(p.to(v.dtype), v, input_precision="ieee")
        m = m_new

    tl.store(O + at_i, o / l[:, None], mask=i[:, None] < N)
    tl.store(LSE + top + i, m + tl.log(l), mask=i < N)


@triton.jit
def dq_kernel(
    Q: tl.tensor, K: tl.tensor, V: tl.tensor, O: tl.tensor, LSE: tl.tensor,
    dO: tl.tensor, D: tl.tensor, dQ: tl.tensor,
    tau: tl.tensor, N: tl.tensor, d: tl.constexpr, Br: tl.constexpr, Bc: tl.constexpr, CAUSAL: tl.constexpr,
) -> None:  # fmt: skip
    """D and dQ, for Br queries of one head."""
    top = tl.program_id(1) * N
    i = tl.program_id(0) * Br + tl.arange(0, Br)
    features = tl.arange(0, d)
    at_i = (top + i[:, None]) * d + features[None, :]  # [Br, d]
    q = tl.load(Q + at_i, mask=i[:, None] < N, other=0.0)
    o = tl.load(O + at_i, mask=i[:, None] < N, other=0.0)
    do = tl.load(dO + at_i, mask=i[:, None] < N, other=0.0)
    lse = tl.load(LSE + top + i, mask=i < N, other=0.0)

    D_i = tl.sum(do.to(tl.float32) * o.to(tl.float32), axis=1)  # [Br]
    tl.store(D + top + i, D_i, mask=i < N)

    dq = tl.zeros([Br, d], tl.float32)
    for start in range(0, N, Bc):
        j = start + tl.arange(0, Bc)
        at_j = (top + j[:, None]) * d + features[None, :]  # [Bc, d]
        k = tl.load(K + at_j, mask=j[:, None] < N, other=0.0)
        v = tl.load(V + at_j, mask=j[:, None] < N, other=0.0)

        s = tau * tl.dot(q, k.T, input_precision="ieee")  # [Br, Bc]
        visible = j[None, :] < N
        if CAUSAL:
            visible = visible & (j[None, :] <= i[:, None])
        s = tl.where(visible, s, float("-inf"))

        p = tl.exp(s - lse[:, None])
        dp = tl.dot(do, v.T, input_precision="ieee")
        ds = p * (dp - D_i[:, None])
        dq += tl.dot(ds.to(k.dtype), k, input_precision="ieee")

    tl.store(dQ + at_i, tau * dq, mask=i[:, None] < N)


@triton.jit
def dkdv_kernel(
    Q: tl.tensor, K: tl.tensor, V: tl.tensor, LSE: tl.tensor,
    dO: tl.tensor, D: tl.tensor, dK: tl.tensor, dV: tl.tensor,
    tau: tl.tensor, N: tl.tensor, d: tl.constexpr, Br: tl.constexpr, Bc: tl.constexpr, CAUSAL: tl.constexpr,
) -> None:  # fmt: skip
    """dK and dV, for Bc keys of one head."""
    top = tl.program_id(1) * N
    j = tl.program_id(0) * Bc + tl.arange(0, Bc)
    features = tl.arange(0, d)
    at_j = (top + j[:, None]) * d + features[None, :]  # [Bc, d]
    k = tl.load(K + at_j, mask=j[:, None] < N, other=0.0)
    v = tl.load(V + at_j, mask=j[:, None] < N, other=0.0)

    dk = tl.zeros([Bc, d], tl.float32)
    dv = tl.zeros([Bc, d], tl.float32)
    for start in range(0, N, Br):
        i = start + tl.arange(0, Br)
        at_i = (top + i[:, None]) * d + features[None, :]  # [Br, d]
        q = tl.load(Q + at_i, mask=i[:, None] < N, other=0.0)
        do = tl.load(dO + at_i, mask=i[:, None] < N, other=0.0)  # so a query past the end adds nothing
        lse = tl.load(LSE + top + i, mask=i < N, other=0.0)
        D_i = tl.load(D + top + i, mask=i < N, other=0.0)

        sT = tau * tl.dot(k, q.T, input_precision="ieee")  # [Bc, Br]: a row for each key
        visibleT = j[:, None] < N
        if CAUSAL:
            visibleT = visibleT & (j[:, None] <= i[None, :])
        sT = tl.where(visibleT, sT, float("-inf"))

        pT = tl.exp(sT - lse[None, :])
        dv += tl.dot(pT.to(do.dtype), do, input_precision="ieee")
        dpT = tl.dot(v, do.T, input_precision="ieee")
        dsT = pT * (dpT - D_i[None, :])
        dk += tl.dot(dsT.to(q.dtype), q, input_precision="ieee")

    tl.store(dK + at_j, tau * dk, mask=j[:, None] < N)
    tl.store(dV + at_j, dv, mask=j[:, None] < N)


def forward(
    Q: torch.Tensor, K: torch.Tensor, V: torch.Tensor, tau: float, causal: bool, Br: int, Bc: int
) -> tuple[torch.Tensor, torch.Tensor]:
    """O and the logsumexp, from contiguous tensors of shape (batch, heads, N, d)."""
    batch, heads, N, d = Q.shape
    O = torch.empty_like(Q)
    LSE = Q.new_empty((batch, heads, N), dtype=torch.float32)
    forward_kernel[triton.cdiv(N, Br), batch * heads](Q, K, V, O, LSE, tau, N, d, Br, Bc, causal)
    return O, LSE


def backward(
    Q: torch.Tensor, K: torch.Tensor, V: torch.Tensor, O: torch.Tensor, LSE: torch.Tensor, dO: torch.Tensor,
    tau: float, causal: bool, Br: int, Bc: int,
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:  # fmt: skip
    """dQ, dK and dV, from what `forward` took and returned, and a contiguous dO."""
    batch, heads, N, d = Q.shape
    D = torch.empty_like(LSE)
    dQ, dK, dV = torch.empty_like(Q), torch.empty_like(K), torch.empty_like(V)
    settings = tau, N, d, Br, Bc, causal
    # By default the chip holds tiles for 3 rounds. At d = 128, some GPUs have room for only 2.
    dq_kernel[triton.cdiv(N, Br), batch * heads](Q, K, V, O, LSE, dO, D, dQ, *settings, num_stages=2)
    dkdv_kernel[triton.cdiv(N, Bc), batch * heads](Q, K, V, LSE, dO, D, dK, dV, *settings, num_stages=2)
    return dQ, dK, dV


class Attention(torch.autograd.Function):
    """Tells PyTorch's autograd that `backward` gives the gradients of `forward`."""

    @staticmethod
    def forward(ctx: Any, Q: torch.Tensor, K: torch.Tensor, V: torch.Tensor, causal: bool) -> torch.Tensor:
        tau = Q.shape[3] ** -0.5
        Br = Bc = 32 if Q.dtype == torch.float32 else 64  # float32 takes twice the room on the chip
        O, LSE = forward(Q, K, V, tau, causal, Br, Bc)
        ctx.save_for_backward(Q, K, V, O, LSE)
        ctx.settings = tau, causal, Br, Bc
        return O

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, dO: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        Q, K, V, O, LSE = ctx.saved_tensors
        dQ, dK, dV = backward(Q, K, V, O, LSE, dO.contiguous(), *ctx.settings)
        return dQ, dK, dV, None  # `causal` has no gradient


def attention(Q: torch.Tensor, K: torch.Tensor, V: torch.Tensor, causal: bool = False) -> torch.Tensor:
    """softmax(Q Kᵀ / √d) V for each head. With `causal`, query i sees only the keys j ≤ i."""
    if not (Q.ndim == 4 and Q.shape == K.shape == V.shape):
        raise ValueError(f"Q, K and V must have one shape, (batch, heads, N, d), not {Q.shape}, {K.shape}, {V.shape}")
    if not (Q.dtype == K.dtype == V.dtype and Q.dtype in (torch.float16, torch.bfloat16, torch.float32)):
        raise TypeError(f"Q, K and V must be all float16, bfloat16 or float32, not {Q.dtype}, {K.dtype}, {V.dtype}")
    if not Q.device == K.device == V.device or (Q.is_cuda and Q.get_device() != torch.cuda.current_device()):
        raise ValueError(f"Q, K and V must all be on the current GPU, not on {Q.device}, {K.device}, {V.device}")
    batch, heads, _, d = Q.shape
    if d not in (16, 32, 64, 128):
        raise ValueError(f"d must be 16, 32, 64 or 128, not {d}")
    if batch * heads >= 2**16:  # the limit of a grid's second axis
        raise ValueError(f"batch × heads must be below 65,536, not {batch * heads:,}")
    if not 0 < Q.numel() < 2**31:  # the kernels' offsets are 32-bit integers
        raise ValueError(f"Q must have at least one element and fewer than 2³¹, not {Q.numel():,}")
    return Attention.apply(Q.contiguous(), K.contiguous(), V.contiguous(), bool(causal))
