"""The functions of one number, in one table. The core has five of them, and the others are written in those."""

import operator
from collections.abc import Callable
from functools import cache, reduce
from typing import Any, NamedTuple

from .core.limits import DEPTH, at_most
from .core.terms import Operand, Term, apply, lift
from .matrices.terms import HOLES, MatrixTerm, entrywise, mapped
from .spelling import SpelledTerm


class Function(NamedTuple):
    build: Callable[[Operand], Any]
    latex: str  # #0 is the argument
    numpy: str | None  # its name there. Without one, `verify` computes it from its parts


FUNCTIONS: dict[str, Function] = {}
"""By their names in Python."""


def _function(latex: str, numpy: str | None) -> Callable[[Callable[[Operand], Term]], Callable[..., Any]]:
    def enter(build: Callable[[Operand], Term]) -> Callable[..., Any]:
        FUNCTIONS[build.__name__] = Function(entrywise(build), latex, numpy)
        if numpy:  # np.exp(term) calls term.exp()
            setattr(SpelledTerm, numpy, entrywise(build))
        return FUNCTIONS[build.__name__].build

    return enter


@_function("e^{#0}", "exp")
def exp(a: Operand) -> Term:
    """e to the power a."""
    return apply("exp", a)


@_function(r"\log #0", "log")
def log(a: Operand) -> Term:
    """The natural logarithm."""
    return apply("log", a)


@_function(r"\sqrt{#0}", "sqrt")
def sqrt(a: Operand) -> Term:
    """The square root of a number that is not negative."""
    return apply("sqrt", a)


@_function(r"\sin\left(#0\right)", "sin")
def sin(a: Operand) -> Term:
    """The sine."""
    return apply("sin", a)


@_function(r"\cos\left(#0\right)", "cos")
def cos(a: Operand) -> Term:
    """The cosine."""
    return apply("cos", a)


@_function("2^{#0}", "exp2")
def exp2(a: Operand) -> Term:
    """2 to the power a."""
    return exp(log(2) * a)


@_function(r"\log_{2} #0", "log2")
def log2(a: Operand) -> Term:
    """The logarithm to base 2."""
    return log(a) / log(2)


@_function(r"\mathrm{sigmoid}\left(#0\right)", None)
def sigmoid(a: Operand) -> Term:
    """1 / (1 + e^-a)."""
    return 1 / (1 + exp(-lift(a)))


@_function(r"\tanh\left(#0\right)", "tanh")
def tanh(a: Operand) -> Term:
    """The hyperbolic tangent."""
    return 1 - 2 / (1 + exp(2 * lift(a)))


@_function(r"\left|#0\right|", "absolute")
def Abs(a: Operand) -> Term:
    """The absolute value."""
    return apply("max", a, -lift(a))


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
    templates = [(name, function.build(HOLES[0][()])) for name, function in FUNCTIONS.items()]
    templates.sort(key=lambda pair: -pair[1].size)
    return {term.op: [pair for pair in templates if pair[1].op == term.op] for _, term in templates}


def _fits(template: Term, term: Term, arguments: set[Term]) -> bool:
    if template.value == HOLES[0]:
        arguments.add(term)
        return True
    is_alike = (template.op, template.value) == (term.op, term.value)
    return is_alike and all(_fits(*pair, arguments) for pair in zip(template.args, term.args, strict=True))
