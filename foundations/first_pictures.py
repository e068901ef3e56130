"""The pictures of the chapters that come before the GPU."""

import numpy as np
from matplotlib.figure import Figure

from .drawing import Canvas, blank


def axes() -> Figure:
    c = Canvas(
        7.6, "A vector is one row of numbers, a matrix several rows, and an array of three axes several matrices."
    )
    c.grid(0.4, 3.1, [[1, 2, 3]], lambda i, j: "C0", 1.2)
    c.grid(7.2, 2.5, [[1, 2, 3], [4, 5, 6]], lambda i, j: "C0", 1.2)
    c.arrow((6.6, 2.5), (6.6, 4.9))
    c.text(6.1, 3.7, "0", "right")
    c.arrow((7.2, 1.9), (10.8, 1.9))
    c.text(9, 1.1, "axis 1")
    c.text(6.1, 2.8, "axis", "right")
    for n, matrix in enumerate(np.arange(1, 13).reshape(2, 2, 3)):
        c.grid(14.4 + n, 0.6 + 2.8 * n, matrix.tolist(), lambda i, j, n=n: ("C0", "C2")[n], 1.2)  # type: ignore[misc]
    for x, shape in [(2.2, "(3,)"), (9, "(2, 3)"), (16.7, "(2, 2, 3)")]:
        c.text(x, 6.9, f"shape {shape}")
    return c.figure


def product() -> Figure:
    A, B = np.array([[1, 2, 3], [4, 5, 6]]), np.array([[1, 0], [0, 2], [1, 1]])
    c = Canvas(8, "Row 0 of A and column 1 of B make the entry of C in row 0 and column 1.")
    c.grid(0.8, 2.1, A.tolist(), lambda i, j: "C0" if i == 0 else None, 1.6)
    c.grid(8.8, 1.3, B.tolist(), lambda i, j: "C2" if j == 1 else None, 1.6)
    c.grid(15.4, 2.1, (A @ B).tolist(), lambda i, j: "C1" if (i, j) == (0, 1) else None, 1.6)
    for x, y, text in [(3.2, 0.6, "A"), (10.4, 0.6, "B"), (17, 0.6, "C"), (7.2, 3.7, "@"), (13.7, 3.7, "=")]:
        c.text(x, y, text, size=12)
    terms = " + ".join(f"{a} × {b}" for a, b in zip(A[0], B[:, 1], strict=True))
    c.text(10, 7.2, f"{terms} = {A[0] @ B[:, 1]}")
    return c.figure


def heads() -> Figure:
    c = Canvas(9.4, "Two sentences with three heads each make six separate matrices of 4 rows and 2 columns.")
    for sentence in range(2):
        c.text(4.4, 3.1 + 4.1 * sentence, f"sentence {sentence}", "right")
        for head in range(3):
            chosen = (sentence, head) == (1, 2)
            colour = "C1" if chosen else "C0"
            c.grid(6 + 4 * head, 1.3 + 4.1 * sentence, blank(4, 2), lambda i, j, of=colour: of, 0.9)  # type: ignore[misc]
    for head in range(3):
        c.text(6.9 + 4 * head, 0.6, f"head {head}")
    c.text(16.2, 7.2, "Q[1, 2]", "left")
    return c.figure


def language_model() -> Figure:
    c = Canvas(17.6, "Tokens become vectors, pass through layers, and end as probabilities, from which comes the loss.")
    stages = [
        ("the tokens so far", "C5"),
        ("a vector for each token", "C0"),
        ("layer 1: attention, and more", "C1"),
        ("layer 2, layer 3, …", "C1"),
        ("a logit for each possible token", "C0"),
        ("softmax: probabilities", "C0"),
        ("the loss: one number", "C3"),
    ]
    for n, (stage, colour) in enumerate(stages):
        c.box(3, 0.3 + 2.55 * n, 14, 1.6, stage, colour)
        if n:
            c.arrow((10, 2.55 * n - 0.65), (10, 0.3 + 2.55 * n))
    for x, start, end, name in [(2.2, 0.3, 17.2, "forward pass"), (17.8, 17.2, 2.9, "backward pass")]:
        c.arrow((x, start), (x, end))
        c.axes.text(x + (1 if x > 10 else -1), 9, name, rotation=90, ha="center", va="center", fontsize=10)
    return c.figure
