"""Small terms, and the edge sizes at which whatever a rule accepts of them must hold, by the evaluator.

Random rewriting misses holes at empty ranges; enumeration finds them. By default each test takes a seeded sample of its
cases, and under `--hypothesis-profile=deep` a sample 25 times as large.
"""

from contextlib import suppress
from fractions import Fraction
from functools import cache
from itertools import product
from random import Random

import pytest

from paper2kernel.proof import (
    Array,
    Edges,
    Evaluator,
    Max,
    ProofError,
    Real,
    Size,
    Sum,
    Undefined,
    define,
    exp,
    indices,
    inf,
    log,
    loop,
    where,
    within,
)
from paper2kernel.proof.core.definitions import check_defined
from paper2kernel.proof.core.terms import Interval, apply
from paper2kernel.proof.domains import samples

i, j, k, n, a = indices("i j k n a")
N, y, x, h, A, b = Size("N"), Real("y"), Array("x"), Array("h", 2), Array("A", domain="bit"), Edges("b")
m = loop("m", j, start=-inf, step=lambda m: Max(m[j], x[j]))
d = loop("d", j, start=0, step=lambda d: d[j] * exp(m[j] - m[j + 1]) + exp(x[j] - m[j + 1]))
lagging = loop("g", j, start=1, step=lambda g: g[j] + exp(m[j - 1]))
harmonic = loop("s", j, start=y, step=lambda s: s[j] + 1 / (j - 1))
latest = loop("l", j, start=0, step=lambda _: x[j])
swallowing = loop("w", j, start=0, step=lambda w: w[j] + exp(m[j] - log(y)))
share = define("p", j, exp(x[j]) / Sum(i, 0, N, A[i] * exp(x[i])))
solved = loop("u", j, start=y, step=lambda u: x[j] - Sum(i, 0, j + 1, h[j, i] * u[i]))
peeking = loop("v", j, start=1, step=lambda v: v[2 * j] + 1)  # from its second pass on, it contradicts itself
guarded = loop("z", j, start=1, step=lambda z: z[j] + where(j >= 1, z[j - 1], 0))
too_far = loop("o", j, start=1, step=lambda o: 1 + Sum(i, 0, j + 2, o[i]))
share_of_one, falling, weight = Real("p", "[0, 1]"), Array("q", domain="nonpositive"), Array("r", domain="(0, 2)")


class World(Evaluator):
    """Arrays without ends. Flavour 0 is generic, and the others have zeros, ties and negative numbers."""

    def __init__(self, n_value, k_value, flavour):
        super().__init__({n: n_value, k: k_value, N: max(n_value, 1)})
        self.flavour = flavour

    def read(self, symbol, position):
        if symbol in self.values:
            return self.values[symbol]
        if symbol == b:
            return position[0] + (position[0] // 2 if self.flavour else 0)
        random = Random(f"{symbol.name}{position}{self.flavour}{self.values[k.value]}")
        if isinstance(symbol.domain, Interval):  # the generic flavour stays clear of the ends
            inside = samples(symbol.domain)
            return random.choice(inside[:3]) if self.flavour else (random.choice(inside) * 996 + inside[-1]) / 997
        if symbol == A:
            return random.randint(0, 1) if self.flavour else 1
        return random.randint(-1, 1) if self.flavour else Fraction(random.randint(1, 9999), 5003)


class TotalWorld(World):
    """What has no value gets an arbitrary one. No rule may depend on which, or a later rule could exploit it."""

    def value(self, term, indices, bound):
        try:
            return super().value(term, indices, bound)
        except Undefined:
            return 7


GENERIC = World(5, 2, 0)
WORLDS = [World(*point) for point in product((-1, 0, 1, 2, 3), (-1, 0, 1, 3), (0, 1, 2))]
WORLDS += [TotalWorld(*point) for point in product((-1, 0, 1, 2), (-1, 0, 1), (1, 2))]


def value(world, term):
    """None where there is none."""
    with suppress(Undefined):
        result = world(term)
        return result if abs(result) < inf else None


def truth(world, claim):
    if claim.op not in ("eq", "le", "lt"):
        return value(world, claim)
    left, right = (value(world, side) for side in claim.args)
    if left is None or right is None:
        return None
    gap = 0 if abs(right - left) < 1e-25 * (1 + abs(left)) else right - left
    return {"eq": gap == 0, "le": gap >= 0, "lt": gap > 0}[claim.op]


@cache
def verdicts(claim):
    return [truth(world, claim) for world in WORLDS]


def check(sequent):
    """Where the hypotheses hold the claim is true, or has no value and could not be certified."""
    met = [all(row) for row in zip([True] * len(WORLDS), *map(verdicts, sequent.hypotheses), strict=True)]
    seen = {verdict for verdict, applies in zip(verdicts(sequent.claim), met, strict=True) if applies}
    assert False not in seen, f"accepted: {sequent.hypotheses} |- {sequent.claim}"
    if None in seen:
        with pytest.raises(ProofError):
            check_defined(sequent.hypotheses, sequent.claim)


def combined(firsts, seconds, ops=("add", "mul", "div")):
    return [apply(op, first, second) for op in ops for first in firsts for second in seconds]


CONTEXTS = [(), (n >= 0,), (n >= 1,), (within(k, n),), (k <= n,)]
RANGES = [(0, n), (k, n), (0, k), (n, n + 1), (n, n), (b[k], b[n])]
