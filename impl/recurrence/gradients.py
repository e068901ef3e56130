"""The last kernel of the backward pass. Given each chunk's S, dS', D and Z, no chunk depends on another."""

import triton
import triton.language as tl
from torch import Tensor

from ..attention.matrices import Matrix, Strided, load_column, load_tile, matmul, store_column, store_tile
from ..launch import launch
from .chunks import Chunks, decay_mask, first_slot, vector
from .layout import Inputs, Sizes, by_head, columns_from, fixed, grid, key_rows, locate, sizes_of, state_at, value_rows
from .tiles import Plan, launch_options


@triton.jit
def block(X: Matrix, row: tl.tensor, column: tl.tensor, ROWS: tl.constexpr, COLUMNS: tl.constexpr) -> tl.tensor:
    return load_tile(columns_from(X, column), row, ROWS, COLUMNS)


@triton.jit
def gradients_kernel(
    Q: Strided,
    K: Strided,
    V: Strided,
    LogDecay: Strided,
    dO: Strided,
    D: Strided,
    Z: Strided,
    dQ: Strided,
    dK: Strided,
    dV: Strided,
    dLogDecay: Strided,
    dBeta: Strided,
    States: Strided,
    dStates: Strided,
    chunks: Chunks,
    sizes: Sizes,
    scale: tl.tensor,
    KEY_WIDTH: tl.constexpr,
    VALUE_WIDTH: tl.constexpr,
    C: tl.constexpr,
    BK: tl.constexpr,
    BV: tl.constexpr,
) -> None:
    """One program for each chunk of each head.

    The loops over the values have one stage. Their tiles go into running products, and into plain sums too. If such a
    tile is fetched ahead on Hopper, Triton refills its buffer while a product still reads it (`early_refills`).
    """
    b, h, n = locate(sizes, tl.cdiv(sizes.T, C))
    slot, start, tokens = first_slot(sizes, b, h, n, C), n * C, n * C + tl.arange(0, C)
    i, j = tl.arange(0, C)[:, None], tl.arange(0, C)[None, :]
    Qs, Ks = key_rows(Q, sizes, b, h), key_rows(K, sizes, b, h)
    dOs, Ds, Zs = value_rows(dO, sizes, b, h), value_rows(D, sizes, b, h), value_rows(Z, sizes, b, h)
    dtype: tl.constexpr = K.data.dtype.element_ty
    log_alpha = load_column(value_rows(LogDecay, sizes, b, h), tokens).to(tl.float32)
    if dBeta is not None:
        beta, dbeta = tl.load(vector(chunks.beta, slot, C)), tl.zeros([C], tl.float32)

    # Four products of pairs of tokens, a few channels at a time.
    QK, KK = tl.zeros([C, C], tl.float32), tl.zeros([C, C], tl.float32)
    for a in range(0, KEY_WIDTH, BK):
        q, k = block(Qs, start, a, C, BK), block(Ks, start, a, C, BK)
        QK, KK = matmul(q, k.T, QK), matmul(k, k.T, KK)
    dOD, ZD = tl.zeros([C, C], tl.float32), tl.zeros([C, C], tl.float32)
    do, d, z = block(dOs, start, 0, C, BV), block(Ds, start, 0, C, BV), block(Zs, start, 0, C, BV)
    for c in tl.range(0, VALUE_WIDTH, BV, num_stages=1):
        if VALUE_WIDTH > BV:  # otherwise those three tiles are all there is, and they stay on the chip
            do, d, z = block(dOs, start, c, C, BV), block(Ds, start, c, C, BV), block(Zs, start, c, C, BV)
        if dBeta is not None:
            dbeta += tl.sum(z.to(tl.float32) * block(value_rows(V, sizes, b, h), start, c, C, BV), axis=1)
            store_tile(columns_from(value_rows(dV, sizes, b, h), c), start, beta[:, None] * z)
        dOD, ZD = matmul(do, d.T, dOD), matmul(z, d.T, ZD)

    # Paths within the chunk. H[i, j] is the gradient of log Γ[i, j].
    Gamma = decay_mask(log_alpha)
    E = scale * dOD * Gamma
    H, E = E * QK, E.to(dtype)
    if dBeta is not None:
        F = tl.where(i > j, -ZD * Gamma, 0.0)
        G = (beta[:, None] * F).to(dtype)
        G += G.T
        H += beta[:, None] * (F * KK)
        dbeta += tl.sum(F * KK, axis=1)
    # α[t] is a factor of Γ[i, j] where j < t ≤ i. Summing just those terms leaves nothing to cancel.
    dlog_alpha = tl.sum(tl.where(j < i, matmul(tl.where(j >= i, 1.0, 0.0), H.to(dtype)), 0.0), axis=1)

    # Paths through the states, BK channels of the keys at a time.
    gamma, rho = tl.load(vector(chunks.gamma, slot, C))[:, None], tl.load(vector(chunks.rho, slot, C))[:, None]
    ST, dST = state_at(States, b, h, n, V.width), state_at(dStates, b, h, n, V.width)
    dlog_gamma, dlog_rho, overlap = tl.zeros([C], tl.float32), tl.zeros([C], tl.float32), 0.0
    for a in tl.range(0, KEY_WIDTH, BK, disable_licm=True):  # values hoisted out of the loop would crowd the registers
        q, k = block(Qs, start, a, C, BK), block(Ks, start, a, C, BK)
        dq, dk, zS = tl.zeros([C, BK], tl.float32), tl.zeros([C, BK], tl.float32), tl.zeros([C, BK], tl.float32)
        for c in tl.range(0, VALUE_WIDTH, BV, num_stages=1):
            if VALUE_WIDTH > BV:
                do, d, z = block(dOs, start, c, C, BV), block(Ds, start, c, C, BV), block(Zs, start, c, C, BV)
            sT, dsT = block(ST, c, a, BV, BK), block(dST, c, a, BV, BK)
            overlap += tl.sum(sT.to(tl.float32) * dsT)
            dq, dk, zS = matmul(do, sT, dq), matmul(d, dsT, dk), matmul(z, sT, zS)
        dq, dk, zS = scale * gamma * dq, rho * dk, gamma * zS
        dlog_gamma += tl.sum(q * dq, axis=1)
        store_tile(columns_from(value_rows(dQ, sizes, b, h), a), start, matmul(E, k, dq).to(dtype))
        dlog_rho += tl.sum(k * dk, axis=1)
        if dBeta is not None:
            erased = tl.sum(k * zS, axis=1)  # the state's share of rowsum(Z ⊙ R), where R = V − γ K S
            dbeta -= erased
            dlog_gamma -= beta * erased
            dk = matmul(G, k, dk - beta[:, None] * zS)
        store_tile(columns_from(value_rows(dK, sizes, b, h), a), start, matmul(E.T, q, dk).to(dtype))

    # α[t] is also a factor of γ from t on, of ρ before t, and of γ_C.
    dlog_alpha += tl.sum(tl.where(i >= j, dlog_gamma[:, None], dlog_rho[:, None]), axis=0)
    dlog_alpha += tl.load(chunks.gamma + slot + C - 1) * overlap
    store_column(value_rows(dLogDecay, sizes, b, h), tokens, dlog_alpha)
    if dBeta is not None:
        store_column(value_rows(dBeta, sizes, b, h), tokens, dbeta)


def gradients(
    x: Inputs, do: Tensor, S: Tensor, dS: Tensor, d: Tensor, z: Tensor, chunks: Chunks, plan: Plan
) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor | None]:
    """dQ and dK for each value head, dV, and the gradients of log α and β."""
    (B, T, heads, V), K = x.v.shape, x.k.shape[3]
    dq, dk, dlog_decay = (
        x.q.new_empty(B, T, heads, K),
        x.k.new_empty(B, T, heads, K),
        x.log_decay.new_empty(B, T, heads),
    )
    dv, dbeta = (None, None) if x.beta is None else (x.v.new_empty(x.v.shape), x.beta.new_empty(B, T, heads))
    tensors = *by_head(x.q, x.k, x.v, x.log_decay, do, d, z, dq, dk, dv, dlog_decay, dbeta), fixed(S), fixed(dS)
    arguments = *tensors, chunks, sizes_of(x), x.scale, K, V
    options = launch_options(plan, plan.gradients, x)
    launch(gradients_kernel, grid(x, triton.cdiv(T, plan.C)), *arguments, **options)
    return dq, dk, z if dv is None else dv, dlog_decay, dbeta
