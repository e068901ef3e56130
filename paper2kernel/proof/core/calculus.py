"""Partial derivatives. To vary an entry of a defined array is to add to it, as backpropagation does: what is computed
from the entry follows, and what it was computed from stays."""

from functools import cache, reduce
from operator import mul

from .definitions import Loops, check_defined, expansion, reads
from .functions import PRIMITIVES
from .solver import need
from .terms import COMPARISONS, Context, ProofError, Term, apply, assign, bind, lift

_KINK = "for a derivative to exist"


def derivative(context: Context, term: Term, varied: Term, one_pass: bool) -> Term:
    """The chain rule stops at a loop's entries, unless the term is one and `one_pass` is set."""

    @cache
    def d(u: Term, known: Context, smooth: Loops) -> Term:
        if varied.value not in u.reach:
            return lift(0)
        match u.op, u.args:
            case "entry", indices if u.value == varied.value:
                return reduce(mul, (_delta(i, k) for i, k in zip(indices, varied.args, strict=True)), lift(1))
            case "entry", indices if not u.value.is_loop:
                return d(assign(u.value.definition.body, u.value.definition.parameters, indices), known, smooth)
            case "entry", _:  # by induction: each pass has a derivative, if those before it have
                for read in () if u.value in smooth else reads(known, u):
                    d(*read, smooth | {u.value})
                return apply("diff", u, varied)
            case "add" | "sub" | "mul" | "div" | "max", (a, b):
                da, db = d(a, known, smooth), d(b, known, smooth)
                if u.op == "max":
                    need((*known, ~apply("eq", da, db)), ~apply("eq", a, b), _KINK)  # no kink if both move alike
                    return apply("where", a > b, da, db)
                return da * b + a * db if u.op == "mul" else (da - u * db) / b if u.op == "div" else u.rebuilt([da, db])
            case op, (a,) if row := PRIMITIVES.get(op):
                if row.smooth:
                    need(known, row.smooth(a), _KINK)
                return row.slope(a, u, d(a, known, smooth))
            case "eq" | "le" | "lt" | "and" | "or" | "not", parts:  # a condition must keep its truth all around
                if u.op in COMPARISONS:
                    need(known, ~apply("eq", *parts), _KINK)
                for part in (each for p in parts for each in (p.args if p.op == "max" else [p])):
                    d(part, known, smooth)  # what has a derivative does not jump, and nor does the greater of two such
                return lift(0)
            case "where", (test, a, b):
                d(test, known, smooth)
                return u.rebuilt([test, d(a, (*known, test), smooth), d(b, (*known, ~test), smooth)])
            case "sum" | "prod" | "bigmax", (low, high, body):
                i, at_i = u.opened()
                slope = d(at_i, (*known, *u.covers(i)), smooth)
                if u.op == "prod":
                    slope = u.rebuilt([low, i, body]) * slope * u.rebuilt([i + 1, high, body])
                if u.op == "bigmax":  # only one term may be the greatest
                    need(known, apply("eq", bind("sum", i, low, high, _delta(at_i, u)), 1), _KINK)
                    slope = _delta(at_i, u) * slope
                return bind("sum", i, low, high, slope)
        raise ProofError(f"cannot differentiate {u}: no rule covers a ForAll or a second derivative")

    unmoved = frozenset(s for s in term.loops if s.definition and varied.value not in s.definition.reach)
    check_defined(context, term, unmoved)
    return d(expansion(context, term) if one_pass else term, context, frozenset())


def _delta(a: Term, b: Term) -> Term:
    return apply("where", apply("eq", a, b), 1, 0)
