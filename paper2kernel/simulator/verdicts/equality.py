"""The verdict `equal`. Exact forms or residues can show that it holds; only a counterexample shows that it does not."""

from collections.abc import Iterator
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from ..numbers.algebra import Number
from ..numbers.cases import Cases, atoms
from ..numbers.exact import Exact, Undefined, same
from ..numbers.field import Field, agree
from ..numbers.symbolic import STEPS
from .paths import has_forked
from .report import Verdict
from .runs import Case, Run, is_gradient
from .search import Search

_ATTEMPTS = 16  # further random inputs, when equality was not shown
_SMOOTH = {"add", "sub", "neg", "mul", "fma", "exp", "exp2", "expm1", "tanh", "erf", "sin", "cos"}
_OPAQUE = {"sqrt", "rsqrt", "log", "log2", "log1p", "tanh", "erf", "sin", "cos", "atan", "pow", *STEPS}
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


def equality(case: Case, runs: list[Run], search: Search) -> Verdict:
    """The verdict on a run in the field, or on the exact runs along every path."""
    if stopped := next((run for run in runs if run.obstacle), None):
        assert stopped.obstacle
        if has_forked(stopped):
            search.explore()
        return search.failures.get("equal", stopped.obstacle)
    domain = runs[0].domain
    is_partial = any(isinstance(run.domain, Exact) and run.domain.is_partial for run in runs)
    elements = ((run, element) for run in runs for element in _open_elements(run))
    if first := next(elements, None):
        search.explore()
        search.attempt_all(chain(case.draws.generic(), map(case.draws.random, range(1, _ATTEMPTS))))
    elif is_partial:
        search.explore()
    elif isinstance(domain, Field) and domain.used - _SMOOTH:  # else the residues speak for every input
        search.explore(ordinary=runs[0])
    if "equal" in search.failures:
        return search.failures["equal"]
    has_excused = False
    for run, element in chain([first], elements) if first else ():
        cases = Cases(partial(_is_kink, case.upstream)) if is_gradient(element.name) else Cases()
        if not _holds_in_each_case(run, element, cases):
            return Verdict("undecided", run.describe(element.name, element.place, _why_open(element, run, search)))
        has_excused |= cases.has_excused
    if isinstance(domain, Field):
        also = f"; within a millionth of it on {search.count} hard inputs" * bool(search.count)
        return Verdict("passed", f"equal to the formula in a randomised test with no rounding, at these shapes{also}")
    if doubt := next((run.domain.doubt for run in runs if isinstance(run.domain, Exact) and run.domain.doubt), None):
        return Verdict("undecided", f"a comparison depends on {doubt}")
    also = "; for gradients, except where two numbers that are compared are equal" * has_excused
    also += f"; on {search.count} inputs tried, it has a value where the formula has one" * is_partial
    return Verdict(
        "passed", f"equal to the formula for all real inputs at which both are defined, at these shapes{also}"
    )


def _open_elements(run: Run) -> Iterator[_Open]:
    for name, expected in run.expected.items():
        actual = run.results[name]
        if name not in run.integer_outputs and isinstance(run.domain, Exact):
            for (place, a), b in zip(np.ndenumerate(actual), expected.flat, strict=True):
                if isinstance(b, Undefined):
                    yield _Open(name, place, f"cannot be compared: the formula for it holds {b}")
                elif isinstance(a, Undefined):
                    yield _Open(name, place, f"may have no value, though no input shows it: it holds {a}")
                elif not same(a, b):
                    yield _Open(name, place)
        elif len(wrong := np.argwhere(actual != expected if name in run.integer_outputs else ~agree(actual, expected))):
            yield _Open(name, tuple(wrong[0].tolist()))


def _holds_in_each_case(run: Run, element: _Open, cases: Cases) -> bool:
    a, b = (side[element.name][element.place] for side in (run.results, run.expected))
    if not (isinstance(run.domain, Exact) and isinstance(a, Number) and isinstance(b, Number)):
        return False
    return cases.is_zero(a - b, run.domain.facts)


def _is_kink(upstream: frozenset[int], tie: Number) -> bool:
    """A derivative need not exist at a tie between inputs. That does not excuse a special gradient, such as 1,
    nor a tie with a rounded number, which holds on a whole interval."""
    names = {f"input {position}" for position in upstream}
    return not any(x.kind in STEPS or (x.kind == "unknown" and x.argument[0] in names) for x in atoms(tie))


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
