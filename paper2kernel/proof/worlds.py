"""One instance of a statement: values for its symbols, drawn when they are first read, and what holds at them."""

from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from itertools import pairwise
from random import Random
from typing import Any

import mpmath

from .core.terms import COMPARISONS, INTEGER_DOMAINS, Context, Interval, Symbol, Term
from .domains import contains, samples
from .errors import TooLarge
from .evaluation import Arithmetic, Entry, Evaluator, Undefined, Values
from .exact import Exact, rational

_TOO_MUCH_WORK = 300_000
_NOISE = 1e-25  # what a central difference may leave of a zero


class Inconclusive(Exception):
    """The instance counts neither for a claim nor against it. The message says why."""


class World(Evaluator):
    """`fixed` has values for whole symbols, and `choices` for entries. For edges, those are the blocks' widths."""

    def __init__(
        self,
        fixed: Values,
        choices: dict[Entry, Any],
        random: Random | None,
        scale: int,
        arithmetic: Arithmetic | None = None,
    ) -> None:
        super().__init__(fixed, arithmetic)
        self.choices, self.random, self.scale = choices, random, scale
        self.chosen: dict[Entry, Any] = {}  # those of the choices that were read
        self.solved: dict[Entry, Any] = {}
        self.seen: dict[Entry, Any] = {}
        self.ranges: dict[Term, bool] = {}  # each binder that was reached, and whether its range ever held anything
        self.sides: tuple[float, float] | None = None
        self.depth = 0

    def meets(self, given: Context) -> bool:
        with suppress(Undefined):
            for hypothesis in given:
                self.solve(hypothesis)
            return all(self(hypothesis) for hypothesis in given)
        return False

    def solve(self, hypothesis: Term) -> None:
        """Chance would rarely meet `size = expression`, so that hypothesis sets the size."""
        if hypothesis.op != "eq" or (left := hypothesis.args[0]).op != "entry" or left.args or left.value.definition:
            return
        value, key = self(hypothesis.args[1]), (left.value, ())
        fits = left.value.domain == "real" or (isinstance(value, int) and left.sort == "i")
        if fits and key not in self.seen and (left.value.domain != "size" or value >= 1):
            self.solved[key] = value

    def holds(self, term: Term, indices: dict[Symbol, int], bound: tuple[int, ...]) -> bool:
        if self.depth or term.op not in COMPARISONS:
            return super().holds(term, indices, bound)
        self.depth += 1  # the comparisons inside this one are conditions, and are taken as they come
        try:
            a, b = (self.real(self.value(arg, indices, bound)) for arg in term.args)
        finally:
            self.depth -= 1
        order = self.order(a, b, term.op)
        self.sides = (float(a), float(b))
        return order < 0 if term.op == "lt" else order == 0 or (term.op == "le" and order < 0)

    def order(self, a: Any, b: Any, op: str) -> int:
        if not (mpmath.isfinite(a) and mpmath.isfinite(b)):
            raise Undefined("a side is not a real number")
        return 0 if op != "lt" and abs(a - b) < _NOISE else self.arithmetic.compare(a, b)

    def span(self, term: Term, indices: dict[Symbol, int], bound: tuple[int, ...]) -> range:
        span = super().span(term, indices, bound)
        self.afford(span.stop - span.start)
        self.ranges[term] = self.ranges.get(term, False) or bool(span)
        return span

    def compute(self, symbol: Symbol, position: tuple[int, ...]) -> Any:
        if symbol.is_loop:
            self.afford(position[0])
        return super().compute(symbol, position)

    def afford(self, work: int) -> None:
        if self.work + work > _TOO_MUCH_WORK:
            raise TooLarge(f"too large: the limit is {_TOO_MUCH_WORK:,} operations in one instance")

    def read(self, symbol: Symbol, position: tuple[int, ...]) -> Any:
        key = (symbol, position)
        if self.solved and key in self.solved:
            value = self.solved[key]
        elif self.values and symbol in self.values:
            try:
                value = super().read(symbol, position)
            except IndexError as error:
                raise Inconclusive(str(error)) from None
        elif symbol.domain == "edges":
            (t,) = position
            self.afford(abs(t))
            value = sum(self.choose((symbol, (s,))) for s in range(min(t, 0), max(t, 0))) * (1 if t > 0 else -1)
        else:
            value = self.choose(key)
        if (symbol.domain, position) != ("edges", (0,)):
            self.seen[key] = value
        return value

    def choose(self, key: Entry) -> Any:
        if (value := self.choices.get(key)) is None:
            value = self.choices[key] = self.drawn(key[0].domain) if self.random else _simplest(key[0].domain)[0]
        return self.chosen.setdefault(key, value)

    def drawn(self, domain: str | Interval) -> Any:
        random, scale = self.random, self.scale
        assert random
        match domain:
            case Interval():
                return random.choice(samples(domain))
            case "real":
                return Fraction(random.randint(-8, 8), 4)
            case "positive":
                return Fraction(random.randint(1, 8), 4)
            case "bit":
                return int(random.random() < 0.6)
            case "edges":
                return random.randint(1, min(scale, 3))
            case "size":
                return scale if random.random() < 0.4 else random.randint(1, scale)
        return random.choice((-1, scale + 1)) if random.random() < 0.15 else random.randint(0, scale)

    def simplifications(self) -> Iterator[tuple[Entry, Any]]:
        for key in sorted(self.chosen, key=lambda key: (key[0].domain != "size", key[0].domain != "index")):
            value = self.chosen[key]
            for candidate in _simplest(key[0].domain):
                if candidate == value or abs(candidate) > abs(value) + (value != int(value)):
                    break
                yield key, candidate


