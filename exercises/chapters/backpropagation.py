"""Backpropagation and recomputation."""

import numpy as np

from paper2kernel.exercise.catalogue import LONG, Budget, Exercise, Mistake, Numpy, Proof
from paper2kernel.exercise.verdict import Finding

from ...impl.online_softmax.reference import softmax


def layer_gradients(X: np.ndarray, W: np.ndarray, b: np.ndarray, dY: np.ndarray) -> tuple[np.ndarray, ...]:
    dZ = dY / np.cosh(X @ W + b) ** 2
    return np.einsum("ij,kj->ik", dZ, W), np.einsum("ij,ik->kj", dZ, X), np.einsum("ij->j", dZ)


EXERCISES = [
    Exercise(
        "layer_backward",
        Numpy(
            inputs=lambda draw, rows, inner, columns: {
                "X": draw(rows, inner) / 2,
                "W": draw(inner, columns) / 2,
                "b": draw(columns) / 2,
                "dY": draw(rows, columns),
            },
            lengths={"rows": (1, 3, 4), "inner": (1, 2, 3), "columns": (1, 3, 5)},
            long=LONG,
            returns="dX dW db",
            expected=layer_gradients,
        ),
        hints=[
            "Call the argument of tanh Z. tanh acts on each element alone, so dZ is dY times its slope.",
            "A gradient has the shape of what it is for. Only one product of dZ and W has the shape of X, and only one "
            "of X and dZ has the shape of W.",
            "What the forward pass broadcasts, the backward pass sums. b was used once in each row.",
        ],
        mistakes=[
            Mistake("Forgetting tanh.", "dY * (1 - Y**2)", "dY"),
            Mistake("Averaging over the rows.", "dZ.sum(axis=0)", "dZ.mean(axis=0)", says="db"),
            Mistake("The transpose of dW.", "X.T @ dZ", "dZ.T @ X", says="dW has shape"),
        ],
    ),
    Exercise(
        "product_gradient",
        Proof(),
        hints=[
            "A[p, q] appears in C[i, j] only if i = p, and then in one term. What is it multiplied by?",
            "The slope of C[i, j] is `delta(i, p) * B[q, j]`. Write the loss with that in place of C[i, j], "
            "`by=differentiate`. One more step reaches `dA`.",
        ],
        mistakes=[
            Mistake("Moving every row of C.", "delta(i, p) * B[q, j]", "B[q, j]", Finding.UNPROVED, "is false"),
            Mistake(
                "The transpose on the wrong side.",
                "delta(i, p) * B[q, j]",
                "delta(i, p) * B[j, q]",
                Finding.UNPROVED,
                "is false",
            ),
        ],
    ),
    Exercise(
        "softmax_backward",
        Numpy(
            inputs=lambda draw, V: {"y": softmax(draw(V) / 2), "dy": draw(V)},
            lengths={"V": (1, 2, 3, 8)},
            long=LONG,
            returns="dx",
            expected=lambda y, dy: dy @ (np.diag(y) - np.outer(y, y)),
            memory=Budget(lambda y, dy: 16 * y.size, "a few vectors, and no matrix"),
        ),
        hints=[
            "Split the sum in two. In the first part, δ leaves only the term with i = k.",
            "In the second part, y[k] does not depend on i. What is left is one number, the same for every k.",
        ],
        mistakes=[
            Mistake("Keeping only the diagonal of the Jacobian.", "y * (dy - D)", "dy * y * (1 - y)"),
            Mistake("An unweighted sum, as for log-softmax.", "(y * dy).sum()", "dy.sum()"),
            Mistake("Building the Jacobian.", "y * (dy - D)", "dy @ (np.diag(y) - np.outer(y, y))", Finding.BUDGET),
        ],
    ),
]
