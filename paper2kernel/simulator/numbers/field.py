"""The field domain: a randomised test of an identity, with no rounding and at any size.

Each unknown gets random residues modulo two primes, Q and P = 2Q + 1, and every value carries both. 2 has order Q
modulo P, so "exp" can turn a residue q modulo Q into 2^q modulo P, and sums become products exactly as they do over the
reals; "log" is its inverse, with a bit for the sign. The other residue of either result is a hash of the argument. So
an identity between exponentials holds modulo P, one between logarithms holds modulo Q, and a false one holds in
neither, but for a chance of roughly 1 in 10^6.

Residues have no order. Each value therefore also carries its float64 `value` on one real input. That settles
maxima and comparisons, and stands for infinities and NaN.
"""

import zlib
from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np

from ..running.ir import Array
from .floats import FUNCTIONS
from .symbolic import Symbolic

Q = 2_097_143
P = 2 * Q + 1
_DOT_LENGTH = 512  # this many products of residues still add up exactly in float64
_PARTS = np.dtype([("p", "i8"), ("q", "i8"), ("value", "f8"), ("odd", "i8")])
_DTYPE = np.dtype((np.void, _PARTS.itemsize))  # numpy moves plain bytes ten times as fast as records


@cache
def _tables() -> tuple[np.ndarray, np.ndarray]:
    """2^q modulo P for each q, and for each residue ±2^q its 2q + (1 if the sign is minus)."""
    powers = np.ones(1, np.int64)
    while len(powers) < Q:
        powers = np.concatenate([powers, powers * pow(2, len(powers), P) % P])
    powers = powers[:Q].astype(np.int32)
    logarithms = np.zeros(P, np.int32)
    logarithms[powers] = np.arange(0, 2 * Q, 2, dtype=np.int32)
    logarithms[P - powers] = np.arange(1, 2 * Q, 2, dtype=np.int32)
    return powers, logarithms


def _make(p: Any, q: Any, value: Any, odd: Any = 0) -> np.ndarray:
    x = np.empty(np.shape(value), _PARTS)
    x["p"], x["q"], x["value"], x["odd"] = p % P, q % Q, value, odd
    return x.view(_DTYPE)


def _open(x: Array) -> Array:
    return np.asarray(x).view(_PARTS)


def _power(base: Any, exponent: Any, modulus: int) -> np.ndarray:
    exponent, result = np.asarray(exponent % (modulus - 1)), np.ones((), np.int64)
    for bit in range(int(exponent.max(initial=0)).bit_length()):
        result = np.where(exponent >> bit & 1, result * base % modulus, result)
        base = base * base % modulus
    return result


def _hash(x: Any, name: str) -> np.ndarray:
    """A non-negative number that looks random, and is 0 for 0."""
    mixed = np.asarray(x).astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15 + 2 * zlib.crc32(name.encode()))
    mixed = (mixed ^ mixed >> np.uint64(31)) * np.uint64(0xBF58476D1CE4E5B9)
    return np.asarray(mixed >> np.uint64(24)).astype(np.int64)


