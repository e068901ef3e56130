"""Facts about one part of a step that an author would not think to state. The core proves each where it is used."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial, reduce
from itertools import product
from math import lcm
from operator import add
from typing import Any

import sympy

from . import lemmas
from .core import rules
from .core.normal import Form, Forms, canonical
from .core.rules import Sequent
from .core.solver import entails
from .core.terms import Context, Term, apply, assign, fresh, lift
from .declarations import Theorem
from .differences import Reader
from .errors import ProofError
from .functions import Abs, exp, log
from .justification import follows
from .notation import Eq, ForAll

Law = Callable[[Context, Term], Iterator[Sequent]]
Prover = Callable[[Context, Term], Sequent]
Equation = Callable[[Context, Term, Term], Sequent]  # from what is known in a binder, its index and its body

LEMMAS = {lemmas.sum_of_delta, lemmas.swap_triangle, lemmas.swap_strict_triangle}
LEMMAS |= {lemmas.product_of_exponentials, lemmas.product_of_fractions}
_SHORT = 8  # terms in a range that is written out
_FINEST = 12  # the greatest common denominator of exponents or angles


def implied_by(condition: Term, fact: Sequent) -> Sequent:
    """Move a hypothesis into the claim."""
    if condition not in fact.hypotheses:
        return fact
    goal = ~condition | fact.claim
    return rules.cases(condition, follows(goal, fact), rules.arithmetic((~condition,), goal))


def of_definition(context: Context, entry: Term) -> Iterator[Sequent]:
    if not entry.value.is_loop:
        yield rules.unfold(context, entry)


def of_logarithm(context: Context, part: Term) -> Iterator[Sequent]:
    """The log of a product is a sum, once it is factored: log 12 = 2 log 2 + log 3."""
    (whole,), forms = part.args, Forms()
    if whole.op == "sqrt":
        apart = log(whole.args[0]) / 2
    else:
        form = sympy.together(canonical(forms.of(whole, context)))
        number, rest = sympy.factor(form).as_coeff_Mul()
        powers = [(lift(int(prime)), power) for prime, power in sympy.factorrat(abs(number), limit=1000).items()]
        powers += [(Reader(forms).term(base), power) for base, power in rest.as_powers_dict().items() if base != 1]
        logs = (int(power) * log(base if entails(context, base > 0) else -base) for base, power in powers)
        if len(powers) == 1 and powers[0][1] == 1:
            return
        apart = reduce(add, logs, lift(0))
    yield follows(Eq(part, apart), rules.algebra(context, exp(apart), whole), context=context)


def of_fractions(context: Context, forms: Forms) -> Iterator[Sequent]:
    """Algebra takes e^(a / 2) and e^(a / 3) for unrelated. Both are powers of e^(a / 6), and so it is with angles."""
    denominators: dict[tuple[str, Form], set[int]] = defaultdict(set)
    for head, parts in list(forms.meaning.values()):
        if head in ("exp", "sin", "cos"):
            coefficient, rest = parts[0].as_coeff_Mul()
            denominators[head, rest] |= {coefficient.q}
    for (head, rest), found in denominators.items():
        if not 1 < (finest := lcm(*found)) <= _FINEST:
            continue
        z, reader = fresh("z", "real"), Reader(forms)
        for q in sorted({1, 2 - finest % 2, *found} - {finest}):  # e^(log(a) / q) is a itself, or its root
            with suppress(ProofError):
                multiple = apply(head, finest // q * z[()])
                law = rules.algebra((), multiple, reader.term(forms.of(multiple, ())))
                yield (fact := rules.instantiate(law, {z: ((), reader.term(rest / finest))}))
                left = fact.claim.args[0]
                yield rules.algebra(context, left, reader.term(canonical(forms.of(left, context))))


def of_short_range(context: Context, part: Term) -> Iterator[Sequent]:
    low, high = part.args[:2]
    width = Forms().of(high - low, context)
    if width.is_Number and 2 <= width <= _SHORT:
        cut = rules.split(part, lift(low.value + 1) if low.op == "number" else low + 1)
        yield reduce(rules.cut, (rules.arithmetic(context, p) for p in cut.hypotheses), cut)


def of_delta(context: Context, part: Term) -> Iterator[Sequent]:
    """Algebra collapses a delta only if it is known to lie in the range."""
    index, body = part.opened()
    for delta in body.walk():
        if delta.op == "where" and delta.args[0].op == "eq" and index in delta.args[0].args and not delta.loose:
            k = delta.args[0].args[delta.args[0].args[0] == index]
            if k.sort == "i" and index.value not in k.symbols:
                rest = _replaced(body, delta, lift(1))
                term = {lemmas.k: k, lemmas.f: lambda i, rest=rest: assign(rest, [index.value], [i])}
                yield _over(part, lemmas.sum_of_delta, term)
                return


def of_triangle(context: Context, part: Term) -> Iterator[Sequent]:
    """A sum by rows, with factors outside the inner sum or not, is one by columns."""
    i, row = part.opened()
    for inner in row.walk():
        if inner.op == "sum" and not inner.loose and inner.args[0] == part.args[0] and inner.args[1] in (i, i + 1):
            k, entry = inner.opened()
            lemma = lemmas.swap_strict_triangle if inner.args[1] == i else lemmas.swap_triangle
            body = _replaced(row, inner, entry)
            term = {lemmas.h: lambda *at, body=body, k=k: assign(body, [i.value, k.value], at)}
            yield _over(part, lemma, term)
            return


def of_signs(context: Context, part: Term, prove: Prover) -> Iterator[Sequent]:
    """The core reads a sum's sign off its terms, if they are written as exponentials or sizes. So write them so."""

    positive, nonnegative = partial(_as_exponential, prove), partial(_as_size, prove)
    negated = part.rebuilt([*part.args[:2], -part.args[2]])
    for whole, rewritten in product((part, negated) if part.op == "sum" else (part,), (positive, nonnegative)):
        try:
            fact = _termwise(context, whole, rewritten)
        except ProofError:
            continue
        yield follows(_signed(whole, rewritten is positive), fact)
        if whole is negated:
            yield rules.algebra(context, part, -negated)
        if part.op == "prod":
            yield _at_most_one(context, part, prove)
        return


