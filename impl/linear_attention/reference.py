"""Linear attention with Mamba-2's scalar decay, in numpy, for one head.

Q and K are T × K, V is T × V, the state S is K × V, and α holds a decay for each token. Every form returns the output
and the final state.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]


class Gradients(NamedTuple):
    """The loss's gradient with respect to each input."""

    dQ: Array
    dK: Array
    dV: Array
    dlog_alpha: Array
    dS: Array


def steps(Q: Array, K: Array, V: Array, log_alpha: Array, S: Array) -> Iterator[tuple[Array, Array]]:
    """Each token's output, and the state that it leaves."""
    for q, k, v, alpha in zip(Q, K, V, np.exp(log_alpha), strict=True):
        S = alpha * S + k[:, None] * v
        yield q @ S, S


def recurrent(Q: Array, K: Array, V: Array, log_alpha: Array, S: Array) -> tuple[Array, Array]:
    """A token at a time."""
    outputs, states = zip(*steps(Q, K, V, log_alpha, S), strict=True)
    return np.stack(outputs), states[-1]


def segments(T: int) -> NDArray[np.bool_]:
    """At [i, j, t], whether α[t] acts on what token j wrote before token i reads it."""
    i, j, t = np.indices((T, T, T), sparse=True)
    return (j < t) & (t <= i)


def decays(log_alpha: Array) -> tuple[Array, Array, Array]:
    """γ[i] = α[0] ⋯ α[i] and ρ[j] = α[j + 1] ⋯ α[-1], as columns; and Γ[i, j] = α[j + 1] ⋯ α[i], or 0 if j > i.

    Each entry has a sum of its own, so nothing is subtracted (linear_attention.segment_sums).
    """
    i, j = np.indices((len(log_alpha), len(log_alpha)))
    gamma = np.exp(np.where(j <= i, log_alpha, 0).sum(axis=1, keepdims=True))
    Gamma = np.where(j <= i, np.exp(np.where(segments(len(log_alpha)), log_alpha, 0).sum(axis=2)), 0)
    return gamma, Gamma[-1][:, None], Gamma


def quadratic(Q: Array, K: Array, V: Array, log_alpha: Array, S: Array) -> tuple[Array, Array]:
    """All tokens at once: attention with no softmax, under the mask Γ (linear_attention.duality)."""
    gamma, rho, Gamma = decays(log_alpha)
    return gamma * Q @ S + (Q @ K.T * Gamma) @ V, gamma[-1] * S + (rho * K).T @ V


def chunks(T: int, C: int) -> list[slice]:
    """C tokens each. The last may have fewer."""
    return [slice(start, start + C) for start in range(0, T, C)]


def chunkwise(Q: Array, K: Array, V: Array, log_alpha: Array, S: Array, C: int) -> tuple[Array, Array]:
    """Quadratic within a chunk, and recurrent from one chunk to the next (linear_attention.chunkwise)."""
    outputs = []
    for c in chunks(len(Q), C):
        O, S = quadratic(Q[c], K[c], V[c], log_alpha[c], S)
        outputs.append(O)
    return np.concatenate(outputs), S


def decay_gradient(H: Array, dlog_gamma: Array, dlog_rho: Array, dlog_gamma_C: float) -> Array:
    """d log α, from the gradients of log Γ, log γ, log ρ and log γ_C: the sum over those that α[t] is a factor of."""
    t, i = np.indices(H.shape)
    within = np.where(segments(len(H)), H[:, :, None], 0).sum(axis=(0, 1))
    return within + np.where(t <= i, dlog_gamma, dlog_rho).sum(axis=1) + dlog_gamma_C


def quadratic_backward(Q: Array, K: Array, V: Array, log_alpha: Array, S: Array, dO: Array, dS: Array) -> Gradients:
    """The gradients of `quadratic`, given those of its output and of its final state."""
    gamma, rho, Gamma = decays(log_alpha)
    E = dO @ V.T * Gamma
    dQ_state, dK_state = gamma * dO @ S.T, rho * V @ dS.T
    through_state = (Q * dQ_state).sum(axis=1), (K * dK_state).sum(axis=1), gamma[-1, 0] * (S * dS).sum()
    return Gradients(
        dQ=dQ_state + E @ K,
        dK=dK_state + E.T @ Q,
        dV=(Q @ K.T * Gamma).T @ dO + rho * K @ dS,
        dlog_alpha=decay_gradient(E * (Q @ K.T), *through_state),
        dS=gamma[-1] * dS + (gamma * Q).T @ dO,
    )


def chunkwise_backward(
    Q: Array, K: Array, V: Array, log_alpha: Array, S: Array, dO: Array, dS: Array, C: int
) -> Gradients:
    """One walk forward for the states, and one back for their gradients (linear_attention.gradients)."""
    entering, parts = [], []
    for c in chunks(len(Q), C):
        entering.append((c, S))
        _, S = quadratic(Q[c], K[c], V[c], log_alpha[c], S)
    for c, S in reversed(entering):
        *of_tokens, dS = quadratic_backward(Q[c], K[c], V[c], log_alpha[c], S, dO[c], dS)
        parts.append(of_tokens)
    return Gradients._make([*map(np.concatenate, zip(*reversed(parts), strict=True)), dS])
