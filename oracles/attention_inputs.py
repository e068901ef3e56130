"""A hypothesis strategy for one head of attention, in numpy float64."""

from typing import NamedTuple

import numpy as np
from hypothesis import strategies as st

from paper2kernel.testing.strategies import Array, length_and_pattern, lengths, patterned_row, seeds


def steer(Q: Array, K: Array, rng: np.random.Generator, pattern: str, tau: float) -> None:
    """Change normal Q and K, in place, so that rows of τQKᵀ follow `pattern`; every third row, upside down."""
    if pattern == "normal":
        return
    if pattern in ("ties", "constant"):  # a few distinct keys, or one
        K[...] = K[..., rng.integers(min(3 if pattern == "ties" else 1, K.shape[-2]), size=K.shape[-2]), :]
        return
    Q[..., -1] = np.where(np.arange(Q.shape[-2]) % 3 == 2, -1, 1)
    K[..., -1] = patterned_row(rng, K.shape[-2], pattern) / (tau or 1)


class AttentionInputs(NamedTuple):
    """One head: L queries and S keys of width d, and values of their own width."""

    Q: Array
    K: Array
    V: Array
    dO: Array


@st.composite
def attention_inputs(draw: st.DrawFn, max_queries: int = 9, max_keys: int = 20) -> AttentionInputs:
    """Q, K, V and an incoming gradient, with rows of QKᵀ in one of the `PATTERNS`."""
    L, (S, pattern) = draw(lengths(max_queries)), length_and_pattern(draw, max_keys)
    d, d_v = draw(st.integers(1, 5)), draw(st.integers(1, 4))
    rng = np.random.default_rng(draw(seeds()))
    Q, K, V, dO = (rng.standard_normal(shape) for shape in [(L, d), (S, d), (S, d_v), (L, d_v)])
    steer(Q, K, rng, pattern, tau=1.0)
    return AttentionInputs(Q, K, V, dO)
