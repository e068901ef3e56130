"""How large a term may be, and how a recursion over one stays within bounds. A limit can only refuse."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

DEPTH = 1000  # operations inside each other, counted through definitions
VISITS = 100_000  # to the distinct parts of one term
MONOMIALS = 50_000  # in one product that algebra multiplies out
DEGREE = 1000  # of a polynomial that algebra factors or divides
FACTS = 20_000  # that the solver is told in one query
WRITTEN = 100_000  # symbols, when a term is written out with each shared part repeated

Result = TypeVar("Result")


class ProofError(Exception):
    """A term is malformed, or a proof does not go through. The message names the cause."""


class TooLarge(ProofError):
    """A term, or the work on it, is past one of the limits."""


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


def once(visit: Callable[..., Result]) -> Callable[..., Result]:
    """Make a recursion visit a shared part only once. It goes by identity, so each binder keeps its index's name."""
    seen: dict[tuple[Any, ...], tuple[Any, Result]] = {}

    def remembered(term: Any, *rest: Any) -> Result:
        if (key := (id(term), *rest)) not in seen:
            at_most(len(seen), VISITS, "parts in one term")
            seen[key] = term, visit(term, *rest)  # holding the term keeps its id its own
        return seen[key][1]

    return remembered
