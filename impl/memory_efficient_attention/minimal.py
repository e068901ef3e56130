"""Chunked self-attention and its gradients, in one file that needs only torch and Triton. Copy it; call `attention`.

A head has n queries q, keys k and values v, of d features each, and s holds their scores. The summary of chunk t is its
largest score m, its sum of weights w and its weighted values u. A capital letter is an address in HBM.
"""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor


@triton.jit
def summarize_kernel(
    Q: tl.tensor,  # [heads, n, d], like K and V
    K: tl.tensor,
    V: tl.tensor,
    M: tl.tensor,  # [heads, chunks, query_chunk], like W
    W: tl.tensor,
    U: tl.tensor,  # [heads, chunks, query_chunk, d]
    n: tl.tensor,
    scale: tl.tensor,
    first_query: tl.tensor,
    query_chunk: tl.tensor,
    key_chunk: tl.tensor,
    d: tl.constexpr,
    CAUSAL: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """The summary of one chunk of keys, for one tile of queries (memory_efficient_attention.stable_stream)."""
    tile, t, head = tl.program_id(0), tl.program_id(1), tl.program_id(2).to(tl.int64)
    Q, K, V = Q + head * n * d, K + head * n * d, V + head * n * d
    place = tile * BLOCK + tl.arange(0, BLOCK)  # of each query in its chunk
    i, f = first_query + place, tl.arange(0, d)
    q = tl.load(Q + i[:, None] * d + f, mask=i[:, None] < n, other=0.0)  # [BLOCK, d]

    m = tl.full([BLOCK], float("-inf"), tl.float32)
    w = tl.zeros([BLOCK], tl.float32)
    u = tl.zeros([BLOCK, d], tl.float32)
    stop = tl.minimum((t + 1) * key_chunk, n)
    if CAUSAL:
        stop = tl.minimum(stop, first_query + (tile + 1) * BLOCK)
    for start in range(t * key_chunk, stop, BLOCK):
        j = start + tl.arange(0, BLOCK)
        k = tl.load(K + j[:, None] * d + f, mask=j[:, None] < n, other=0.0)  # [BLOCK, d]
        v = tl.load(V + j[:, None] * d + f, mask=j[:, None] < n, other=0.0)
        visible = j[None, :] <= i[:, None] if CAUSAL else j[None, :] < n
        s = tl.where(visible, tl.dot(q, k.T) * scale, float("-inf"))  # [queries, keys]
        m_new = tl.maximum(m, tl.max(s, axis=1))  # finite: every query sees the tile's first key
        weights = tl.exp(s - m_new[:, None])
        rescale = tl.exp(m - m_new)
        w = w * rescale + tl.sum(weights, axis=1)
        u = u * rescale[:, None] + tl.dot(weights.to(v.dtype), v)
        m = m_new

    slot = (head * tl.cdiv(n, key_chunk) + t) * query_chunk + place
    tl.store(M + slot, m)
    tl.store(W + slot, w)
    tl.store(U + slot[:, None] * d + f, u)


@triton.jit
def merge_kernel(
    M: tl.tensor,
    W: tl.tensor,
    U: tl.tensor,
    O: tl.tensor,  # [heads, n, d]
    M_all: tl.tensor,  # [heads, n], like W_all
    W_all: tl.tensor,
    n: tl.tensor,
    first_query: tl.tensor,
    query_chunk: tl.tensor,
    key_chunk: tl.tensor,
    d: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """The output of one tile of queries, from all their summaries (memory_efficient_attention.chunked)."""
    tile, head = tl.program_id(0), tl.program_id(1).to(tl.int64)
    place = tile * BLOCK + tl.arange(0, BLOCK)
    i, f, chunks = first_query + place, tl.arange(0, d), tl.cdiv(n, key_chunk)

    m_all = tl.full([BLOCK], float("-inf"), tl.float32)
    for t in range(chunks):
        slot = (head * chunks + t) * query_chunk + place
        m_all = tl.maximum(m_all, tl.load(M + slot))

    w_all = tl.zeros([BLOCK], tl.float32)
    u_all = tl.zeros([BLOCK, d], tl.float32)
    for t in range(chunks):
        slot = (head * chunks + t) * query_chunk + place
        rescale = tl.exp(tl.load(M + slot) - m_all)
        w_all += rescale * tl.load(W + slot)
        u_all += rescale[:, None] * tl.load(U + slot[:, None] * d + f)

    row = head * n + i
    tl.store(O + row[:, None] * d + f, u_all / w_all[:, None], mask=i[:, None] < n)
    tl.store(M_all + row, m_all, mask=i < n)
    tl.store(W_all + row, w_all, mask=i < n)


@triton.jit
def backward_kernel(
    Q: tl.tensor,
    K: tl.tensor,
    V: tl.tensor,
    DO: tl.tensor,
    M_all: tl.tensor,
    W_all: tl.tensor,
    Mean: tl.tensor,  # [heads, n]: the mean of each query's dp, weighted by its p
    DQ: tl.tensor,  # float32, and 0 at the start
    DK: tl.tensor,
    DV: tl.tensor,
    n: tl.tensor,
    scale: tl.tensor,
    d: tl.constexpr,
    CAUSAL: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """All that one tile of keys adds to the gradients, from recomputed scores (memory_efficient_attention.backward)."""
    tile, head = tl.program_id(0), tl.program_id(1).to(tl.int64)
    j, f = tile * BLOCK + tl.arange(0, BLOCK), tl.arange(0, d)
    of_keys = (head * n + j[:, None]) * d + f
    k = tl.load(K + of_keys, mask=j[:, None] < n, other=0.0)  # [BLOCK, d]
    v = tl.load(V + of_keys, mask=j[:, None] < n, other=0.0)

    dk = tl.zeros([BLOCK, d], tl.float32)
    dv = tl.zeros([BLOCK, d], tl.float32)
    for start in range(tile * BLOCK if CAUSAL else 0, n, BLOCK):
        i = start + tl.arange(0, BLOCK)
        row = head * n + i
        q = tl.load(Q + row[:, None] * d + f, mask=i[:, None] < n, other=0.0)  # [BLOCK, d]
        do = tl.load(DO + row[:, None] * d + f, mask=i[:, None] < n, other=0.0)
        m_all = tl.load(M_all + row, mask=i < n, other=0.0)
        w_all = tl.load(W_all + row, mask=i < n, other=1.0)
        mean = tl.load(Mean + row, mask=i < n, other=0.0)

        visible = j[None, :] <= i[:, None] if CAUSAL else j[None, :] < n
        s = tl.where(visible, tl.dot(q, k.T) * scale, float("-inf"))  # [queries, keys], like p, dp and ds
        p = tl.exp(s - m_all[:, None]) / w_all[:, None]
        dv += tl.dot(p.to(do.dtype).T, do)
        dp = tl.dot(do, v.T)
        ds = (p * (dp - mean[:, None])).to(q.dtype)
        dk += tl.dot(ds.T, q)
        tl.atomic_add(DQ + row[:, None] * d + f, tl.dot(ds, k) * scale, mask=i[:, None] < n, sem="relaxed")

    tl.store(DK + of_keys, dk * scale, mask=j[:, None] < n)
    tl.store(DV + of_keys, dv, mask=j[:, None] < n)


def forward(
    q: Tensor, k: Tensor, v: Tensor, causal: bool, block: int = 64, query_chunk: int = 1024, key_chunk: int = 4096
) -> tuple[Tensor, Tensor, Tensor]:
    """The output, and each query's m_all and w_all. The inputs are contiguous, of shape (heads, n, d)."""
    if query_chunk % block or key_chunk % block:
        raise ValueError(f"chunks must hold whole tiles of {block}, not {query_chunk} queries and {key_chunk} keys")
    heads, n, d = q.shape
    chunks = triton.cdiv(n, key_chunk)
    query_chunk = min(query_chunk, triton.cdiv(n, block) * block)
    m, w = (q.new_empty(heads, chunks, query_chunk, dtype=torch.float32) for _ in range(2))
    u = q.new_empty(heads, chunks, query_chunk, d, dtype=torch.float32)
    m_all, w_all = (q.new_empty(heads, n, dtype=torch.float32) for _ in range(2))
    o = torch.empty_like(q)

    for first_query in range(0, n, query_chunk):
        tiles = triton.cdiv(min(query_chunk, n - first_query), block)
        chunking = first_query, query_chunk, key_chunk
        summarize_kernel[tiles, chunks, heads](q, k, v, m, w, u, n, d**-0.5, *chunking, d, causal, block)
        merge_kernel[tiles, heads](m, w, u, o, m_all, w_all, n, *chunking, d, block)
    return o, m_all, w_all


def backward(
    do: Tensor, q: Tensor, k: Tensor, v: Tensor, o: Tensor, m_all: Tensor, w_all: Tensor, causal: bool, block: int = 64
) -> tuple[Tensor, Tensor, Tensor]:
    """dq, dk and dv, from the inputs of `forward` and what it returned."""
    heads, n, d = q.shape
    do = do.contiguous()
    mean = (do.float() * o.float()).sum(-1)
    dq, dk, dv = torch.zeros_like(q, dtype=torch.float32), torch.empty_like(k), torch.empty_like(v)
    tiles = triton.cdiv(n, block)
    backward_kernel[tiles, heads](q, k, v, do, m_all, w_all, mean, dq, dk, dv, n, d**-0.5, d, causal, block)
    return dq.to(q.dtype), dk, dv


class Attention(torch.autograd.Function):
    """Tells PyTorch which backward pass belongs to the forward pass."""

    @staticmethod
    def forward(ctx: Any, q: Tensor, k: Tensor, v: Tensor, causal: bool) -> Tensor:
        o, m_all, w_all = forward(q, k, v, causal)
        ctx.save_for_backward(q, k, v, o, m_all, w_all)
        ctx.causal = causal
        return o

    @staticmethod
    def backward(ctx: Any, do: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        if torch.is_grad_enabled():
            raise NotImplementedError("this attention has no second derivative, so create_graph must be False")
        q, k, v, o, m_all, w_all = ctx.saved_tensors
        return *backward(do, q, k, v, o, m_all, w_all, ctx.causal), None


def attention(q: Tensor, k: Tensor, v: Tensor, causal: bool = False) -> Tensor:
    """softmax(q kᵀ / √d) v for tensors of one shape, (..., n, d). If `causal`, query i sees the keys up to i."""
    if not (q.shape == k.shape == v.shape and q.ndim >= 2 and q.shape[-1] in (64, 128)):
        shapes = [tuple(x.shape) for x in (q, k, v)]
        raise ValueError(f"q, k and v must have one shape, (..., n, d) with d = 64 or 128, not {shapes}")
    if not (q.dtype == k.dtype == v.dtype and q.dtype in (torch.float16, torch.bfloat16)):
        raise TypeError(f"q, k and v must be all float16 or all bfloat16, not {q.dtype}, {k.dtype} and {v.dtype}")
    if not q.device == k.device == v.device:
        raise ValueError(f"q, k and v must be on one device, not on {q.device}, {k.device} and {v.device}")
    heads, (n, d) = q.shape[:-2].numel(), q.shape[-2:]
    if not (0 < heads < 2**16 and 0 < n <= 2**23):  # the limits of a grid's later axes, and of 32-bit offsets
        raise ValueError(f"there must be 1 to 65,535 heads in all, of 1 to 2**23 tokens, not {heads} of {n}")
    with torch.cuda.device(q.get_device()):  # Triton launches on the current GPU
        return Attention.apply(*(x.reshape(heads, n, d).contiguous() for x in (q, k, v)), bool(causal)).view(q.shape)
