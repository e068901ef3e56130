"""The values that a free symbol may take, as an author names them and as a page shows them."""

import re
from contextlib import suppress
from fractions import Fraction
from functools import cache

from .core.terms import INTEGER_DOMAINS, REAL_DOMAINS, Interval, ProofError

_NAMED = {"nonnegative": "[0, inf)", "nonpositive": "(-inf, 0]", "negative": "(-inf, 0)"}
_NUMBER = r"[-\d./]+(?:e-?\d{1,3})?"
_WRITTEN = re.compile(rf"([(\[])\s*({_NUMBER}|-inf)\s*,\s*({_NUMBER}|\+?inf)\s*([)\]])")


def domain_of(name: str) -> str | Interval:
    """A domain by its name, or an interval as mathematics writes it: "(0, 1]", say."""
    if name in INTEGER_DOMAINS + REAL_DOMAINS:
        return name
    spelled = re.sub("oo|∞", "inf", re.sub("^no[nt][ -]", "non", str(name)))
    if written := _WRITTEN.fullmatch(_NAMED.get(spelled, spelled)):
        with suppress(ValueError, ZeroDivisionError):
            low, high = (None if "inf" in end else Fraction(end) for end in written.group(2, 3))
            if low is high is None:
                return "real"
            ends = ("(" if low is None else written[1]) + (")" if high is None else written[4])
            return Interval(low, high, ends)
    known = ", ".join(map(repr, (*REAL_DOMAINS, *_NAMED, "integer", "size")))
    raise ProofError(f"unknown domain {name!r}: it is one of {known}, or an interval such as '(0, 1]'")


def contains(interval: Interval, x: Fraction) -> bool:
    low, high, ends = interval.low, interval.high, interval.ends
    above = low is None or low < x or (low == x and ends[0] == "[")
    return above and (high is None or x < high or (x == high and ends[1] == "]"))


@cache
def samples(interval: Interval) -> list[Fraction]:
    """Some of its numbers, with each end that belongs to it, and the simplest first."""
    low = interval.low if interval.low is not None else -2 if interval.high is None else interval.high - 2
    high = interval.high if interval.high is not None else max(low + 2, 2)
    points = (low + (high - low) * Fraction(n, 8) for n in range(9))
    return sorted((x for x in points if contains(interval, x)), key=lambda x: (x.denominator, abs(x)))


def interval_latex(interval: Interval) -> str:
    """The statement that # lies in it."""
    low, high, left, right = interval.low, interval.high, interval.ends[0], interval.ends[1]
    if high is None:
        return rf"# \ge {low}" if left == "[" else f"# > {low}"
    if low is None:
        return rf"# \le {high}" if right == "]" else f"# < {high}"
    return rf"# \in {left}{low}, {high}{right}"
