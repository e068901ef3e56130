"""The verdict `equal`. Exact forms or residues can show that it holds; only a counterexample shows that it does not."""

from itertools import chain
from typing import NamedTuple

import numpy as np

from ..numbers.exact import Exact, Undefined, same
from ..numbers.field import Field, agree
from .report import Verdict
from .runs import Case, Run
from .search import Search

_ATTEMPTS = 16  # further random inputs, when equality was not shown
_SMOOTH = {"add", "sub", "neg", "mul", "fma", "exp", "exp2", "expm1", "tanh", "erf", "sin", "cos"}
_OPAQUE = {"sqrt", "rsqrt", "log", "log2", "log1p", "tanh", "erf", "sin", "cos", "floor", "ceil"}
_PIECEWISE = {"max", "maximum", "min", "minimum", "abs"}


class _Open(NamedTuple):
    """An element that is not shown equal, and the reason if one side has no value."""

    name: str
    place: tuple[int, ...]
    reason: str | None = None


def run_in_the_field(case: Case) -> Run:
    """On the first input at which the formula has a value, if there is one."""
    for draw in case.draws.generic():
        run = Run(case, Field(case.seed, draw.values))
        if run.obstacle or not any(np.isnan(x["value"]).any() for x in run.expected.values() if x.dtype.names):
            break
    return run


def equality(case: Case, run: Run, search: Search) -> Verdict:
    """The verdict on a run in the exact or the field domain."""
    if run.obstacle:
        return run.obstacle
    domain = run.domain
    element = _first_open(run)
    if element:
        search.explore()
        search.attempt_all(chain(case.draws.generic(), map(case.draws.random, range(1, _ATTEMPTS))))
    elif isinstance(domain, Exact) and domain.is_partial:
        search.explore()
    elif isinstance(domain, Field) and domain.used - _SMOOTH:  # else the residues speak for every input
        search.explore(ordinary=run)
    if "equal" in search.failures:
        return search.failures["equal"]
    if element:
        return Verdict("undecided", run.describe(element.name, element.place, _why_open(element, run, search)))
    if isinstance(domain, Field):
        also = f"; within a millionth of it on {search.count} hard inputs" * bool(search.count)
        return Verdict("passed", f"equal to the formula in a randomised test with no rounding, at these shapes{also}")
    assert isinstance(domain, Exact)
    if domain.doubt:
        return Verdict("undecided", f"a comparison depends on {domain.doubt}")
    also = f"; on {search.count} inputs tried, it has a value where the formula has one" * domain.is_partial
    return Verdict(
        "passed", f"equal to the formula for all real inputs at which both are defined, at these shapes{also}"
    )


def _first_open(run: Run) -> _Open | None:
    for name, expected in run.expected.items():
        actual = run.results[name]
        if name not in run.integer_outputs and isinstance(run.domain, Exact):
            for (place, a), b in zip(np.ndenumerate(actual), expected.flat, strict=True):
                if isinstance(b, Undefined):
                    return _Open(name, place, f"cannot be compared: the formula for it holds {b}")
                if isinstance(a, Undefined):
                    return _Open(name, place, f"may have no value, though no input shows it: it holds {a}")
                if not same(a, b):
                    return _Open(name, place)
        elif len(wrong := np.argwhere(actual != expected if name in run.integer_outputs else ~agree(actual, expected))):
            return _Open(name, tuple(wrong[0].tolist()))
    return None


def _why_open(element: _Open, run: Run, search: Search) -> str:
    if element.reason:
        return element.reason
    if not (count := search.compared[element.name][element.place] if search.compared else 0):
        return "cannot be compared: on each input tried, the formula has no value, or one side's is too uncertain"
    functions = sorted(run.domain.used & (_OPAQUE | _PIECEWISE if isinstance(run.domain, Exact) else _OPAQUE))
    reasons = ["a constant may be rounded differently on the two sides"] * search.has_rounded_constant
    reasons += [f"it may take a law of {' or '.join(functions)} that this mode does not know"] * bool(functions)
    reasons += ["the two may differ by very little, or on other inputs"]
    agreement = f"is not shown equal to the formula, though it is close on {count} input{'s' * int(count > 1)}"
    return f"{agreement}\n{'; or '.join(reasons).capitalize()}"
