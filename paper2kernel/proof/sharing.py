"""A step about large shared parts seldom depends on what is inside them. So it is first tried with letters for them."""

from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress

from .core import rules
from .core.rules import Sequent
from .core.signs import Sign, sign
from .core.terms import Context, ProofError, Substitution, Term, fresh, once, substitute

_LARGE = 100  # written out
_LAYERS = 4


def by_letters(others: Context, goal: Term, prove: Callable[[Mapping[Term, Term]], Sequent]) -> Sequent | None:
    """Try with a letter for each of the goal's outermost such parts, then with the largest written out, and so on.

    `prove` is given what the goal and the other terms have become. The core puts the parts back.
    """
    if goal.size <= _LARGE:
        return None
    uses = Counter(arg for part in {part for p in (*others, goal) for part in p.walk()} for arg in part.args)
    shared = {part for part in goal.walk() if uses[part] > 1 and part.size > _LARGE and part.sort != "p"}
    for _ in range(_LAYERS):
        letters: dict[Term, Term] = {}
        general = {p: _lettered(p, shared, letters) for p in (goal, *others)}
        back: Substitution = {letter.value: ((), part) for part, letter in letters.items()}
        if not letters or substitute(general[goal], back) != goal:
            break
        with suppress(ProofError):
            return rules.instantiate(prove(general), back)
        shared -= {max(letters, key=lambda part: part.size)}
    return None


def _lettered(whole: Term, shared: set[Term], letters: dict[Term, Term]) -> Term:
    @once
    def visit(term: Term) -> Term:
        if term.size <= _LARGE or term.op == "diff":
            return term
        if term in shared and not term.loose:
            domain = "integer" if term.sort == "i" else "positive" if sign(term) == Sign.POSITIVE else "real"
            return letters.setdefault(term, fresh("part", domain)[()])
        return term.rebuilt(map(visit, term.args))

    return visit(whole)
