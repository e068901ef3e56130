"""What the solver tries, and for how long. A bad choice loses a proof, but the core makes each fact that it tells."""

from __future__ import annotations

from functools import lru_cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .core.terms import Term

QUICK_STEPS, THOROUGH_STEPS = 50_000, 300_000
HIGH_DEGREE = 32  # beyond which products are first tried as unknowns
LONG = 2000  # characters, beyond which an expression gets a name


def witnesses(goal: Term) -> list[Term]:
    """The indices at which to try each "for all"."""
    subscripts = [index for term in goal.walk() if term.op == "entry" for index in term.args]
    subscripts += [term for term in goal.walk() if term.value in goal.indices]
    subscripts += [term.args[1] for term in goal.walk() if term.op in ("sum", "prod", "bigmax", "forall")]
    return [index for index in dict.fromkeys(subscripts) if not index.loose]


@lru_cache(maxsize=1 << 14)
def degree(term: Term) -> int:
    """Roughly, as a polynomial over one denominator."""
    degrees = [degree(arg) for arg in term.args]
    if term.op in ("mul", "div"):
        return degrees[0] + degrees[1] * (2 if term.op == "div" else 1)
    return max([int(term.op in ("entry", "bound")), *degrees])
