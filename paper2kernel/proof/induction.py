"""An induction that keeps hypotheses about its index. The core's is on: if they hold at n, so does the claim."""

from contextlib import suppress
from functools import reduce
from operator import and_

from .core import rules
from .core.rules import Sequent
from .core.solver import entails
from .core.terms import Context, ProofError, Term, assign, bind, fresh
from .justification import discharged, follows


class Induction:
    """`fixed` is known and does not speak of n. Of the `varying` rest, what passes down to smaller n is kept."""

    def __init__(self, claim: Term, n: Term, start: Term, fixed: Context, varying: Context) -> None:
        self.claim, self.n, self.start, self.fixed = claim, n, start, fixed
        self.kept = tuple(p for p in varying if self._passes_down(p))

    def at(self, p: Term, value: Term) -> Term:
        return assign(p, [self.n.value], [value])

    def kept_at(self, value: Term) -> Context:
        return tuple(self.at(p, value) for p in self.kept)

    def _passes_down(self, p: Term) -> bool:
        if p == (self.n >= self.start) or not _is_a_limit(p, self.n):
            return False
        m, about_integers = fresh("m")[()], tuple(q for q in self.fixed if all(t.sort != "r" for t in q.walk()))
        with suppress(ProofError):
            if p.op == "forall" or not entails((*about_integers, self.n >= self.start), p):
                return bool(self._lowered(p, m, (*self.fixed, self.start <= m, m < self.n + 1, self.at(p, self.n + 1))))
        return False

    def _lowered(self, p: Term, m: Term, known: Context) -> Sequent:
        """p at m, from p at n + 1."""
        return _narrowed(self.at(p, m), rules.arithmetic(known, self.at(p, self.n + 1)), known)

    def joined(self, base: Sequent, step: Sequent) -> Sequent:
        n, start, claim = self.n, self.start, self.claim
        if not self.kept:
            return rules.induction(claim, n, start, base, step)
        whole = ~reduce(and_, self.kept) | claim
        earlier = bind("forall", n, start, n + 1, whole)
        known = (*self.fixed, n >= start, earlier, *self.kept_at(n + 1))

        def claim_at(m: Term, known: Context) -> Sequent:
            lowered = (self._lowered(p, m, known) for p in self.kept)
            instance = discharged(rules.specialize(rules.arithmetic(known, earlier), m), known)
            return follows(self.at(claim, m), instance, *lowered)

        m, so_far = fresh(n.value.name)[()], bind("forall", n, start, n + 1, claim)
        lemmas = [claim_at(n, known), *(self._lowered(p, n, known) for p in self.kept)]
        if so_far in step.hypotheses:
            lemmas.append(rules.generalize(claim_at(m, (*known, *so_far.covers(m))), so_far, m))
        base, step = self._if_kept(base, start), self._if_kept(reduce(rules.cut, lemmas, step), n + 1)
        return follows(claim, rules.induction(whole, n, start, base, step), context=self.kept)

    def _if_kept(self, premise: Sequent, value: Term) -> Sequent:
        """Move the kept hypotheses into the claim."""
        condition = self.at(reduce(and_, self.kept), value)
        goal = ~condition | premise.claim
        premise = reduce(rules.cut, (rules.arithmetic((condition,), p) for p in self.kept_at(value)), premise)
        return rules.cases(condition, follows(goal, premise), rules.arithmetic((~condition,), goal))


def _is_a_limit(p: Term, n: Term) -> bool:
    """Whether it speaks of n only in integers, or in the range of a ForAll. No other is worth the solver's time."""
    if p.op == "forall":
        return n.value not in p.args[2].symbols or _is_a_limit(p.args[2], n)
    return all(part.sort != "r" for part in p.walk())


def _narrowed(goal: Term, wider: Sequent, known: Context) -> Sequent:
    """The goal, from a claim that is written like it, but perhaps for larger ranges."""
    if goal.op != "forall":
        return follows(goal, wider, context=known)
    index = fresh(goal.hint)[()]
    known = (*known, *goal.covers(index))
    inner = _narrowed(goal.body_at(index), discharged(rules.specialize(wider, index), known), known)
    return rules.generalize(inner, goal, index)
