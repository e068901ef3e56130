"""How Python shows a term, and the spellings that stand for other terms. No rule of the core uses any of this."""

from __future__ import annotations

import math
from fractions import Fraction
from typing import TYPE_CHECKING, Any, NoReturn

from .core.limits import ProofError

if TYPE_CHECKING:
    from .core.terms import Operand, Term


class Misspelled(ProofError, TypeError, AttributeError):
    """Python would have raised one of its own errors. This one says what to write instead."""


def advice(value: object) -> str:
    """What to write for something that is not a term."""
    if isinstance(value, float):
        if not math.isfinite(value):
            return ": only a loop may start at -inf, and every range is finite"
        exact = Fraction(str(value))
        return f": write {exact if exact.denominator == 1 else repr(exact)}"
    if isinstance(value, bool):
        return ": write Eq(a, b) for a == b, and ~Eq(a, b) for a != b"
    return ": write one entry of an Array, or declare a Matrix" if isinstance(value, Spelled | slice) else ""


class Spelled:
    """A symbol or a term."""

    def __repr__(self) -> str:
        from .printing import text

        return text(self)

    def _repr_latex_(self) -> str:
        from .printing import latex

        return f"$\\displaystyle {latex(self)}$"

    def _no_matrix(self: Any, other: Any = None) -> Any:
        if getattr(other, "sort", None) == "m":  # it knows more
            return NotImplemented
        if isinstance(self, SpelledTerm):
            raise Misspelled(f"{self} is one number: .T and @ are for what is declared with Matrix")
        entry = f"{self.name}[{', '.join('ijklmn'[: self.rank]) or '()'}]"
        kind = "Matrix" if self.rank else "Real"
        raise Misspelled(f"{self.name} is a whole array: write an entry, {entry}, or declare it with {kind}")

    if not TYPE_CHECKING:
        __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __truediv__ = __rtruediv__ = _no_matrix
        __matmul__ = __rmatmul__ = __pow__ = __neg__ = __abs__ = __le__ = __lt__ = __ge__ = __gt__ = _no_matrix
        T = property(_no_matrix)


class SpelledTerm(Spelled):
    def __pow__(self: Any, exponent: Operand) -> Term:
        from .functions import power

        return power(self, exponent)

    def __rpow__(self: Any, base: Operand) -> Term:
        from .functions import power

        return power(base, self)

    def __abs__(self) -> Term:
        from .functions import Abs

        return Abs(self)

    def __bool__(self) -> bool:
        cure = "write (a <= b) & (b <= c), and Eq(a, b) for an equation. For max, min and if, write Max, Min and where"
        raise ProofError(f"a term has no truth value: {cure}")

    def __float__(self) -> float:
        raise Misspelled(f"{self} is no float: import sqrt, exp and the like from paper2kernel.proof, or use evaluate")

    def __index__(self) -> int:
        raise Misspelled(f"{self} is no int: write Sum, Prod or loop for a range that ends at it")

    def _sympy_(self) -> NoReturn:
        raise Misspelled(f"{self} is not sympy's: import sin and the like from paper2kernel.proof, or use to_sympy")