def _as_exponential(prove: Prover, known: Context, _: Term, term: Term) -> Sequent:
    return follows(Eq(term, exp(log(term))), prove(known, term > 0))


def _as_size(prove: Prover, known: Context, _: Term, term: Term) -> Sequent:
    return follows(Eq(term, Abs(term)), prove(known, term >= 0))


def of_product(context: Context, part: Term) -> Iterator[Sequent]:
    """A product of positive factors is the exponential of the sum of their logs."""
    written = _termwise(context, part, partial(_as_exponential, rules.arithmetic))
    law = _over(part, lemmas.product_of_exponentials, {lemmas.f: lambda i: log(part.body_at(i))})
    low, high = part.args[:2]
    yield follows(
        (low > high) | Eq(part, exp(Term("sum", (low, high, log(part.args[2])), hint=part.hint))), written, law
    )


def _signed(part: Term, is_positive: bool) -> Term:
    if not is_positive:
        return part >= 0
    return part > 0 if part.op == "prod" else (part >= 0) & ((part.args[0] >= part.args[1]) | (part > 0))


def _at_most_one(context: Context, part: Term, prove: Prover) -> Sequent:
    i, factor = part.opened()
    each = prove((*context, *part.covers(i)), (factor >= 0) & (factor <= 1))
    every = rules.generalize(each, ForAll(i, part.args[0], part.args[1], each.claim), i)
    return rules.cut(_over(part, lemmas.product_of_fractions, {lemmas.f: part.body_at}), every)


def of_equal_terms(context: Context, first: Term, second: Term, prove: Prover) -> Iterator[Sequent]:
    if (first.op, first.args[:2]) == (second.op, second.args[:2]):
        yield _termwise(context, first, lambda known, i, term: prove(known, Eq(term, second.body_at(i))))


def _termwise(context: Context, part: Term, equation: Equation) -> Sequent:
    """Rewrite a binder's body by an equation."""

    def propose(known: Context, term: Term) -> Sequent | None:
        return equation(known, known[-1].args[0], term) if len(known) > len(context) else None

    return rules.rewrite(context, part, propose)


def _over(part: Term, lemma: Theorem, changes: Mapping[Any, Any]) -> Sequent:
    """A lemma about the part's range, which may be reversed."""
    low, high = part.args[:2]
    instance = lemma.at({lemmas.a: low, lemmas.n: high, **changes})
    return implied_by(low <= high, rules.instantiate(lemma.sequent(), instance.changes))


def _replaced(whole: Term, old: Term, new: Term) -> Term:
    if whole == old:
        return new
    return whole.rebuilt(_replaced(arg, old, new) for arg in whole.args) if whole.size > old.size else whole


BY_OPERATION: dict[str, tuple[Law, ...]] = {
    "log": (of_logarithm,),
    "sum": (of_short_range, of_delta, of_triangle),
    "prod": (of_short_range,),
    "bigmax": (of_short_range,),
}
