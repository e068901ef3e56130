"""The gated delta rule, in numpy, for one head. The symbols are linear attention's, and each token has a β."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..linear_attention import reference as linear
from ..linear_attention.reference import Array, chunks, decay_gradient, decays


class Gradients(NamedTuple):
    """The loss's gradient with respect to each input."""

    dQ: Array
    dK: Array
    dV: Array
    dlog_alpha: Array
    dbeta: Array
    dS: Array


def steps(Q: Array, K: Array, V: Array, log_alpha: Array, beta: Array, S: Array) -> Iterator[tuple[Array, Array]]:
    """Each token's output, and the state that it leaves."""
    for q, k, v, alpha, beta_t in zip(Q, K, V, np.exp(log_alpha), beta, strict=True):
        S = alpha * S
        S = S + beta_t * k[:, None] * (v - k @ S)  # move what is stored under k towards v
        yield q @ S, S


def recurrent(Q: Array, K: Array, V: Array, log_alpha: Array, beta: Array, S: Array) -> tuple[Array, Array]:
    """A token at a time."""
    outputs, states = zip(*steps(Q, K, V, log_alpha, beta, S), strict=True)
    return np.stack(outputs), states[-1]


def wy(K: Array, beta: Array) -> Array:
    """W, for which the tokens' factors I − β kᵀk, the last leftmost, multiply to I − KᵀW (gated_delta_rule.wy)."""
    W = np.zeros_like(K)
    for r, k in enumerate(K):
        W[r] = beta[r] * (k - (K[:r] @ k) @ W[:r])
    return W


def strict(A: Array) -> Array:
    """What lies below the diagonal."""
    return np.where(np.tri(len(A), k=-1, dtype=bool), A, 0)


def inverse_by_substitution(A: Array) -> Array:
    """X = (I + A)⁻¹ for a strictly lower triangular A, a row at a time, from X = I − A X."""
    first, *others = np.eye(len(A))
    rows = [first]
    for r, unit in enumerate(others, start=1):
        rows.append(unit - A[r, :r] @ np.stack(rows))
    return np.stack(rows)


def inverse_by_doubling(A: Array) -> Array:
    """The same, as the kernel finds it: from diagonal blocks of 1 to blocks of 2, 4, … (gated_delta_rule.inverse)."""
    (i, j), X, size = np.indices(A.shape), np.eye(len(A), dtype=A.dtype), 1
    while size < len(A):
        corners = np.where((i // size) ^ (j // size) == 1, A, 0)
        X, size = X - X @ corners @ X, 2 * size
    return X


def inverse_by_squaring(A: Array) -> Array:
    """The same as (I − A)(I + A²)(I + A⁴)⋯. It is right over the reals, and ruined by rounding when keys repeat."""
    X, power = np.eye(len(A), dtype=A.dtype), -A
    for _ in range((len(A) - 1).bit_length()):
        X, power = X + X @ power, power @ power
    return X


def corrected_values(K: Array, V: Array, log_alpha: Array, beta: Array, S: Array) -> tuple[Array, Array, Array]:
    """D, whose rows are what the tokens write; and X and R, of which it is made (gated_delta_rule.triangular_solve)."""
    gamma, _, Gamma = decays(log_alpha)
    X = inverse_by_substitution(strict(beta[:, None] * Gamma * (K @ K.T)))
    R = V - gamma * K @ S
    return X @ (beta[:, None] * R), X, R


def quadratic(Q: Array, K: Array, V: Array, log_alpha: Array, beta: Array, S: Array) -> tuple[Array, Array]:
    """All tokens at once: linear attention, with D in place of V."""
    D, _, _ = corrected_values(K, V, log_alpha, beta, S)
    return linear.quadratic(Q, K, D, log_alpha, S)


def chunkwise(Q: Array, K: Array, V: Array, log_alpha: Array, beta: Array, S: Array, C: int) -> tuple[Array, Array]:
    """Quadratic within a chunk, and recurrent from one chunk to the next (gated_delta_rule.chunkwise)."""
    outputs = []
    for c in chunks(len(Q), C):
        O, S = quadratic(Q[c], K[c], V[c], log_alpha[c], beta[c], S)
        outputs.append(O)
    return np.concatenate(outputs), S


def quadratic_backward(
    Q: Array, K: Array, V: Array, log_alpha: Array, beta: Array, S: Array, dO: Array, dS: Array
) -> Gradients:
    """The gradients of `quadratic`: linear attention's, and then what dD passes on through the solve."""
    (gamma, _, Gamma), (D, X, R) = decays(log_alpha), corrected_values(K, V, log_alpha, beta, S)
    dQ, dK, dD, dlog_alpha, dS = linear.quadratic_backward(Q, K, D, log_alpha, S, dO, dS)
    Z = X.T @ dD
    dV = beta[:, None] * Z
    F = -strict(Z @ D.T) * Gamma
    betaF, dK_old = beta[:, None] * F, -gamma * dV @ S.T
    return Gradients(
        dQ=dQ,
        dK=dK + dK_old + (betaF + betaF.T) @ K,
        dV=dV,
        dlog_alpha=dlog_alpha + decay_gradient(betaF * (K @ K.T), (K * dK_old).sum(axis=1), np.zeros(len(K)), 0),
        dbeta=(Z * R).sum(axis=1) + (F * (K @ K.T)).sum(axis=1),
        dS=dS - (gamma * K).T @ dV,
    )


def chunkwise_backward(
    Q: Array, K: Array, V: Array, log_alpha: Array, beta: Array, S: Array, dO: Array, dS: Array, C: int
) -> Gradients:
    """One walk forward for the states, and one back for their gradients (gated_delta_rule.gradients)."""
    entering, parts = [], []
    for c in chunks(len(Q), C):
        entering.append((c, S))
        _, S = quadratic(Q[c], K[c], V[c], log_alpha[c], beta[c], S)
    for c, S in reversed(entering):
        *of_tokens, dS = quadratic_backward(Q[c], K[c], V[c], log_alpha[c], beta[c], S, dO[c], dS)
        parts.append(of_tokens)
    return Gradients._make([*map(np.concatenate, zip(*reversed(parts), strict=True)), dS])
