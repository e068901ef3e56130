"""The gated delta rule."""

from collections.abc import Callable

import numpy as np

from paper2kernel.exercise.catalogue import LONG, Exercise, Inputs, Kernel, Mistake, Numpy, Proof
from paper2kernel.exercise.verdict import Finding


def one_token(draw: Callable[..., np.ndarray], d_k: int, d_v: int, alpha: float = 0.5, beta: float = 0.75) -> Inputs:
    return {"q": draw(d_k), "k": draw(d_k), "v": draw(d_v), "S": draw(d_k, d_v), "alpha": alpha, "beta": beta}


def one_step(
    q: np.ndarray, k: np.ndarray, v: np.ndarray, S: np.ndarray, alpha: float, beta: float
) -> tuple[np.ndarray, np.ndarray]:
    S = alpha * S + np.outer(k, beta * (v - alpha * k @ S))
    return q @ S, S


def one_chunk(draw: Callable[..., np.ndarray], C: int, d_k: int, d_v: int, repeated: bool = False) -> Inputs:
    """Keys are shorter than 1, and β is at most 1, so the state stays bounded."""
    K = np.tile(draw(d_k), (C, 1)) if repeated else draw(C, d_k)
    K = K / (1 + np.linalg.norm(K, axis=1, keepdims=True))
    return {"K": K, "V": draw(C, d_v), "beta": 1 / (1 + abs(draw(C))), "S": draw(d_k, d_v)}


def written(K: np.ndarray, V: np.ndarray, beta: np.ndarray, S: np.ndarray) -> np.ndarray:
    """What each token writes, by the recurrence."""
    D = np.empty_like(V)
    for t, k in enumerate(K):
        D[t] = beta[t] * (V[t] - k @ S)
        S = S + np.outer(k, D[t])
    return D


EXERCISES = [
    Exercise(
        "overwritten_value",
        Proof(),
        hints=[
            "Put in the definitions, `by=[after, old]`. Then `v[c] - old[c]` can leave the sum, and `length` remains.",
            "The hypothesis rewrites only a sum that is written as `length` is. So first take a step to "
            "`old[c] + length * (v[c] - old[c])`, and then conclude with `by=Eq(length, 1)`.",
        ],
        mistakes=[
            Mistake(
                "Forgetting the old value.", "equals(old[c] + length", "equals(length", Finding.UNPROVED, "is false"
            ),
            Mistake("Dropping the hypothesis.", ", given=[Eq(length, 1)]", "", Finding.STATEMENT),
        ],
    ),
    Exercise(
        "delta_step",
        Kernel(
            inputs=one_token,
            lengths={"d_k": (1, 3, 4), "d_v": (1, 3)},
            long=LONG,
            variants=[{"alpha": 1.0}, {"alpha": 0.0}, {"beta": 1.0}],
            returns="o S",
            expected=one_step,
        ),
        bug=Mistake("The old value is looked up before the state has decayed.", "k * alpha * S", "k * S"),
        hints=[
            "With α = 0 the old state should make no difference. Does it here?",
            "Which state does the key look the old value up in: the one before the decay, or the one after?",
        ],
        mistakes=[
            Mistake("Decaying the new value too.", "S = alpha * S + k * d", "S = alpha * (S + k * d)"),
            Mistake(
                "Decaying twice.", "mask=f < d_k, other=0.0)\n    d =", "mask=f < d_k, other=0.0) * alpha\n    d ="
            ),
        ],
    ),
    Exercise(
        "corrected_values",
        Numpy(
            inputs=one_chunk,
            lengths={"C": (1, 2, 5), "d_k": (1, 3), "d_v": (1, 2)},
            long=LONG,
            variants=[{"repeated": True}],
            returns="D",
            expected=written,
            loops_allowed=False,
        ),
        hints=[
            "The state that token i meets is S plus the sum of K[j]ᵀ D[j] over j < i. Put that into its formula for d.",
            "So D[i] + β[i] Σ (K[i] · K[j]) D[j] = β[i] (V[i] − K[i] S). `np.tril(..., -1)` keeps j < i.",
        ],
        mistakes=[
            Mistake("The misprinted sign.", "np.eye(len(K)) + A", "np.eye(len(K)) - A"),
            Mistake("Keeping the diagonal.", "K.T), -1)", "K.T))"),
            Mistake("Scaling the columns by β.", "beta[:, None] * (K @ K.T)", "beta * (K @ K.T)"),
        ],
    ),
]
