"""Facts about exponentials that the canonical form can show for all inputs. Each is sufficient, not necessary."""

import math
from collections.abc import Iterator

from . import algebra
from .algebra import Atom, Number, Rational


def cannot_overflow(exponent: Number, result: Number) -> bool:
    """Whether `result` = e^exponent is shown to fit in fp32.

    It is at most 1 if the exponent is a number minus a maximum that covers it, or a score minus its logsumexp. Failing
    that, the exponent may be bounded, as -|x|, min(x, 80) and the log of a gate are.
    """
    if any(algebra.candidates(exponent + m) <= algebra.candidates(m) for m in _subtracted(exponent)):
        return True
    (monomial, c), *others = result.terms.items()
    is_share = not others and any(  # e^(s - logsumexp) is one of a sum's positive terms over that sum
        factor.kind == "sum"
        and n == -1
        and factor.positive
        and 0 < c <= factor.argument.terms.get(monomial - {(factor, n)}, 0)
        for factor, n in monomial
    )
    return is_share or any(bounds(x)[1] < 88 for x in _raised(exponent))  # fp32 ends near e^88.7


def _raised(x: Number) -> Iterator[Number]:
    """x, and then a number that is no smaller: softplus is at least 0 and at least its argument."""
    yield x
    for monomial, c in x.terms.items():
        for factor, n in monomial:
            is_softplus = factor.kind == "log" and factor.argument.sign == 1 and len(factor.argument.terms) == 2
            if is_softplus and n == 1 and (weight := Number({monomial - {(factor, n)}: c})).sign == -1:
                rest, terms = x - Number({monomial: c}), (Number({m: k}) for m, k in factor.argument.terms.items())
                x = min((rest + weight * algebra.log(term) for term in terms), key=lambda y: len(y.terms))
                break
    yield x


def can_underflow(x: Number) -> bool:
    """Whether x is a sum of exponentials, none of which is shown to be at least 1 whatever the inputs."""
    if x.sign != 1 or not all(monomial and all(f.kind == "exp" for f, _ in monomial) for monomial in x.terms):
        return False
    exponents = [algebra.log(Number({monomial: 1})) for monomial in x.terms]
    # If every candidate for the maximum has its own term, then the term of the one that wins is e^0.
    return not any(algebra.candidates(m) <= {e + m for e in exponents} for m in _subtracted(exponents[0]))


def may_fade(x: Number) -> bool:
    """Whether every term of x holds an exponential, and some hold a quotient, as a sigmoid or a probability does."""
    kinds = [{factor.kind for factor, _ in monomial if _holds_exp(factor)} for monomial in x.terms]
    return all(kinds) and any("sum" in found for found in kinds)


def bounds(x: Number) -> tuple[float, float]:
    """An interval that holds x for all inputs at which it has a value."""
    least = most = 0.0
    for monomial, c in x.terms.items():
        ends = [float(c)]
        for factor, n in monomial:
            products = [a * b if a and b else 0.0 for a in ends for b in _power_bounds(factor, n)]
            ends = [min(products), max(products)]
        least, most = least + ends[0], most + ends[-1]
    return least, most


def _power_bounds(base: Atom, n: Rational) -> tuple[float, float]:
    least, most = 0.0 if base.positive or base.kind == "sqrt" else -math.inf, math.inf
    if base.kind == "unknown" and isinstance(base.argument, tuple):  # an input's entry, with its limits
        least, most = base.argument[-2:]
    elif base.kind in ("tanh", "erf", "sin", "cos"):
        least, most = -1, 1
    elif base.kind == "log":
        low, high = bounds(base.argument - algebra.ONE)
        least, most = 0.0 if low >= 0 else -math.inf, 0.0 if high <= 0 else math.inf
    elif base.kind == "max":
        lows, highs = zip(*map(bounds, base.argument), strict=True)
        is_absolute = any(-x in base.argument for x in base.argument)
        least, most = max(*lows, 0 if is_absolute else -math.inf), max(highs)
    elif base.kind == "where":
        lows, highs = zip(*map(bounds, base.argument[1:]), strict=True)
        least, most = min(lows), max(highs)
    if n == 1:
        return least, most
    return (0.0 if least >= 0 or n % 2 == 0 else -math.inf), math.inf


def _holds_exp(factor: Atom) -> bool:
    if factor.kind == "sum":
        return any(_holds_exp(inner) for monomial in factor.argument.terms for inner, _ in monomial)
    return factor.kind == "exp"


def _subtracted(x: Number) -> Iterator[Number]:
    """Each term of x that holds a maximum, negated."""
    for monomial, c in x.terms.items():
        if any(factor.kind == "max" for factor, _ in monomial):
            yield Number({monomial: -c})
