"""What algebra leaves of a step that fails, turned back into a term for the author to read. No proof rests on it."""

import operator
from contextlib import suppress
from fractions import Fraction
from functools import reduce
from typing import Any

import sympy

from .core.normal import Form, Forms, canonical
from .core.terms import Context, ProofError, Symbol, Term, apply, assign, bind, lift

_MOST_OPERATIONS = 300  # in a difference that is worth reading


class Gap(ProofError):
    """The two sides of `gap` are those of a step, as `by` rewrote them, and `cause` is why they did not meet."""

    def __init__(self, cause: ProofError, context: Context, gap: Term) -> None:
        super().__init__()
        self.cause, self.context, self.gap = cause, context, gap

    def __str__(self) -> str:
        return str(self.cause)

    def explained(self) -> str:
        left, right = self.gap.args
        names = ("left", "right") if self.gap.op == "eq" else ("smaller", "larger")
        lines = [f"the {name} side becomes: {side}" for name, side in zip(names, (left, right), strict=True)]
        with suppress(ProofError):
            if (rest := difference(self.context, left, right)) is not None:
                lines.append(f"{names[0]} minus {names[1]} is: {rest}")
        return "".join(f"\n    {line}" for line in lines)


def difference(context: Context, a: Term, b: Term) -> Term | None:
    """a - b, once all that algebra can cancel has cancelled. None if that is too long to read."""
    forms = Forms()
    form = canonical(forms.of(a, context) - forms.of(b, context))
    if sum(map(sympy.count_ops, sympy.Add.make_args(form)[:_MOST_OPERATIONS])) > _MOST_OPERATIONS:
        return None
    return _Reader(forms).term(sympy.factor(form) if form.as_numer_denom()[1].is_Add else form)


class _Reader:
    def __init__(self, forms: Forms) -> None:
        self.meaning = forms.meaning

    def term(self, form: Form) -> Term:
        if form.is_Rational:
            return lift(Fraction(form.p, form.q))
        if form.is_Symbol:
            return self.atom(*self.meaning[form])
        if form.is_Add:
            first, *rest = sorted(form.as_ordered_terms(), key=lambda part: part.could_extract_minus_sign())
            return reduce(self.plus, rest, self.term(first))
        if form.could_extract_minus_sign():
            return -self.term(-form)
        above, below = sympy.fraction(form)
        if below != 1:
            return self.term(above) / self.term(below)
        return self.term(form.base) ** int(form.exp) if form.is_Pow else reduce(operator.mul, map(self.term, form.args))

    def plus(self, so_far: Term, form: Form) -> Term:
        return so_far - self.term(-form) if form.could_extract_minus_sign() else so_far + self.term(form)

    def atom(self, head: Any, parts: Any) -> Term:
        match head:
            case "index", height, n:
                return Symbol("ijklm"[n], "index", serial=-height)[()]
            case "diff", of, by:
                position = tuple(map(self.term, parts))
                return apply("diff", of[position[: of.rank]], by[position[of.rank :]])
            case op, _:
                body, ranges = min(parts, key=str)
                result = self.term(body)
                for index, low, high in reversed(ranges):
                    result = bind(op, self.term(index), self.term(low), self.term(high), result)
                return result
        args = [self.term(part) for part in (sorted(parts, key=str) if isinstance(parts, frozenset) else parts)]
        if isinstance(head, Symbol):
            return head[tuple(args)]
        if isinstance(head, Term):
            result = assign(head, [Symbol("", "index", serial=-n) for n in range(len(args))], args)
        elif head == "eq":
            result = apply("eq", *args[-1].args) if args[-1].op == "sub" else apply("eq", args[-1], 0)
        else:
            result = args[0] if head == "max" and len(args) == 1 else apply(head, *args)
        return apply("where", result, 1, 0) if result.sort == "p" else result
