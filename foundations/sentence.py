"""Attention on a sentence of four words, small enough to follow by hand. Its numbers are made up, not learned."""

import math

import numpy as np
from matplotlib.figure import Figure

from .drawing import Canvas, table

WORDS = ["the", "river", "bank", "flooded"]
Q = np.array([[0, 1], [1, 0], [2, 1], [0, 2]])  # wants: (a description, a thing)
K = np.array([[0, 0], [1, 1], [0, 1], [1, 0]])  # is: (a description, a thing)
V = np.array([[0, 0], [4, 0], [2, 2], [3, 0]])  # tells of: (water, money)
BANK = WORDS.index("bank")


def softmax(scores: list[float]) -> list[float]:
    exponentials = [math.exp(score) for score in scores]
    total = sum(exponentials)
    return [e / total for e in exponentials]


def weights(causal: bool) -> np.ndarray:
    """P, with a row for each word's query."""
    S = [[-math.inf if causal and j > i else q @ k for j, k in enumerate(K)] for i, q in enumerate(Q)]
    return np.array([softmax(row) for row in S])


def _vector(entries: np.ndarray, style: str = "g") -> str:
    return f"({', '.join(format(entry, style) for entry in entries)})"


def vectors_table() -> str:
    rows = [[word, *map(_vector, vectors)] for word, *vectors in zip(WORDS, Q, K, V, strict=True)]
    return table(["Word", "Query", "Key", "Value"], rows)


def scores_table() -> str:
    q = Q[BANK]
    rows = [
        [word, _vector(k), f"{q[0]} × {k[0]} + {q[1]} × {k[1]} = **{q @ k}**"] for word, k in zip(WORDS, K, strict=True)
    ]
    return table(["Word", "Its key", f"Dot product with {_vector(q)}"], rows)


def softmax_table(causal: str = "") -> str:
    scores = [-math.inf if causal and j > BANK else Q[BANK] @ k for j, k in enumerate(K)]
    total = sum(map(math.exp, scores))
    rows = [
        [word, f"{score:g}".replace("-inf", "−∞"), f"{math.exp(score):.2f}", f"**{weight:.3f}**"]
        for word, score, weight in zip(WORDS, scores, softmax(scores), strict=True)
    ]
    return table(["Word", "Score", "Exponential", "Weight"], [*rows, ["*total*", "", f"{total:.2f}", "1"]])


def average_table() -> str:
    p = weights(causal=False)[BANK]
    rows = [[word, f"{p[j]:.3f}", _vector(V[j]), _vector(p[j] * V[j], ".2f")] for j, word in enumerate(WORDS)]
    total = ["*total*", "1", "", f"**{_vector(p @ V, '.2f')}**"]
    return table(["Word", "Weight", "Its value", "Weight × value"], [*rows, total])


def flow() -> Figure:
    p = weights(causal=False)[BANK]
    c = Canvas(10.2, "The four words' values flow into the output for bank. The thickest line comes from river.")
    for j, word in enumerate(WORDS):
        middle = 2.5 + 5 * j
        c.box(middle - 2.2, 0.3, 4.4, 2.4, f"{word}\n{_vector(V[j])}", "C2")
        c.text(middle, 3.4, f"× {p[j]:.3f}")
        c.axes.plot([middle, 7.6 + 1.6 * j], [4.2, 7.1], color="C1", linewidth=16 * p[j], solid_capstyle="round")
    c.box(5.5, 7.6, 9, 2.4, f"output for bank\n{_vector(p @ V, '.2f')}", "C0")
    return c.figure


def weights_picture(causal: str = "") -> Figure:
    P = weights(bool(causal))
    told = "No word gives weight to a later one." if causal else "Every word gives some weight to every word."
    c = Canvas(9.4, f"The weights, with a row for each query and a column for each key. {told}")
    c.text(12.2, 0.6, "the key of")
    c.text(2.6, 1.8, "the query of")
    for i, word in enumerate(WORDS):
        c.text(6.8 + 3.6 * i, 1.8, word)
        c.text(4.6, 3.4 + 1.6 * i, word, "right")
        for j, weight in enumerate(P[i]):
            colour = None if weight == 0 else "C1" if i == BANK else "C0"
            c.box(5 + 3.6 * j, 2.6 + 1.6 * i, 3.6, 1.6, f"{weight:.3f}" if weight else "0", colour)
    return c.figure
