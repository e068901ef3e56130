"""The algorithm as printed, in numpy."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray


def running_means(x: NDArray[np.float64]) -> Iterator[float]:
    """The state after each input (my_paper.running_mean)."""
    mu = 0.0
    for j, x_j in enumerate(x, start=1):
        mu = mu + (x_j - mu) / j
        yield mu


def mean(x: NDArray[np.float64]) -> float:
    """The state after the last input."""
    return list(running_means(x))[-1]
