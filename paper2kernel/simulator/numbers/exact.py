"""The exact domain: object arrays of `algebra.Number`s, the two infinities (as floats) and `Undefined`s."""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from ..errors import Location, Unsupported
from ..running.ir import Array
from . import algebra, stability
from .algebra import ZERO, Number
from .cases import Cases, Stuck, open_test
from .conditions import ANY, SIGNS, TIE, Condition, Facts, Test, Tree, chosen, graft, tree_of
from .symbolic import Limits, Symbolic

_WORK_LIMIT = 5_000_000  # terms made: about a minute
_WIDE = 64
_DEPTH = 10  # outcomes taken in one run


class TooManyCases(Unsupported):
    """A kernel can go too many ways."""

    def __init__(self) -> None:
        super().__init__(
            "exact mode would have to follow too many outcomes of comparisons that depend on the inputs: "
            'use smaller shapes, or mode="field"'
        )


class Undefined:
    """A value that cannot be relied on. It spreads as NaN does, and matters only if it reaches an output."""

    def __init__(self, reason: str, location: Location | None, is_unstable: bool = False) -> None:
        self.reason, self.location, self.is_unstable = reason, location, is_unstable

    def __str__(self) -> str:
        return f"{self.reason} at {self.location}" if self.location else self.reason


class Saturating(Undefined):
    """A positive `number` that fp32 may hold as +inf. Its inverse is then 0, which is as good as right: a sigmoid."""

    def __init__(self, number: Number, location: Location | None) -> None:
        super().__init__("an exponential that may overflow", location, is_unstable=True)
        self.number = number


Value = Number | float | Undefined


