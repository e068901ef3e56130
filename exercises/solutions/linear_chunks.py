"""Linear attention, a chunk at a time.

The recurrence is S = α S + kᵀ v and then o = q S, from S = 0. Finish `absorb`, which takes a whole chunk with matrix
products. The three kinds of decay are given. They are mild here, so differences of one running sum will do. The grader
checks the outputs and the state after each chunk, which it calls a block.
"""

from collections.abc import Iterator

import numpy as np


def absorb(S: np.ndarray, Q: np.ndarray, K: np.ndarray, V: np.ndarray, log_alpha: np.ndarray) -> tuple[np.ndarray, ...]:
    """S is [d_k, d_v]. The chunk's Q and K are [C, d_k], and its V is [C, d_v]."""
    g = np.cumsum(log_alpha)[:, None]
    gamma, rho = np.exp(g), np.exp(g[-1] - g)  # [C, 1]: from the chunk's start, and to its end
    Gamma = np.tril(np.exp(np.tril(g - g.T)))  # [C, C]
    # gap: return the chunk's outputs, and the state that leaves it
    O = (gamma * Q) @ S + (Q @ K.T * Gamma) @ V
    return O, gamma[-1] * S + (rho * K).T @ V
    # end


def linear_chunks(
    Q: np.ndarray, K: np.ndarray, V: np.ndarray, log_alpha: np.ndarray, C: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """After each chunk: all the outputs so far, and the state."""
    outputs, S = [], np.zeros((K.shape[1], V.shape[1]))
    for start in range(0, len(K), C):
        c = slice(start, start + C)
        O, S = absorb(S, Q[c], K[c], V[c], log_alpha[c])
        outputs.append(O)
        yield np.concatenate(outputs), S
