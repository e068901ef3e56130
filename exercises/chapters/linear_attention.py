"""Linear attention."""

from collections.abc import Callable

import numpy as np

from paper2kernel.exercise.catalogue import LONG, Exercise, Inputs, Loop, Mistake, Numpy, Proof
from paper2kernel.exercise.verdict import Finding

from ...impl.linear_attention.reference import recurrent


def log_decays(draw: Callable[..., np.ndarray], T: int, strength: float = 0.25, reset: bool = False) -> Inputs:
    log_alpha = 0 - strength * abs(draw(T))  # so that a report shows 0, and not -0
    if reset:
        log_alpha[T // 2] = -np.inf
    return {"log_alpha": log_alpha}


def products_of_decays(log_alpha: np.ndarray) -> np.ndarray:
    """Γ, a row at a time: each is the row above, decayed once more."""
    Gamma = np.eye(len(log_alpha))
    for i in range(1, len(Gamma)):
        Gamma[i, :i] = np.exp(log_alpha[i]) * Gamma[i - 1, :i]
    return Gamma


def sequence(draw: Callable[..., np.ndarray], T: int, d_k: int, d_v: int, C: int = 2) -> Inputs:
    return {"Q": draw(T, d_k), "K": draw(T, d_k), "V": draw(T, d_v), **log_decays(draw, T), "C": C}


EXERCISES = [
    Exercise(
        "decayed_sum",
        Proof(),
        hints=[
            "Put in the loop's definition and the induction hypothesis: `by=[S, step.hypothesis]`.",
            "`a[t]` is `g[t + 1] - g[t]`. Give that a step of its own, `by=g[t + 1]`.",
            "Algebra takes the factor into the sum, and `by=split(t)` takes the new term in.",
        ],
        mistakes=[
            Mistake(
                "Decaying the new term too.",
                "exp(a[t]) * before + x[t]",
                "exp(a[t]) * (before + x[t])",
                Finding.UNPROVED,
                "is false",
            ),
            Mistake("Proving it only for t = 0.", "given=[t >= 0]", "given=[Eq(t, 0)]", Finding.STATEMENT),
        ],
    ),
    Exercise(
        "decay_mask",
        Numpy(
            inputs=log_decays,
            lengths={"T": (1, 2, 5)},
            long=LONG,
            variants=[{"strength": 500}, {"reset": True}],
            returns="Gamma",
            expected=products_of_decays,
            loops_allowed=False,
        ),
        hints=[
            "Column j needs the running sum of log α over the rows after j. Put 0 in the other rows first.",
            "A nan comes from −inf minus −inf, or from 0 times −inf. So subtract no sums, and mask with `np.where`.",
            "`np.where(i > j, log_alpha[:, None], 0.0)` keeps the rows, and `np.cumsum(..., axis=0)` adds down them.",
        ],
        mistakes=[
            Mistake("Counting token j's own decay.", "np.where(i > j,", "np.where(i >= j,"),
            Mistake(
                "Differences of one running sum.",
                "np.cumsum(np.where(i > j, log_alpha[:, None], 0.0), axis=0)",
                "np.cumsum(log_alpha)[:, None] - np.cumsum(log_alpha)",
                says="is nan",
            ),
            Mistake(
                "Masking by a product.",
                "np.where(i > j, log_alpha[:, None], 0.0)",
                "(i > j) * log_alpha[:, None]",
                says="is nan",
            ),
        ],
    ),
    Exercise(
        "linear_chunks",
        Numpy(
            inputs=sequence,
            lengths={"T": (1, 2, 5, 8), "d_k": (1, 3), "d_v": (1, 2)},
            long=LONG,
            variants=[{"C": 1}, {"C": 3}],
            returns="O S",
            expected=lambda Q, K, V, log_alpha, C: recurrent(Q, K, V, log_alpha, np.zeros((K.shape[1], V.shape[1]))),
            loop=Loop({"Q": 0, "K": 0, "V": 0, "log_alpha": 0}, block="C"),
        ),
        hints=[
            "An output has two parts: what its query reads from S, which has decayed by γ, and attention under Γ.",
            "By the chunk's end, S has decayed by the last γ, and what each key wrote by its ρ.",
        ],
        mistakes=[
            Mistake(
                "Reading a state that has not decayed.", "(gamma * Q) @ S", "Q @ S", says="first breaks at block 2"
            ),
            Mistake("The plain causal mask.", "(Q @ K.T * Gamma)", "np.tril(Q @ K.T)", says="first breaks at block 1"),
            Mistake("The wrong decay on the keys.", "(rho * K)", "(gamma * K)", says="first breaks at block 1"),
        ],
    ),
]
