"""All that the core assumes of each function of one number, but for the algebra that `normal` does with it."""

from collections.abc import Callable
from typing import NamedTuple

from .terms import Term, apply


class Function(NamedTuple):
    """In terms of the argument a, the value y, and the argument's derivative da."""

    law: Callable[[Term, Term], Term]  # what the solver is told
    slope: Callable[[Term, Term, Term], Term]


FUNCTIONS = {
    "exp": Function(lambda a, y: 1 + a <= y, lambda a, y, da: y * da),
    "log": Function(lambda a, y: (a <= 0) | (1 + y <= a), lambda a, y, da: da / a),
    "sqrt": Function(lambda a, y: (a < 0) | ((y >= 0) & apply("eq", y * y, a)), lambda a, y, da: da / (2 * y)),
    "sin": Function(lambda a, y: _on_the_circle(y, apply("cos", a)), lambda a, y, da: apply("cos", a) * da),
    "cos": Function(lambda a, y: _on_the_circle(apply("sin", a), y), lambda a, y, da: -apply("sin", a) * da),
}

# What an operation's last argument must be for it to have a value. A positive number will always do.
DOMAINS: dict[str, tuple[Callable[[Term], Term], str]] = {
    "div": (lambda a: ~apply("eq", a, 0), "to divide"),
    "floordiv": (lambda a: a > 0, "to divide"),
    "log": (lambda a: a > 0, "to take its log"),
    "sqrt": (lambda a: a >= 0, "to take its square root"),
}


def _on_the_circle(y: Term, x: Term) -> Term:
    return apply("eq", x * x + y * y, 1)
