"""One solve for a chunk.

With no decay, token t writes d = β (v − k S) and the state becomes S + kᵀ d. Given the state S that enters a chunk,
return the matrix D whose rows are those d. Use no loop: `np.linalg.solve(L, B)` gives the D for which L D = B.
"""

import numpy as np


def corrected_values(K: np.ndarray, V: np.ndarray, beta: np.ndarray, S: np.ndarray) -> np.ndarray:
    """K is [C, d_k], V is [C, d_v], beta is [C], and S is [d_k, d_v]."""
    # gap: set up the triangular system, and solve it
    A = np.tril(beta[:, None] * (K @ K.T), -1)
    return np.linalg.solve(np.eye(len(K)) + A, beta[:, None] * (V - K @ S))
    # end
