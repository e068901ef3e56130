"""Attention with a sliding window, a soft cap and a sink, tile by tile in numpy, for one head.

A window is a mask like any other. No cap is `C=None`, and no sink is one of -inf.
"""

from collections.abc import Iterator

import numpy as np

from ..online_softmax.reference import finite_shift
from .reference import Array, Gradients, State, blocks, divide_rows


def window_mask(N_q: int, N: int, left: float, right: float, diagonal: int = 0) -> Array:
    """True for the keys from `left` before to `right` after each query's own place. Infinity lifts a limit."""
    i, j = np.ogrid[:N_q, :N]
    return (i + diagonal - left <= j) & (j <= i + diagonal + right)


def capped(S: Array, C: float | None) -> tuple[Array, Array]:
    """The scores after the cap, and its slope at each."""
    if C is None:
        return S, np.ones_like(S)
    T = np.tanh(S / C)
    return C * T, 1 - T**2


def variant_steps(
    Q: Array, K: Array, V: Array, Br: int, Bc: int, tau: float, mask: Array, C: float | None, sigma: float
) -> Iterator[State]:
    """The state after each block of keys. O is not yet divided by l."""
    m, l, O = np.full(len(Q), sigma), np.ones(len(Q)), np.zeros((len(Q), V.shape[1]))  # the sink is a first key
    for j in blocks(len(K), Bc):
        for i in blocks(len(Q), Br):
            if not mask[i, j].any():
                continue
            S, _ = capped(tau * Q[i] @ K[j].T, C)
            S = np.where(mask[i, j], S, -np.inf)  # after the cap, which would turn -inf into -C
            m_new = np.maximum(m[i], S.max(axis=1))
            P_tilde = np.exp(S - finite_shift(m_new)[:, None])
            rescale = np.exp(m[i] - finite_shift(m_new))
            l[i] = rescale * l[i] + P_tilde.sum(axis=1)
            O[i] = rescale[:, None] * O[i] + P_tilde @ V[j]
            m[i] = m_new
        yield State(m.copy(), l.copy(), O.copy())


def variant_forward(
    Q: Array, K: Array, V: Array, Br: int, Bc: int, tau: float, mask: Array, C: float | None, sigma: float
) -> tuple[Array, Array]:
    """The output O, and the logsumexp L, which includes the sink."""
    *_, (m, l, O) = variant_steps(Q, K, V, Br, Bc, tau, mask, C, sigma)
    return divide_rows(O, l), m + np.log(np.where(l == 0, 1, l))


def variant_backward(
    Q: Array, K: Array, V: Array, dO: Array, O: Array, L: Array,
    Br: int, Bc: int, tau: float, mask: Array, C: float | None, sigma: float,
) -> tuple[Gradients, float]:  # fmt: skip
    """The gradients of Q, K and V, and that of the sink."""
    dQ, dK, dV = np.zeros_like(Q), np.zeros_like(K), np.zeros_like(V)
    D, L = (dO * O).sum(axis=1), finite_shift(L)
    for j in blocks(len(K), Bc):
        for i in blocks(len(Q), Br):
            if not mask[i, j].any():
                continue
            S, slope = capped(tau * Q[i] @ K[j].T, C)
            P = np.exp(np.where(mask[i, j], S, -np.inf) - L[i, None])
            dV[j] += P.T @ dO[i]
            dS = P * (dO[i] @ V[j].T - D[i, None]) * slope
            dQ[i] += tau * dS @ K[j]
            dK[j] += tau * dS.T @ Q[i]
    return Gradients(dQ, dK, dV), float(-np.exp(sigma - L) @ D)
