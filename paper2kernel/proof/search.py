"""The second check: try a statement on seeded small instances, with ties, zeros and empty ranges among them."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from random import Random
from typing import Any

from .core.terms import INTEGER_DOMAINS, Context, Term
from .errors import TooLarge
from .evaluation import Entry, Undefined, Values
from .exact import Exact, Number, TooClose, rational
from .limits import room
from .printing import latex, text
from .worlds import ExactWorld, Inconclusive, World, in_domain

Draw = Callable[[Random], Values]

_SCALES = (1, 2, 3, 4, 6, 12, 40)
_ATTEMPTS = 150  # at each scale, to meet the hypotheses
_WORK = 1500  # evaluation steps in one instance, beyond which no larger scale is tried
_SHRINKING = 500_000  # evaluation steps, after which a counterexample is shown as it is
_DIGITS = (60, 600, 3000)
_exact = cache(Exact)


@dataclass(frozen=True)
class Counterexample:
    """Values in the symbols' domains that meet the hypotheses, at which the claim is false or has no value."""

    values: dict[Term, Fraction]
    sides: tuple[float, float] | None = None  # of the comparison that fails
    undefined: str | None = None

    def __str__(self) -> str:
        at = ", ".join(f"{text(entry)} = {_shown(value)}" for entry, value in self.values.items())
        verdict, why = "undefined" if self.undefined else "false", self.undefined
        if self.sides and not why:
            left, right = (f"{side:.6g}" for side in self.sides)
            if left == right and self.sides[0] != self.sides[1]:
                left, right = map(repr, self.sides)
            why = f"the left side is {left} and the right {right}"
        return verdict + (f" at {at}" if at else "") + (f": {why}" if why else "")

    @property
    def latex(self) -> str:
        return r",\quad ".join(f"{latex(entry)} = {latex(value)}" for entry, value in self.values.items())


@dataclass(frozen=True)
class Trial:
    instances: int  # that met the hypotheses, and at which the claim was decided
    counterexample: Counterexample | None
    doubts: tuple[str, ...] = ()  # why other instances did not count
    empty: tuple[Term, ...] = ()  # the ranges that held nothing, and the loops that made no pass, in every instance


@room()
def try_out(given: Context, claim: Term, draw: Draw | None = None, *, per_scale: int = 4, shrink: bool = True) -> Trial:
    """Look for a counterexample from the smallest sizes up, and shrink it until no single value can be simpler."""
    search = _Search(given, claim, draw)
    with suppress(TooLarge):
        for scale in _SCALES:
            wanted, search.work = search.instances + per_scale, 0
            for _ in range(_ATTEMPTS + per_scale):
                if found := search.attempt(scale, {}):
                    return Trial(search.instances, search.shrunk(*found) if shrink else found[1])
                if search.instances >= wanted and not (given and search.empty and 2 <= scale <= 4):
                    break  # but empty instances meet hypotheses too easily, so go on while there is no other
            if search.work > _WORK and scale >= 3:
                break
    return Trial(search.instances, None, tuple(search.doubts), search.empty)


@room()
def try_at(given: Context, claim: Term, guesses: Iterable[dict[Entry, Any]]) -> Counterexample | None:
    """Look for a counterexample that has the values of one of these guesses."""
    search = _Search(given, claim, None)
    for guess in guesses:
        with suppress(TooLarge):
            for scale in _SCALES[:4]:
                if found := search.attempt(scale, dict(guess)):
                    return search.shrunk(*found)
    return None


