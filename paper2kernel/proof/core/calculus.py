"""Partial derivatives. To vary an entry of a defined array is to add to it, as backpropagation does: what is computed
from the entry follows, and what it was computed from stays."""

from functools import cache, reduce
from operator import mul

from .terms import ProofError, Term, apply, assign, bind, lift


def derivative(term: Term, varied: Term) -> Term:
    """The caller has checked that `term` is defined. With only these operations it is then differentiable."""

    @cache
    def d(u: Term) -> Term:
        if varied.value not in u.reach:
            return lift(0)
        match u.op, u.args:
            case "entry", indices if u.value == varied.value:
                deltas = [apply("where", apply("eq", i, k), 1, 0) for i, k in zip(indices, varied.args, strict=True)]
                return reduce(mul, deltas, lift(1))
            case "entry", indices if not u.value.is_loop:
                return d(assign(u.value.definition.body, u.value.definition.parameters, indices))
            case "add" | "sub", (a, b):
                return u.rebuilt([d(a), d(b)])
            case "mul", (a, b):
                return d(a) * b + a * d(b)
            case "div", (a, b):
                return (d(a) - u * d(b)) / b
            case "exp", (a,):
                return u * d(a)
            case "log", (a,):
                return d(a) / a
            case "where", (condition, a, b) if varied.value not in condition.reach:
                return u.rebuilt([condition, d(a), d(b)])
            case "sum", (low, high, _):
                index, body = u.opened()
                return bind("sum", index, low, high, d(body))
        raise ProofError(f"cannot differentiate {u}: no rule covers a maximum, a loop, a jump or a second derivative")

    return d(term)
