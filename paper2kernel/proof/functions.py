"""The rows of the core's table of functions, as an author calls them and as they are found again in a term."""

import operator
import sys
from collections.abc import Callable
from functools import cache, reduce
from typing import Any

from .core.functions import FUNCTIONS, Shorthand
from .core.terms import Operand, Term, apply, lift
from .limits import DEPTH, at_most
from .matrices.terms import HOLES, MatrixTerm, entrywise, mapped
from .spelling import SpelledTerm, refuse_import


def _builder(name: str) -> Callable[..., Any]:
    row = FUNCTIONS[name]

    def build(a: Operand) -> Term:
        return row.written(lift(a)) if isinstance(row, Shorthand) else apply(name, a)

    build.__name__ = build.__qualname__ = name
    build.__doc__ = f"${row.latex.replace('#0', 'a')}$, of a number or of each entry of a matrix."
    return entrywise(build)


def numpy_name(name: str) -> str:
    """What numpy calls a function of the table, if it has it."""
    return {"Abs": "absolute"}.get(name, name)


BUILDERS = {name: _builder(name) for name in FUNCTIONS}
for _name, _build in BUILDERS.items():  # np.exp(term) calls term.exp()
    setattr(SpelledTerm, numpy_name(_name), _build)

# For editors, type checkers and the site's links. `export` reaches every row, named here or not.
exp, log, exp2, log2 = BUILDERS["exp"], BUILDERS["log"], BUILDERS["exp2"], BUILDERS["log2"]
sqrt, sin, cos = BUILDERS["sqrt"], BUILDERS["sin"], BUILDERS["cos"]
sigmoid, tanh, Abs = BUILDERS["sigmoid"], BUILDERS["tanh"], BUILDERS["Abs"]


def export(package: str) -> None:
    """Put every row in the package, and advice for names that it lacks. Tools that read its source stay strict."""
    names = vars(sys.modules[package])
    names["__all__"] += [name for name in BUILDERS if name not in names]
    names.update(BUILDERS, __getattr__=refuse_import)


def power(base: Operand, exponent: Operand) -> Any:
    """`base ** exponent`. An int is a repeated product, and a half a square root. Any other needs a positive base."""
    if isinstance(exponent, MatrixTerm):
        return mapped(power, base, exponent)
    base, exponent = lift(base), lift(exponent)
    if exponent.op != "number" or exponent.value.denominator > 2:
        return exp(log(base) * exponent)
    if exponent.value < 0:
        return 1 / power(base, -exponent.value)
    at_most(exponent.value, DEPTH, "operations inside each other")
    factors = [base] * int(exponent.value) + [sqrt(base)] * (exponent.value.denominator - 1)
    return reduce(operator.mul, factors) if factors else lift(1)


def recognised(term: Term) -> tuple[str, Term] | None:
    """The function's name and its argument, if the term is what a function of the table gives."""
    for name, template in _templates().get(term.op, ()):
        found: set[Term] = set()
        if _fits(template, term, found) and len(found) == 1:
            return name, found.pop()
    return None


@cache
def _templates() -> dict[str, list[tuple[str, Term]]]:
    """By their outermost operation, and the largest first: 2^a is an exponential too."""
    templates = [(name, build(HOLES[0][()])) for name, build in BUILDERS.items()]
    templates.sort(key=lambda pair: -pair[1].size)
    return {term.op: [pair for pair in templates if pair[1].op == term.op] for _, term in templates}


def _fits(template: Term, term: Term, arguments: set[Term]) -> bool:
    if template.value == HOLES[0]:
        arguments.add(term)
        return True
    is_alike = (template.op, template.value) == (term.op, term.value)
    return is_alike and all(_fits(*pair, arguments) for pair in zip(template.args, term.args, strict=True))
