"""Terms as ordinary sympy expressions, for a reader's notebook. No proof passes through here."""

import operator
from itertools import count
from typing import Any

from .core.functions import PRIMITIVES
from .core.terms import BINDERS, INTEGER_DOMAINS, Operand, Symbol, Term, assign, lift
from .declarations import Declared
from .limits import WRITTEN, at_most, room
from .names import plain_names


@room()
def to_sympy(item: Operand | Declared, *, unfold: bool = False) -> Any:
    """A term, or a theorem's statement, in sympy. With `unfold`, definitions other than loops are written out.

    sympy means less by it than the term does: it cancels y / y at once, and counts a reversed range negatively.
    """
    import sympy

    operations = {
        "sub": operator.sub,
        "mul": operator.mul,
        "div": operator.truediv,
        "floordiv": lambda a, b: sympy.floor(a / b),
        **{name: getattr(sympy, name) for name in PRIMITIVES},
        "max": lambda a, b: sympy.Max(a, b, evaluate=False),
        "where": lambda condition, a, b: sympy.Piecewise((a, condition), (b, True), evaluate=False),
        "diff": sympy.Derivative,
        "eq": lambda a, b: sympy.Eq(a, b, evaluate=False),
        "le": lambda a, b: sympy.Le(a, b, evaluate=False),
        "lt": lambda a, b: sympy.Lt(a, b, evaluate=False),
        "and": sympy.And,
        "or": sympy.Or,
        "not": sympy.Not,
    }
    whole = item.statement if isinstance(item, Declared) else lift(item)
    names, converted = plain_names(whole.reach if unfold else whole.symbols), count(1)
    dummies: dict[Symbol, Any] = {}

    def entry(term: Term, unfold: bool) -> Any:
        symbol = term.value
        if unfold and symbol.definition and not symbol.is_loop:
            return convert(assign(symbol.definition.body, symbol.definition.parameters, term.args), unfold)
        facts = {"integer" if symbol.domain in INTEGER_DOMAINS else "real": True}
        facts |= {"positive": True} if symbol.domain in ("size", "positive") else {}
        if term.args:
            return sympy.IndexedBase(names[symbol], **facts)[tuple(convert(arg, unfold) for arg in term.args)]
        return dummies[symbol] if symbol in dummies else sympy.Symbol(names[symbol], **facts)

    def convert(term: Term, unfold: bool) -> Any:
        at_most(max(term.size, next(converted)), WRITTEN, "symbols in a formula that is written out")
        if term.op == "number":
            return sympy.Rational(term.value.numerator, term.value.denominator)
        if term.op == "entry":
            return entry(term, unfold)
        if term.op == "add":  # all at once: sympy sorts the terms again at each +
            summands = list(term.args)
            while summands[0].op == "add":
                summands[:1] = summands[0].args
            return sympy.Add(*(convert(summand, unfold) for summand in summands))
        if term.op not in BINDERS:
            varies_a_definition = term.op == "diff" and term.args[1].value.definition
            return operations[term.op](*(convert(arg, unfold and not varies_a_definition) for arg in term.args))
        index, body = term.opened()
        i = dummies[index.value] = sympy.Dummy(term.hint, integer=True)
        low, high, inside = (convert(part, unfold) for part in (*term.args[:2], body))
        if term.op == "bigmax":
            return sympy.Function("BigMax", real=True)(sympy.Lambda(i, inside), low, high - 1)
        if term.op != "forall":
            return (sympy.Sum if term.op == "sum" else sympy.Product)(inside, (i, low, high - 1))
        exceptions = sympy.Sum(sympy.Piecewise((0, inside), (1, True), evaluate=False), (i, low, high - 1))
        return sympy.Eq(exceptions, 0, evaluate=False)

    return convert(whole, unfold)
