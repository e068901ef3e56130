"""Two facts about exponentials that the canonical form can show for all inputs. Both are sufficient, not necessary."""

from collections.abc import Iterator

from . import algebra
from .algebra import Number


def cannot_overflow(exponent: Number, result: Number) -> bool:
    """Whether `result` = e^exponent is shown to fit in fp32.

    It is at most 1 if the exponent is a number minus a maximum that covers it, or a score minus its logsumexp.
    """
    if exponent.constant is not None or exponent.sign == -1:
        return (exponent.constant or 0) < 88  # fp32 ends near e^88.7
    if any(algebra.candidates(exponent + m) <= algebra.candidates(m) for m in _subtracted(exponent)):
        return True
    (monomial, c), *others = result.terms.items()
    return not others and any(  # e^(s - logsumexp) is one of a sum's positive terms over that sum
        factor.kind == "sum"
        and n == -1
        and factor.positive
        and 0 < c <= factor.argument.terms.get(monomial - {(factor, n)}, 0)
        for factor, n in monomial
    )


def can_underflow(x: Number) -> bool:
    """Whether x is a sum of exponentials, none of which is shown to be at least 1 whatever the inputs."""
    if x.sign != 1 or not all(monomial and all(f.kind == "exp" for f, _ in monomial) for monomial in x.terms):
        return False
    exponents = [algebra.log(Number({monomial: 1})) for monomial in x.terms]
    # If every candidate for the maximum has its own term, then the term of the one that wins is e^0.
    return not any(algebra.candidates(m) <= {e + m for e in exponents} for m in _subtracted(exponents[0]))


def _subtracted(x: Number) -> Iterator[Number]:
    """Each term of x that holds a maximum, negated."""
    for monomial, c in x.terms.items():
        if any(factor.kind == "max" for factor, _ in monomial):
            yield Number({monomial: -c})
