"""What algebra leaves of a step that fails, turned back into a term for the author to read. Nothing here is trusted."""

import operator
from contextlib import suppress
from fractions import Fraction
from functools import cached_property, reduce
from typing import Any

import sympy

from .core.normal import Form, Forms, canonical
from .core.terms import Context, ProofError, Symbol, Term, apply, assign, bind, lift, once

_MOST_OPERATIONS = 300  # in a difference that is worth reading


class Gap(ProofError):
    """`gap` is what `by` made of the step `before`, and `cause` is why its two sides did not meet."""

    def __init__(self, cause: ProofError, context: Context, gap: Term, before: Term) -> None:
        super().__init__()
        self.cause, self.context, self.gap, self.before = cause, context, gap, before

    def __str__(self) -> str:
        return str(self.cause)

    @cached_property
    def difference(self) -> Term | None:
        with suppress(ProofError):
            return _difference(self.context, *self.gap.args)
        return None

    def explained(self) -> str:
        names = ("left", "right") if self.gap.op == "eq" else ("smaller", "larger")
        sides = self.gap.args if self.gap == self.before else map(_tidied, self.gap.args)
        lines = [f"the {name} side becomes: {side}" for name, side in zip(names, sides, strict=True)]
        rest = "too long to show, or may have no value" if self.difference is None else self.difference
        return "".join(f"\n    {line}" for line in (*lines, f"{names[0]} minus {names[1]} is: {rest}"))


def _tidied(whole: Term) -> Term:
    """Without the zeros and ones that the chain rule leaves."""

    @once
    def tidy(term: Term) -> Term:
        term = term.rebuilt(map(tidy, term.args))
        match term.op, [arg.value if arg.op == "number" else None for arg in term.args]:
            case ("mul", [0, _] | [_, 0]) | ("div", [0, _]) | ("sum", [_, _, 0]):
                return lift(0)
            case ("mul", [1, _]) | ("add", [0, _]):
                return term.args[1]
            case ("mul", [_, 1]) | ("add" | "sub", [_, 0]):
                return term.args[0]
        return term

    return tidy(whole)


def _difference(context: Context, a: Term, b: Term) -> Term | None:
    """a - b, once all that algebra can cancel has cancelled. None if that is too long to read."""
    forms = Forms()
    form = canonical(forms.of(a, context) - forms.of(b, context))
    if sum(map(sympy.count_ops, sympy.Add.make_args(form)[:_MOST_OPERATIONS])) > _MOST_OPERATIONS:
        return None
    return Reader(forms).term(sympy.factor(form) if form.as_numer_denom()[1].is_Add else form)


class Reader:
    """Turns forms back into terms."""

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

    def power(self, exponent: Form) -> Term | None:
        """e^(n log a), written as a^n is."""
        logs = [f for f in sympy.Mul.make_args(exponent) if self.meaning.get(f, (None,))[0] == "log"]
        return apply("exp", self.term(logs[0]) * self.term(exponent / logs[0])) if logs else None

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
        elif head == "exp" and (power := self.power(parts[0])) is not None:
            result = power
        elif head == "max" and sympy.Add(*parts) == 0 and len(args) == 2:
            result = apply("max", args[1], -args[1])
        else:
            result = args[0] if head == "max" and len(args) == 1 else apply(head, *args)
        return apply("where", result, 1, 0) if result.sort == "p" else result
