"""The functions of one number. The prover, the second check, the printer and `verify` know each by its row here."""

from collections.abc import Callable
from typing import NamedTuple

from .terms import SIGNATURES, Term, apply


class Primitive(NamedTuple):
    """All that the core assumes of it, but for the algebra in `normal`. mpmath and sympy must know it by its name."""

    latex: str  # #0 is the argument
    law: Callable[[Term, Term], Term]  # of the argument a and the value y: what the solver is told
    slope: Callable[[Term, Term, Term], Term]  # of these and the argument's derivative da
    domain: Callable[[Term], Term] | None = None  # where it has a value, if not everywhere
    smooth: Callable[[Term], Term] | None = None  # where it has a derivative, if not wherever it has a value


class Shorthand(NamedTuple):
    """It is written out at once, so no rule meets it."""

    latex: str
    written: Callable[[Term], Term]


FUNCTIONS: dict[str, Primitive | Shorthand] = {
    "exp": Primitive("e^{#0}", lambda a, y: 1 + a <= y, lambda a, y, da: y * da),
    "log": Primitive(r"\log #0", lambda a, y: (a <= 0) | (1 + y <= a), lambda a, y, da: da / a, lambda a: a > 0),
    "sqrt": Primitive(
        r"\sqrt{#0}",
        law=lambda a, y: (a < 0) | ((y >= 0) & apply("eq", y * y, a)),
        slope=lambda a, y, da: da / (2 * y),
        domain=lambda a: a >= 0,
        smooth=lambda a: a > 0,
    ),
    "sin": Primitive(r"\sin\left(#0\right)", lambda a, y: _on_the_circle(a), lambda a, y, da: apply("cos", a) * da),
    "cos": Primitive(r"\cos\left(#0\right)", lambda a, y: _on_the_circle(a), lambda a, y, da: -apply("sin", a) * da),
    "exp2": Shorthand("2^{#0}", lambda a: apply("exp", apply("log", 2) * a)),
    "log2": Shorthand(r"\log_{2} #0", lambda a: apply("log", a) / apply("log", 2)),
    "sigmoid": Shorthand(r"\mathrm{sigmoid}\left(#0\right)", lambda a: 1 / (1 + apply("exp", -a))),
    "tanh": Shorthand(r"\tanh\left(#0\right)", lambda a: 1 - 2 / (1 + apply("exp", 2 * a))),
    "Abs": Shorthand(r"\left|#0\right|", lambda a: apply("max", a, -a)),
}
PRIMITIVES = {name: row for name, row in FUNCTIONS.items() if isinstance(row, Primitive)}
SIGNATURES.update(dict.fromkeys(PRIMITIVES, ("r", "r")))


def _on_the_circle(angle: Term) -> Term:
    x, y = apply("cos", angle), apply("sin", angle)
    return apply("eq", x * x + y * y, 1)
