"""The paper's four algorithms as printed, in numpy and in its symbols.

The algorithms take one vector and compute in its dtype. Each `*_steps` function yields the state after every element.
As printed, they assume finite inputs. The formulas at the end work along the last axis of any array.
"""

from collections import deque
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


class State(NamedTuple):
    """What the online normalizer remembers of the elements seen so far."""

    m: Any  # their maximum
    d: Any  # the sum of exp(x_j - m) over them


EMPTY = State(m=-np.inf, d=0.0)


def naive_steps(x: Array) -> Iterator[Any]:
    """Algorithm 1, first pass: d_1, ..., d_V."""
    d = x.dtype.type(0)
    for x_j in x:
        d = d + np.exp(x_j)
        yield d


def naive_softmax(x: Array) -> Array:
    """Algorithm 1: two passes, and exponentials that can overflow."""
    *_, d = naive_steps(x)
    return np.exp(x) / d


def safe_steps(x: Array) -> Iterator[State]:
    """Algorithm 2: the first pass finds m_V, and the second yields (m_V, d_j) for j = 1, ..., V."""
    m = x.dtype.type(-np.inf)
    for x_k in x:
        m = np.maximum(m, x_k)
    d = x.dtype.type(0)
    for x_j in x:
        d = d + np.exp(x_j - m)
        yield State(m, d)


def safe_softmax(x: Array) -> Array:
    """Algorithm 2: three passes."""
    *_, (m, d) = safe_steps(x)
    return np.exp(x - m) / d


def online_steps(x: Array) -> Iterator[State]:
    """Algorithm 3, lines 1-6: (m_j, d_j) for j = 1, ..., V."""
    m, d = x.dtype.type(-np.inf), x.dtype.type(0)
    for x_j in x:
        m_new = np.maximum(m, x_j)
        d = d * np.exp(m - m_new) + np.exp(x_j - m_new)
        m = m_new
        yield State(m, d)


def online_softmax(x: Array) -> Array:
    """Algorithm 3: two passes."""
    *_, (m, d) = online_steps(x)
    return np.exp(x - m) / d


def topk_steps(x: Array, K: int) -> Iterator[tuple[State, Array, Array]]:
    """Algorithm 4's one pass: the state, the K largest values so far u, and their indices p (from 0)."""
    u = np.full(K + 1, -np.inf, x.dtype)
    p = np.full(K + 1, -1)
    for j, state in enumerate(online_steps(x)):
        u[K], p[K] = x[j], j
        k = K
        while k >= 1 and u[k - 1] < u[k]:
            u[k - 1], u[k] = u[k], u[k - 1]
            p[k - 1], p[k] = p[k], p[k - 1]
            k -= 1
        yield state, u[:K].copy(), p[:K].copy()


def online_softmax_topk(x: Array, K: int) -> tuple[Array, Array]:
    """Algorithm 4: the K largest probabilities and their indices. Of equal values, the earlier comes first."""
    (m, d), u, p = deque(topk_steps(x, K), maxlen=1).pop()
    return np.exp(u - m) / d, p


def finite_shift(m: Any) -> Any:
    """What to subtract before exponentiating: m, unless it is infinite and would give inf - inf."""
    return np.where(np.isinf(m), np.zeros_like(m), m)


def merge(a: State, b: State) -> State:
    """Equation 4, with the guard: merging in the EMPTY state changes nothing."""
    m = np.maximum(a.m, b.m)
    shift = finite_shift(m)
    return State(m, a.d * np.exp(a.m - shift) + b.d * np.exp(b.m - shift))


def normalizer(x: Array) -> State:
    """The state that Theorem 1 promises, straight from its definition."""
    m = x.max(axis=-1, initial=-np.inf)
    return State(m, np.exp(x - finite_shift(m)[..., None]).sum(axis=-1))


def blocked_steps(x: Array, block: int) -> Iterator[State]:
    """Equation 3 bracketed as a kernel brackets it: the state after each block of elements."""
    state = normalizer(x[..., :0])
    for start in range(0, x.shape[-1], block):
        state = merge(state, normalizer(x[..., start : start + block]))
        yield state


def softmax(x: Array) -> Array:
    """Equation 2."""
    e = np.exp(x - x.max(axis=-1, keepdims=True))
    return e / e.sum(axis=-1, keepdims=True)


def log_softmax(x: Array) -> Array:
    """The logarithm of Equation 2, which stays finite where the probability underflows."""
    shifted = x - x.max(axis=-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))


def logsumexp(x: Array) -> Array:
    """The logarithm of Equation 1's denominator."""
    m, d = normalizer(x)
    return m + np.log(d)


def softmax_gradient(y: Array, dy: Array) -> Array:
    """The gradient with respect to x, given y = softmax(x) and the gradient dy with respect to y."""
    return y * (dy - (y * dy).sum(axis=-1, keepdims=True))


def log_softmax_gradient(y: Array, dy: Array) -> Array:
    """The same for y = log_softmax(x)."""
    return dy - np.exp(y) * dy.sum(axis=-1, keepdims=True)
