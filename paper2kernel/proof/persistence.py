"""A second try at a step that did not go through and is not seen to be false. Nothing here is trusted.

Algebra knows no hypothesis, and arithmetic does not look inside a sum or an exponent. So each such part is handed to
arithmetic with what algebra makes of it, and with the `laws` that fit it.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import reduce

from . import laws
from .core import rules
from .core.functions import PRIMITIVES
from .core.normal import Forms, canonical
from .core.rules import Sequent
from .core.solver import Query
from .core.terms import Context, Term, apply, bind
from .differences import Gap, Reader
from .errors import ProofError, Unproved
from .justification import follows, justify
from .script import Ground

_OBSTACLES = 8  # that are removed one after another
_PARTS = 64  # that are looked into, and a quarter as many inside each sum
_SIZE = 2000  # of such a part, written out
_NESTING = 2  # of sums whose terms are looked into
_RANGED = ("sum", "prod", "bigmax")


def justify_persistently(context: Context, goal: Term, by: Sequence[Ground]) -> Sequent:
    """Like `justify`. A fact or a lemma that these laws use anyway need not match a side as it is written."""
    excused = {n for n, g in enumerate(by) if (isinstance(g, Term) and g.sort == "p") or g in laws.LEMMAS}

    def attempt(facts: list[Sequent]) -> Sequent:
        known = (*context, *(fact.claim for fact in facts))
        return reduce(rules.cut, facts, justify(known, goal, by, lambda: None, excused if facts else set()))

    return persisting(context, attempt)


def persisting(context: Context, attempt: Callable[[list[Sequent]], Sequent]) -> Sequent:
    """Each time that the attempt fails for want of a fact, prove that from the context, and try again with it."""
    facts: list[Sequent] = []
    for _ in range(_OBSTACLES):
        try:
            return attempt(facts)
        except ProofError as error:
            known = (*context, *(fact.claim for fact in facts))
            if (missing := _supplied(error.__cause__ or error, known)) is None or missing.claim in known:
                raise
            facts.append(reduce(rules.cut, facts, missing))
    return attempt(facts)


def _supplied(obstacle: BaseException, known: Context) -> Sequent | None:
    if not isinstance(obstacle, Gap | Unproved):
        return None
    goal = obstacle.gap if isinstance(obstacle, Gap) else obstacle.fact
    unfolds = isinstance(obstacle, Unproved) and bool(obstacle.purpose)  # only a side condition needs no `by` for that
    local = [p for p in obstacle.context if p not in known]
    is_global = not any(index.serial for index in goal.indices)  # then no instance of a ForAll would bring it back
    for around in ([], local) if local and is_global else (local,):
        with suppress(ProofError):
            return _lifted(_Effort((*known, *around), unfolds).prove(goal), list(around))
    return None


def _lifted(fact: Sequent, local: list[Term]) -> Sequent:
    """Take a fact out of the ranges and the conditions in which it was proved, as a ForAll or an implication."""
    while local:
        last = local.pop()
        upper = last.args[0] if last.op == "or" else last  # algebra counts the first index of an empty range too
        index = upper.args[0] if upper.op == "lt" else None
        if index is None or index.value not in index.indices or not local or local[-1].args[1:] != (index,):
            fact = laws.implied_by(last, fact)
            continue
        low, high = local.pop().args[0], upper.args[1]
        goal = bind("forall", index, low, high if upper is last else apply("max", high, low + 1), fact.claim)
        fact = rules.generalize(rules.cut(fact, rules.arithmetic(goal.covers(index), last)), goal, index)
    return fact


class _Effort:
    def __init__(self, context: Context, unfolds: bool = False, nesting: int = 0) -> None:
        self.context, self.unfolds, self.nesting, self.forms = context, unfolds, nesting, Forms()

    def prove(self, goal: Term) -> Sequent:
        with suppress(ProofError):
            return rules.arithmetic(self.context, goal)
        if goal.op == "eq":
            with suppress(ProofError):
                return rules.algebra(self.context, *goal.args)
        own = self.parts_of(goal)
        facts = [*self.termwise_equality(own)] if goal.op == "eq" else []
        most = _PARTS >> 2 * self.nesting
        waiting = list(dict.fromkeys([*own, *self.parts_of(goal, self.context)]))[:most]
        for part in waiting:  # it grows
            for fact in self.facts_about(part, goal):
                facts.append(fact)
                waiting += [new for new in self.parts_of(fact.claim) if new not in waiting][: most - len(waiting)]
        return follows(goal, *facts, *laws.of_fractions(self.context, self.forms), context=self.context)

    def parts_of(self, goal: Term, context: Context = ()) -> list[Term]:
        """Those that the solver would take for unknowns, in the instances of each ForAll too."""
        opaque = (*PRIMITIVES, *_RANGED, "entry")
        return [part for part in Query(context, goal).encoded if part.op in opaque and _is_worth_a_look(part)]

    def facts_about(self, part: Term, goal: Term) -> Iterator[Sequent]:
        fitting: list[laws.Law]
        if part.op == "entry":
            fitting = [laws.of_definition] if self.unfolds else []
        else:
            fitting = [self.normalized, *laws.BY_OPERATION.get(part.op, ())]
        if part.op in ("sum", "prod") and goal.op != "eq" and self.nesting < _NESTING:
            fitting += [self.sign]
        if part.op == "prod" and goal.op == "eq":
            fitting += [laws.of_product]
        for law in fitting:
            with suppress(ProofError):
                yield from law(self.context, part)

    def normalized(self, context: Context, part: Term) -> Iterator[Sequent]:
        if (normal := Reader(self.forms).term(canonical(self.forms.of(part, context)))) != part:
            yield rules.algebra(context, part, normal)

    def inside(self, context: Context, goal: Term) -> Sequent:
        return _Effort(context, self.unfolds, self.nesting + 1).prove(goal)

    def sign(self, context: Context, part: Term) -> Iterator[Sequent]:
        return laws.of_signs(context, part, self.inside)

    def termwise_equality(self, parts: list[Term]) -> Iterator[Sequent]:
        ranged = [part for part in parts if part.op in _RANGED]
        if len(ranged) == 2 and self.nesting < _NESTING:
            with suppress(ProofError):
                yield from laws.of_equal_terms(self.context, ranged[0], ranged[1], self.inside)


def _is_worth_a_look(part: Term) -> bool:
    return part.size <= _SIZE and (part.op != "entry" or part.value.definition is not None)