class _Search:
    def __init__(self, given: Context, claim: Term, draw: Draw | None) -> None:
        self.given, self.claim, self.draw, self.random = given, claim, draw, Random(0)
        self.instances = self.work = self.too_close = 0
        self.doubts: dict[str, None] = {}
        self.filled: dict[Term, bool] = {}
        self.loops = [part for p in (claim, *given) for part in p.walk() if part.op == "entry" and part.value.is_loop]

    @property
    def empty(self) -> tuple[Term, ...]:
        """Those that the hypotheses may have emptied. What is written as empty is so on purpose."""
        never = (term for term, filled in self.filled.items() if not filled)
        bounds = ((term, term.args[: 1 if term.op == "entry" else 2]) for term in never)
        return tuple(term for term, ends in bounds if any(e.symbols for e in ends) and len(set(ends)) == len(ends))

    def drawn(self) -> Values:
        """What `draw` gives, without what its symbol cannot be. Chance supplies that instead."""
        kept = {}
        for key, value in (self.draw(self.random) if self.draw else {}).items():
            symbol = key.value if isinstance(key, Term) else key
            if symbol.definition is None and in_domain(symbol, value, symbol.rank):
                kept[symbol] = value
            else:
                self.doubts[f"`draw` gave {symbol.name} a value that it cannot have"] = None
        return kept

    def attempt(self, scale: int, choices: dict[Entry, Any]) -> tuple[World, Counterexample] | None:
        world = World(self.drawn(), choices, self.random, scale)
        try:
            if not world.meets(self.given):
                return None
            found = self.refutation(world)
        except (Inconclusive, TooClose, TooLarge) as error:
            self.doubts[str(error) or "two numbers were too close to tell apart"] = None
            if isinstance(error, TooLarge) and (self.instances or world.work > _WORK):  # else try for a smaller one
                raise
            return None
        self.instances, self.work = self.instances + 1, max(self.work, world.work)
        passed = {key[0] for key in world.memo if len(key) == 2 and key[0].is_loop and key[1][0] > 0}
        for term, filled in (*world.ranges.items(), *((entry, entry.value in passed) for entry in self.loops)):
            self.filled[term] = self.filled.get(term, False) or filled
        return (world, found) if found else None

    def refutation(self, rough: World) -> Counterexample | None:
        """A failure in 60 digits may be rounding's doing. It counts only if it is one in exact numbers too."""
        with suppress(Undefined):
            if rough(self.claim):
                return None
        for digits in _DIGITS if self.too_close < 10 else _DIGITS[:1]:  # more digits are slow, and have not helped
            with suppress(TooClose):
                world = ExactWorld(rough, _exact(digits))
                if not world.meets(self.given):
                    raise Inconclusive("only rounding met the hypotheses")
                return self.failure(world)
        self.too_close += 1
        raise TooClose

    def failure(self, world: World) -> Counterexample | None:
        undefined, claim = None, self.claim
        try:
            if world(claim):
                return None
        except Undefined as error:
            undefined = str(error)
        order = sorted(world.seen, key=lambda key: (len(key[1]) > 0, key[0].name, key[1]))
        values = {symbol[position]: _fraction(world.seen[symbol, position]) for symbol, position in order}
        sides = None if undefined else world.sides
        if sides and claim.op in ("le", "lt") and claim.args[0].op == "number":  # 1 <= x is printed as x >= 1
            sides = sides[1], sides[0]
        return Counterexample(values, sides, undefined)

    def shrunk(self, world: World, found: Counterexample) -> Counterexample:
        self.work = 0
        while simpler := self.simpler(world, found):
            world, found = simpler
        return found

    def simpler(self, world: World, found: Counterexample) -> tuple[World, Counterexample] | None:
        for key, value in world.simplifications():
            # A new size or index reads other entries. Try the simplest values for those, and then some random ones.
            redraws = [Random(seed) for seed in range(6)] if not key[1] and key[0].domain in INTEGER_DOMAINS else []
            for random in (None, *redraws):
                if self.work > _SHRINKING:
                    return None
                other, still = World(world.values, {**world.chosen, key: value}, random, world.scale), None
                with suppress(Inconclusive, TooClose, TooLarge):
                    still = self.refutation(other) if other.meets(self.given) else None
                self.work += other.work * (10 if still else 1)
                if still and still.undefined == found.undefined:
                    return other, still
        return None


def _fraction(value: Any) -> Fraction:
    """Only a value that a hypothesis sets can be irrational."""
    if isinstance(value, Number):
        return value.exact if isinstance(value.exact, Fraction) else Fraction(float(value))
    return rational(value)


def _shown(value: Fraction) -> str:
    """The value itself, and no neighbour of it."""
    with suppress(OverflowError):
        if Fraction(short := f"{float(value):g}") == value:
            return short
        if value.denominator > 1 and float(value) == value:
            return repr(float(value))
    return str(value)