class Exact(Symbolic):
    """With `guarded`, an exponential that may overflow, or a divisor that may underflow to 0, is `Undefined`.

    A comparison that only chooses between numbers stays open. Where an outcome is needed, for an `if`, a mask or an
    index, the run takes one and adds it to `facts`. The facts of a run that would take the other go to `forks`.
    """

    dtype = np.dtype(object)
    defers = True

    def __init__(self, guarded: bool, facts: Facts | None = None) -> None:
        self._guarded = guarded
        self.facts = facts or Facts()
        self.forks: list[Facts] = []
        self.doubt: Undefined | None = None
        """An undefined value that was compared. That gave False, as NaN would, but garbage could give True."""
        self.is_partial = False
        """Whether the kernel has a divisor, a logarithm or a root that is not shown to have a value on all inputs."""
        self.has_saturated = False
        self.faint: Undefined | None = None
        """A divisor, or a logarithm's argument, that is made of sigmoids or probabilities and so may underflow."""
        self._work = 0
        super().__init__()

    def _map(self, function: Callable[..., Any], *arrays: Array) -> np.ndarray:
        result = np.empty(np.broadcast(*arrays).shape, object)
        each = np.frompyfunc(function, len(arrays), 1)
        if result.size < _WIDE:
            self._spend(result.size)
            return each(*arrays, out=result)
        # Most lanes of a wide tile are padding, and hold the very objects that the last one does.
        flat, is_new = [np.broadcast_to(x, result.shape).ravel() for x in arrays], np.zeros(result.size, bool)
        for x in flat:
            identities = np.frombuffer(x.tobytes(), f"u{x.itemsize}")
            is_new |= identities != identities[-1]
        self._spend(int(is_new.sum()) + result.size // _WIDE)
        result.reshape(-1)[:] = each(*(x[-1:] for x in flat))
        result.reshape(-1)[is_new] = each(*(x[is_new] for x in flat))
        return result

    def _spend(self, work: int) -> None:
        self._work += work
        if self._work > _WORK_LIMIT:
            raise Unsupported('these shapes are too large for exact mode: use smaller ones, or mode="field"')

    def numbers(self, values: np.ndarray) -> Array:
        def number(x: float) -> Value:
            return Undefined("a NaN", None) if math.isnan(x) else x if math.isinf(x) else algebra.rational(x)

        return self._map(number, values)

    def undefined(self, dtype: np.dtype, reason: str, location: Location | None) -> Array:
        return np.array(Undefined(reason, location))

    def unknowns(self, name: str, shape: tuple[int, ...]) -> Array:
        self._spend(100 * math.prod(shape))
        serials = np.arange(math.prod(shape)).reshape(shape)
        low, high, ends = self.limits.get(name, Limits())
        is_positive = low > 0 or (low, ends[0]) == (0, "(")
        return self._map(lambda i: algebra.power(algebra.atom("unknown", (name, i, low, high), is_positive)), serials)

    def positive_unknown(self, name: str, near: float) -> Array:
        return np.array(algebra.power(algebra.atom("unknown", name, True)))

    def add(self, a: Array, b: Array) -> Array:
        return self._map(lambda a, b: a + b if type(a) is Number is type(b) else self._sum([a, b]), a, b)

    def _sum(self, values: list[Value]) -> Value:
        special = [x for x in values if not isinstance(x, Number)]
        if not special:
            return algebra.total(values)  # type: ignore[arg-type]
        if isinstance(special[0], Saturating) and all(isinstance(x, Saturating) for x in special):
            rest = [x for x in values if isinstance(x, Number)]
            if stability.bounds(algebra.total(rest))[0] >= 0:
                positive = [x.number for x in values if isinstance(x, Saturating)]
                return Saturating(algebra.total(rest + positive), special[0].location)
        return _undefined(special) or (special[0] if len(set(special)) == 1 else Undefined("inf - inf", self.location))

    def neg(self, x: Array) -> Array:
        return self._map(lambda x: _undefined([x]) if isinstance(x, Undefined) else -x, x)

    def mul(self, a: Array, b: Array) -> Array:
        return self._map(self._product, a, b)

    def _product(self, a: Value, b: Value) -> Value:
        if isinstance(a, Number) and isinstance(b, Number):
            if work := len(a.terms) * len(b.terms):
                self._spend(work)
                return a * b
            return ZERO
        if undefined := _undefined([a, b]):
            return undefined
        first, second = (x.sign if isinstance(x, Number) else x for x in (a, b))
        if isinstance(first, int | float) and isinstance(second, int | float) and first and second:
            return first * second
        return Undefined("infinity times a number that may be 0", self.location)

    def inverse(self, x: Array) -> Array:
        def inverse(x: Value) -> Value:
            if isinstance(x, Saturating):
                x, self.has_saturated = x.number, True
            if not isinstance(x, Number):
                return x if isinstance(x, Undefined) else ZERO
            self._needs(x, -1, 1)
            return self._vanishing(x) or (
                algebra.inverse(x) if x.terms else Undefined("a division by 0", self.location)
            )

        return self._map(inverse, x)

    def _needs(self, x: Number, *signs: int) -> None:
        if x.terms and not self.in_formula and x.sign not in signs:
            self.is_partial = True

    def _vanishing(self, x: Number) -> Undefined | None:
        if self._guarded and not self.in_formula:  # the formula is mathematics, and may exponentiate what it likes
            if stability.can_underflow(x):
                return Undefined("a sum of exponentials that may underflow to 0", self.location, is_unstable=True)
            if self.faint is None and stability.may_fade(x):
                self.faint = Undefined("a quotient of exponentials that may underflow to 0", self.location)
        return None

    def exp(self, x: Array) -> Array:
        def exp(x: Value) -> Value:
            if not isinstance(x, Number):
                return _undefined([x]) or (ZERO if x == -math.inf else x)
            result = algebra.exp(x)
            if self._guarded and not self.in_formula and not stability.cannot_overflow(x, result):
                return Saturating(result, self.location)
            return result

        return self._map(exp, x)

    def log(self, x: Array) -> Array:
        def log(x: Value) -> Value:
            if x == -math.inf or (isinstance(x, Number) and x.sign == -1):
                return Undefined("the logarithm of a negative number", self.location)
            if not isinstance(x, Number):
                return _undefined([x]) or x
            self._needs(x, 1)
            return self._vanishing(x) or (algebra.log(x) if x.terms else -math.inf)

        return self._map(log, x)

    def opaque(self, name: str, x: Array) -> Array:
        def apply(x: Value) -> Value:
            if isinstance(x, float) and name in ("tanh", "erf"):
                return algebra.rational(math.copysign(1, x))
            if not isinstance(x, Number):
                return _undefined([x]) or Undefined(f"{name} of infinity", self.location)
            if name == "sqrt":
                self._needs(x, 1)
            return algebra.applied(name, x)

        return self._map(apply, x)

    def max(self, a: Array, b: Array) -> Array:
        return self._map(self._larger, a, b)

    def _larger(self, a: Value, b: Value) -> Value:
        if self.limits and isinstance(a, Number) and isinstance(b, Number):  # they may settle it, as in min(g, 0)
            least, most = stability.bounds(a - b)
            if least >= 0 or most <= 0:
                return a if least >= 0 else b
        return _largest([a, b])

    def reduce(self, name: str, x: Array, axis: int) -> Array:
        rows = np.moveaxis(x, axis, -1)
        result = np.empty(rows.shape[:-1], object)
        for index in np.ndindex(result.shape):
            result[index] = (self._sum if name == "add" else _largest)(rows[index].tolist())
        return result

    def matmul(self, a: Array, b: Array) -> Array:
        finite = all(type(x) is Number for operand in (a, b) for x in operand.flat)
        if finite:  # most of a padded tile is zeros, and they can be left out
            used = (a != ZERO).reshape(-1, a.shape[-1]).any(0) & (b != ZERO).any(-1).reshape(-1, a.shape[-1]).any(0)
            a, b = a[..., used], b[..., used, :]
        return self.reduce("add", self.mul(a[..., None], b[..., None, :, :]), -2)

    def _tree(self, signs: frozenset[int], a: Value, b: Value) -> Tree:
        """Whether a - b has one of the signs."""
        if undefined := _undefined([a, b]):
            return undefined
        if not (isinstance(a, Number) and isinstance(b, Number)):
            ends = [x if isinstance(x, float) else 0 for x in (a, b)]
            return (ends[0] > ends[1]) - (ends[0] < ends[1]) in signs
        if (sign := (difference := a - b).sign) is not None:
            return sign in signs
        match [tuple(monomial) for monomial in a.terms]:
            case [((choice, 1),)] if choice.kind == "where" and b.constant is not None and a == algebra.power(choice):
                test, yes, no = choice.argument  # such as a mask that was turned into 1 or 0
                return graft((test, True, False), self._tree(signs, yes, b), self._tree(signs, no, b))
        return Test.of(difference, signs), True, False

    def _decide(self, tree: Tree) -> bool:
        while isinstance(tree, tuple):
            (number, signs), yes, no = tree
            possible = self.facts.signs(number)
            outcomes = sorted(filter(None, (possible & signs, possible - signs)), key=TIE.__eq__) or [ANY]
            if len(outcomes) > 1:
                if len(self.facts) >= _DEPTH:
                    raise TooManyCases
                self.forks.append(self.facts.given(Test(number, outcomes[1])))
                self.facts = self.facts.given(Test(number, outcomes[0]))
            tree = yes if outcomes[0] <= signs else no
        if isinstance(tree, Undefined):
            self.doubt = self.doubt or tree
        return tree is True

    def compare(self, name: str, a: Array, b: Array) -> Array:
        return self._map(lambda a, b: self._decide(self._tree(SIGNS[name], a, b)), a, b).astype(bool)

    def condition(self, name: str, a: Array, b: Array) -> Array:
        lanes = self._map(lambda a, b: Condition(self._tree(SIGNS[name], a, b), self._decide), a, b)
        return lanes.astype(bool) if all(isinstance(lane.tree, bool) for lane in lanes.flat) else lanes

    def where(self, mask: Array, a: Array, b: Array) -> Array:
        def choose(tree: Tree, a: Value, b: Value) -> Value:
            if not isinstance(tree, tuple):
                return a if tree is True else b if tree is False else tree
            a, b = choose(tree[1], a, b), choose(tree[2], a, b)
            if isinstance(a, Number) and isinstance(b, Number):
                return chosen(tree[0], a, b)
            return _undefined([a, b]) or (a if a == b or self._decide((tree[0], True, False)) else b)

        if np.asarray(mask).dtype != object:
            return np.where(mask, a, b)
        return self._map(lambda lane, a, b: choose(tree_of(lane), a, b), mask, a, b)

    def fixed(self, x: Array) -> np.ndarray | None:
        values = self._map(lambda x: x.constant if isinstance(x, Number) else x if isinstance(x, float) else None, x)
        return None if any(value is None for value in values.flat) else values.astype(float)

    def concrete(self, x: Array, dtype: np.dtype) -> Array:
        def settled(x: Value) -> Value:
            with suppress(Stuck, RecursionError):
                while isinstance(x, Number) and _is_made_of_choices(x) and (test := open_test(x)):
                    self._decide((test, True, False))
                    if x == (x := Cases().settled(x, self.facts)):
                        break
            return x

        if (values := self.fixed(self._map(settled, x))) is None:
            raise Unsupported("exact mode cannot take the bits or the integer part of a number that it does not know")
        return values.astype(dtype)


def _is_made_of_choices(x: Number) -> bool:
    """Whether x is a constant in each case, as a count or an index is."""
    factors = (factor for monomial in x.terms for factor, _ in monomial)
    return all(f.kind == "where" and all(map(_is_made_of_choices, f.argument[1:])) for f in factors)


def same(a: Value, b: Value) -> bool:
    """Whether two values are shown equal for all inputs."""
    if isinstance(a, Number) and isinstance(b, Number):
        return a == b or algebra.is_zero(a - b)
    return isinstance(a, float) and a == b


def _undefined(values: list[Any]) -> Undefined | None:
    """The first, as the result of an operation on it."""
    found = next((x for x in values if isinstance(x, Undefined)), None)
    return Undefined(found.reason, found.location, is_unstable=True) if isinstance(found, Saturating) else found


def _largest(values: list[Value]) -> Value:
    numbers = [x for x in values if isinstance(x, Number)]
    return _undefined(values) or (
        math.inf if math.inf in values else algebra.maximum(numbers) if numbers else -math.inf
    )
