"""Thinking in numpy."""

import numpy as np

from paper2kernel.exercise.catalogue import LONG, Exercise, Mistake, Numpy
from paper2kernel.exercise.verdict import Finding

EXERCISES = [
    Exercise(
        "squared_distances",
        Numpy(
            inputs=lambda draw, queries, keys, d: {"Q": draw(queries, d), "K": draw(keys, d)},
            lengths={"queries": (1, 3), "keys": (1, 3, 4), "d": (1, 3, 5)},
            long=LONG,
            returns="D",
            expected=lambda Q, K: [[(q - k) @ (q - k) for k in K] for q in Q],
            loops_allowed=False,
        ),
        hints=[
            "The term under the sum depends on i, j and k. So make an array of shape `[queries, keys, d]`.",
            "`Q[:, None, :]` has shape `[queries, 1, d]`, and its middle axis stretches. Do the like for K.",
        ],
        mistakes=[
            Mistake("Squaring after the sum.", "(difference**2).sum(axis=2)", "difference.sum(axis=2) ** 2"),
            Mistake("Summing over the keys.", "axis=2", "axis=1"),
            Mistake(
                "A loop in disguise.", "Q[:, None, :] - K[None, :, :]", "np.array([q - K for q in Q])", Finding.RULE
            ),
        ],
    ),
    Exercise(
        "sliding_window",
        Numpy(
            inputs=lambda draw, queries, keys, window: {"queries": queries, "keys": keys, "window": window},
            lengths={"queries": (1, 4, 6), "keys": (1, 4, 7), "window": (1, 2, 3, 9)},
            long=LONG,
            returns="mask",
            expected=lambda queries, keys, window: np.tri(queries, keys) - np.tri(queries, keys, -window),
            loops_allowed=False,
        ),
        hints=[
            "`np.arange(queries)[:, None]` is a column that holds i. Comparing it with a row gives a matrix.",
            "Two things must hold: j is not after i, and it is fewer than `window` places before. Join them with `&`, "
            "and put each in parentheses.",
        ],
        mistakes=[
            Mistake("A window that is one key too wide.", "j > i - window", "j >= i - window"),
            Mistake("A query that does not see its own key.", "j <= i", "j < i"),
            Mistake("Python's `and`, which wants one truth value.", ") & (", ") and (", Finding.CRASH, "ambiguous"),
        ],
    ),
    Exercise(
        "weighted_average",
        Numpy(
            inputs=lambda draw, queries, keys: {"W": abs(draw(queries, keys)) + 1, "V": draw(keys, 2)},
            lengths={"queries": (1, 2, 3), "keys": (1, 2, 3, 5)},
            long=LONG,
            returns="O",
            expected=lambda W, V: [np.average(V, axis=0, weights=w) for w in W],
            loops_allowed=False,
        ),
        bug=Mistake(
            "numpy lines shapes up from the right, so column j was divided by the total of row j.",
            "totals[:, None]",
            "totals",
            Finding.CRASH,
        ),
        hints=[
            "Write down the shape of each array. What is the shape of `P`, if W is `[2, 1]`?",
            "In `W / totals`, numpy lines the shapes up from the right. Which axis of W does `totals` run along?",
        ],
        mistakes=[
            Mistake(
                "Making the shapes fit by summing the other way.",
                "axis=1)\n    P = W / totals[:, None]",
                "axis=0)\n    P = W / totals",
            ),
            Mistake("Dividing by the total of the whole matrix.", "totals[:, None]", "totals.sum()"),
            Mistake("Dividing in place.", "P = W / totals[:, None]", "P = W\n    P /= totals[:, None]", says="changes"),
        ],
    ),
]