class ExactWorld(World):
    """The same instance, in numbers whose comparisons are certain or raise `TooClose`."""

    arithmetic: Exact

    def __init__(self, rough: World, numbers: Exact) -> None:
        super().__init__(rough.values, rough.choices, None, rough.scale, numbers)

    def order(self, a: Any, b: Any, op: str) -> int:
        if not (a.finite and b.finite):
            raise Undefined("a side is not a real number")
        return self.arithmetic.compare(a, b)

    def slope(self, term: Term, varied: Entry, indices: dict[Symbol, int], bound: tuple[int, ...]) -> Any:
        """The derivative from the right, if that from the left is the same."""
        if self.nudge:
            raise Inconclusive("a second derivative cannot be evaluated")
        numbers, here, saved, slopes = self.arithmetic, self.real(self.value(term, indices, bound)), self.memo, []
        try:
            for direction in (1, -1):
                self.memo, self.nudge = {}, (varied, numbers.zero.moving(numbers.number(direction)))
                try:
                    near = self.real(self.value(term, indices, bound))
                except Undefined:  # a quotient 0 / 0, say, which may well have a limit
                    raise Inconclusive("a derivative could not be evaluated") from None
                if numbers.order(near, here):
                    raise Undefined("it takes the derivative at a jump")
                slopes.append((near.slope or numbers.zero) * direction)
        finally:
            self.memo, self.nudge = saved, None
        if numbers.order(*slopes):
            raise Undefined("it takes the derivative at a kink")
        return slopes[0]


def in_domain(symbol: Symbol, value: Any, rank: int) -> bool:
    """Whether a symbol could have this value, which has `rank` axes."""
    try:
        if rank:
            entries = [value[index] for index in range(len(value))]
            rising = symbol.domain != "edges" or (entries[0] == 0 and all(a < b for a, b in pairwise(entries)))
            return rising and all(in_domain(symbol, entry, rank - 1) for entry in entries)
        number = rational(value)
    except (TypeError, ValueError, OverflowError, LookupError):  # not an array, not a number, or not finite
        return False
    if isinstance(symbol.domain, Interval):
        return contains(symbol.domain, number)
    if symbol.domain in INTEGER_DOMAINS and number.denominator != 1:
        return False
    return number > 0 if symbol.domain in ("size", "positive") else symbol.domain != "bit" or number in (0, 1)


def _simplest(domain: str | Interval) -> list[Any]:
    if isinstance(domain, Interval):
        return samples(domain)
    if domain in ("size", "edges", "positive"):
        return list(range(1, 40))
    return [0, 1] if domain == "bit" else [0, *(n * sign for n in range(1, 40) for sign in (1, -1))]