class Field(Symbolic):
    """See `Symbolic` for the methods."""

    dtype = _DTYPE

    def __init__(self, seed: int, samples: Mapping[str, np.ndarray]) -> None:
        self._random, self._samples = np.random.default_rng(seed), samples
        self.has_doubt = False
        """Whether a NaN was compared or made an integer. It may stand for garbage, which could give any result."""
        super().__init__()

    def opened(self, x: Array) -> Array:
        return _open(x)

    def _fresh(self, value: Any) -> np.ndarray:
        shape = np.shape(value)
        return _make(self._random.integers(1, P, shape), self._random.integers(1, Q, shape), value)

    def numbers(self, values: np.ndarray) -> Array:
        fraction, exponent = np.frexp(np.where(np.isfinite(values), values, 0))
        whole, exponent = np.ldexp(fraction, 53).astype(np.int64), exponent.astype(np.int64) - 53
        exponents, places = np.unique(exponent, return_inverse=True)
        p, q = (whole % m * np.array([pow(2, int(e), m) for e in exponents], np.int64)[places] for m in (P, Q))
        return _make(p, q, values)

    def unknowns(self, name: str, shape: tuple[int, ...]) -> Array:
        return self._fresh(self._samples[name])

    def positive_unknown(self, name: str, near: float) -> Array:
        return self._fresh(near)

    def add(self, a: Array, b: Array) -> Array:
        a, b = _open(a), _open(b)
        return _make(a["p"] + b["p"], a["q"] + b["q"], a["value"] + b["value"], a["odd"] ^ b["odd"])

    def neg(self, x: Array) -> Array:
        x = _open(x)
        return _make(-x["p"], -x["q"], -x["value"], x["odd"])

    def mul(self, a: Array, b: Array) -> Array:
        a, b = _open(a), _open(b)
        return _make(a["p"] * b["p"], a["q"] * b["q"], a["value"] * b["value"], a["odd"] ^ b["odd"])

    def inverse(self, x: Array) -> Array:
        x = _open(x)
        finite = np.isfinite(x["value"])
        return _make(_power(x["p"], -1, P) * finite, _power(x["q"], -1, Q) * finite, 1 / x["value"])

    def exp(self, x: Array) -> Array:
        x = _open(x)
        alive = x["value"] != -np.inf
        p = _tables()[0][x["q"]] * (1 - 2 * x["odd"])
        return _make(p * alive, (1 + _hash(x["q"], "exp")) * alive, np.exp(x["value"]))

    def log(self, x: Array) -> Array:
        x = _open(x)
        logarithm = _tables()[1][x["p"]]
        return _make(_hash(logarithm, "log"), logarithm >> 1, np.log(x["value"]), logarithm & 1)

    def opaque(self, name: str, x: Array) -> Array:
        x = _open(x)
        residue = _hash(x["p"], name)
        return _make(residue, residue, FUNCTIONS[name](x["value"]))

    def max(self, a: Array, b: Array) -> Array:
        u, v = _open(a)["value"], _open(b)["value"]
        return np.where((u >= v) | np.isnan(u), a, b)

    def reduce(self, name: str, x: Array, axis: int) -> Array:
        if name == "add":
            x = _open(x)
            return _make(x["p"].sum(axis), x["q"].sum(axis), x["value"].sum(axis), x["odd"].sum(axis) & 1)
        return np.take_along_axis(x, _open(x)["value"].argmax(axis, keepdims=True), axis).squeeze(axis)

    def matmul(self, a: Array, b: Array) -> Array:
        a, b = _open(a), _open(b)

        def product(name: str, part: slice = slice(None)) -> np.ndarray:
            return a[name][..., part].astype(float) @ b[name][..., part, :].astype(float)

        parts = [slice(k, k + _DOT_LENGTH) for k in range(0, a.shape[-1], _DOT_LENGTH)]
        p, q = (sum(product(name, part).astype(np.int64) for part in parts) for name in "pq")
        return _make(p, q, product("value"))

    def compare(self, name: str, a: Array, b: Array) -> Array:
        a, b = _open(a), _open(b)
        self.has_doubt |= bool(np.isnan(a["value"]).any() or np.isnan(b["value"]).any())
        return FUNCTIONS[name](a["value"], b["value"])

    def fixed(self, x: Array) -> np.ndarray | None:
        x = _open(x)
        return np.asarray(x["value"]) if (_open(self.numbers(x["value"]))["p"] == x["p"]).all() else None

    def concrete(self, x: Array, dtype: np.dtype) -> Array:
        x = _open(x)
        self.used.add("concrete")
        self.has_doubt |= bool(np.isnan(x["value"]).any())
        return np.asarray(x["value"]).astype(dtype)


def agree(a: Array, b: Array) -> np.ndarray:
    """Where two opened arrays pass the exact test, and are close on the real input too."""
    finite = np.abs(b["value"][np.isfinite(b["value"])])
    close = np.isclose(a["value"], b["value"], rtol=1e-6, atol=1e-6 * finite.max(initial=1e-3))
    return close & ((a["p"] == b["p"]) | (a["q"] == b["q"]) | np.isinf(b["value"]))
