"""Flash-Decoding in numpy, for one query q and one head. The scale is taken to be in q already."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..flash_attention.reference import Array
from ..online_softmax.reference import logsumexp


class Split(NamedTuple):
    """Attention over some of the keys."""

    O: Array  # (d,)
    L: float  # the logsumexp of their scores; -inf if there are none


def attend(q: Array, K: Array, V: Array) -> Split:
    s = K @ q
    L = float(logsumexp(s)) if len(s) else -np.inf
    return Split(np.exp(s - L) @ V, L)


def splits(q: Array, K: Array, V: Array, edges: Sequence[int]) -> Iterator[Split]:
    """The first kernel: each split by itself."""
    for start, stop in pairwise(edges):
        yield attend(q, K[start:stop], V[start:stop])


def combine(parts: Sequence[Split]) -> Split:
    """The second kernel (flash_decoding.combine)."""
    L_s, O_s = np.array([part.L for part in parts]), np.stack([part.O for part in parts])
    if (L_s == -np.inf).all():  # no keys at all
        return parts[0]
    L = float(logsumexp(L_s))
    return Split(np.exp(L_s - L) @ O_s, L)


def flash_decoding(q: Array, K: Array, V: Array, edges: Sequence[int], sink: float = -np.inf) -> Split:
    """Attention over the keys before `edges[-1]`, which is the sequence's length. A sink is one more split."""
    return combine([*splits(q, K, V, edges), Split(np.zeros(V.shape[1], V.dtype), sink)])
