"""The mask of decays.

Given each token's log α, return the matrix Γ. For j ≤ i, Γ[i, j] = α[j + 1] ⋯ α[i], which is 1 on the diagonal. Above
the diagonal it is 0. Use no loop.

A log decay may be very negative, or −inf for a decay of 0.
"""

import numpy as np


def decay_mask(log_alpha: np.ndarray) -> np.ndarray:
    i, j = np.arange(len(log_alpha))[:, None], np.arange(len(log_alpha))[None, :]
    # gap: return Γ
    sums = np.cumsum(np.where(i > j, log_alpha[:, None], 0.0), axis=0)
    return np.where(i >= j, np.exp(sums), 0.0)
    # end
