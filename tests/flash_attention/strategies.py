"""Inputs of Algorithms 2, 4 and 5, and of the variants."""

import numpy as np
from hypothesis import strategies as st

from paper2kernel.testing.strategies import HOLES, attention_inputs, seeds, visible_row
from paper2kernel.workspace.impl.flash_attention.reference_variants import window_mask

block_sizes = st.integers(1, 8)


@st.composite
def masked_inputs(draw, max_queries=9, max_keys=20):
    """(Q, K, V, dO, τ, mask, Z). Whole tiles of a row are often masked, and sometimes a whole row."""
    Q, K, V, dO = draw(attention_inputs(max_queries, max_keys))
    rng = np.random.default_rng(draw(seeds()))
    mask = np.stack([visible_row(rng, len(K), rng.choice(HOLES)) & (rng.random() < 0.85) for _ in Q])
    p = draw(st.sampled_from([0.3, 0.0, 0.8]))
    Z = (rng.random(mask.shape) >= p) / (1 - p)
    return Q, K, V, dO, draw(st.sampled_from([0.6, 1.0, -0.4])), mask, Z


limits = st.integers(0, 8) | st.just(np.inf)
caps = st.sampled_from([2.0, 50.0, 0.1, None])
sinks = st.floats(-8, 8) | st.sampled_from([-np.inf, -1e4, 1e4])


@st.composite
def variant_inputs(draw, max_queries=9, max_keys=20, caps=caps, sinks=sinks):
    """(Q, K, V, dO, τ, a window's mask, C, σ). The window is counted from either corner, so some rows see no key."""
    Q, K, V, dO = draw(attention_inputs(max_queries, max_keys))
    mask = window_mask(len(Q), len(K), draw(limits), draw(limits), draw(st.sampled_from([0, len(K) - len(Q)])))
    return Q, K, V, dO, draw(st.sampled_from([0.6, 1.0, -0.4])), mask, draw(caps), draw(sinks)
