"""How large a term may be. A limit can only refuse, so the core need not trust it."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from math import comb, prod
from typing import TYPE_CHECKING

from .errors import TooLarge

if TYPE_CHECKING:
    from .core.normal import Form

DEPTH = 1000  # operations inside each other, counted through definitions
VISITS = 100_000  # to the distinct parts of one term
MONOMIALS = 50_000  # in one product that algebra multiplies out
DEGREE = 1000  # of a polynomial that algebra factors or divides
FACTS = 20_000  # that the solver is told in one query
WRITTEN = 100_000  # symbols, when a term is written out with each shared part repeated


def at_most(amount: int, limit: int, what: str) -> None:
    if amount > limit:
        raise TooLarge(f"too large: the limit is {limit:,} {what}. Use Sum or loop, or take smaller steps")


@contextmanager
def room() -> Iterator[None]:
    """Let Python recurse through a term of the greatest depth, for as long as this lasts."""
    before = sys.getrecursionlimit()
    sys.setrecursionlimit(max(before, 12 * DEPTH))
    try:
        yield
    except RecursionError:
        raise TooLarge(f"too large: the limit is {12 * DEPTH:,} nested calls, through lemmas and passes") from None
    finally:
        sys.setrecursionlimit(before)


def check_product(left: tuple[Form, ...], right: tuple[Form, ...]) -> None:
    """Refuse two sums of monomials that would take too long to multiply out."""
    at_most(len(left) * len(right), MONOMIALS, "terms in a product that algebra multiplies out")
    coefficients = (monomial.as_coeff_Mul()[0] for monomial in left)
    at_most(max(abs(n.p * n.q).bit_length() for n in coefficients), 100 * DEGREE, "bits in a coefficient")


def check_powers(powers: set[Form]) -> None:
    """Refuse a form with these powers in it, if sympy would take too long to factor it or to find one denominator."""
    at_most(max((abs(power.exp) for power in powers), default=0), DEGREE, "for the degree of a polynomial")
    denominators = {power.base for power in powers if power.base.is_Add}
    variables = len(set().union(*(base.free_symbols for base in denominators)))
    terms = min(prod(len(base.args) for base in denominators), comb(len(denominators) + variables, variables))
    at_most(terms, MONOMIALS, "terms in a common denominator")
